"""Leave-one-out scores against really leaving each trial out, for docs/calibration.md."""

import numpy as np

import compass_core as cc
from benchmarks.calibration_cover import CASES, TRIALS

SUBJECTS = 10


def really_left_out(fit: cc.Fit) -> np.ndarray:
    """Each row's score as the likelihood with it, less the likelihood without it."""
    scores = np.full(len(fit.table), np.nan)
    for row in np.flatnonzero(~np.isnan(fit.observed).all(axis=1)):
        table = fit.table.copy()
        table.loc[table.index[row], fit.model.observations] = np.nan
        scores[row] = fit.log_likelihood - cc.fit(fit.model, table).log_likelihood
    return scores


if __name__ == "__main__":
    for name, case in CASES.items():
        model = case.model.fix(case.truth)
        fits = [cc.fit(model, cc.simulate(model, trials=TRIALS, seed=i)) for i in range(SUBJECTS)]
        errors = np.abs([cc.trial_scores(f)["leave_one_out"] - really_left_out(f) for f in fits])
        print(f"{name}: mean {errors.mean():.5f}, largest {errors.max():.5f}", flush=True)
