"""How often the 5% test for drift rejects: the second table of docs/calibration.md."""

import argparse

import numpy as np

import compass_core as cc
from benchmarks.calibration_cover import CASES, TRIALS, Case


def rejections(case: Case, drift: float, runs: int, draws: int, seed: int = 0) -> tuple[float, int]:
    """The share of runs that reject, and the number in which the test was refused."""
    exact = case.model.fix(case.truth | {"drift": drift})
    rejected = refused = 0
    for run in range(runs):
        table = cc.simulate(exact, trials=TRIALS, seed=np.random.default_rng([seed, run, 1]))
        try:
            test = cc.drift_test(cc.fit(case.model, table), draws=draws, seed=run)
            rejected += test["p_value"].item() <= 0.05
        except cc.CompassError:
            refused += 1
    return rejected / runs, refused


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("drift", type=float, nargs="+")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=19)
    options = parser.parse_args()
    for drift in options.drift:
        share, refused = rejections(CASES[options.case], drift, options.runs, options.draws)
        print(
            f"{options.case}, drift {drift:g}: rejects {share:.1%}, refused {refused}", flush=True
        )
