"""Appendix C: what a trial's own reward does to the likelihood, and what choices say of mixing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from compass_core import fit, fit_each, simulate
from compass_core.model.model import Model, load_model

RATES = {"critic_rate": 0.1, "actor_rate": 0.4, "q_rate": 0.4}
TRIALS = 160
CONDITIONS = {
    "rates learned": (TRIALS, {}),
    "rates known": (TRIALS, RATES),
    "rates learned, long": (5 * TRIALS, {}),
}


def with_own_reward(model: Model) -> Model:
    """`hybrid_matrix` with script A.3's timing: a reward moves its own trial's state."""
    states = {
        name: {"next": state.next.replace("fill(", "lead(fill(").replace(", 0)", ", 0))")}
        for name, state in model.spec.states.items()
    }
    return model.update({"states": states}, f"{model.name}_own_reward")


def own_reward_fits(model: Model, table: pd.DataFrame, options: Mapping[str, Any]) -> xr.Dataset:
    fits = fit_each(with_own_reward(model), table, **options)
    return xr.Dataset(
        {
            "own_reward_log_likelihood": ("subject", [f.log_likelihood for f in fits.values()]),
            "own_reward_flagged": (
                "subject",
                [any("lead(" in flag for flag in f.flags) for f in fits.values()],
            ),
        },
        {"subject": list(fits)},
    )


def mixing_recovery(replicates: int, seed: int) -> xr.Dataset:
    """Players whose mixing weights span 0 to 1, refitted under each of the conditions."""
    model, rng = load_model("hybrid"), np.random.default_rng(seed)
    weights, rows = np.linspace(0, 1, replicates), []
    for weight in weights:
        stimuli = rng.permuted(np.tile([1, 2, 3, 4], (5 * TRIALS // 4, 1)), axis=1).ravel()
        design = pd.DataFrame({"stimulus": stimuli})
        table = simulate(model, design, RATES | {"mixing": weight}, seed=rng)
        fits = [fit(model.fix(known), table[:n], starts=2) for n, known in CONDITIONS.values()]
        rows.append([own.estimates[["mixing", "actor_rate"]] for own in fits])
    mixing, actor_rate = np.moveaxis(np.array(rows), 2, 0)
    by_fit = ("true_mixing", "condition")
    return xr.Dataset(
        {
            "mixing": (by_fit, mixing),
            "actor_rate": (by_fit, actor_rate),
            "true_actor_rate": RATES["actor_rate"],
            "trials": ("condition", [n for n, _ in CONDITIONS.values()]),
        },
        {"true_mixing": weights, "condition": list(CONDITIONS)},
    )
