"""Mood as momentum: each learner in each environment, and which one the rewards point to."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from compass_core import fit, simulate
from compass_core.analysis.learners import kalman_learner
from compass_core.analysis.scores import scores
from compass_core.model.model import load_model
from compass_core.results.fit import Fit

SOURCES = ["reward1", "reward2", "reward3"]
NOISES = ["reward_variance", "drift", "shared_drift", "momentum_drift"]
TRIALS = 150
DELTA_RULE = "delta rule"
DELTA_RATE = 0.3
# An environment behaves as the learner of the same name believes, wherever that learner is put.
BELIEFS: dict[str, dict[str, Any]] = {
    "independent": {"drift": 0.05, "reward_variance": 1.0},
    "shared": {"drift": 0.005, "shared_drift": 0.1, "reward_variance": 1.0},
    "momentum": {"drift": 0.005, "momentum_drift": 0.002, "reward_variance": 1.0},
}


def draw_environment(name: str, seed: np.random.SeedSequence) -> pd.DataFrame:
    truth = dict(BELIEFS[name], first_value=0.0)
    truth |= dict.fromkeys(("drift1", "drift2", "drift3"), truth.pop("drift"))
    return simulate(f"learner_{name}", parameters=truth, trials=TRIALS, seed=seed)


def delta_rule(rewards: pd.DataFrame, rate: float) -> np.ndarray:
    """The value of each source after each reward."""
    model = load_model("delta_rule").fix(rate=rate, first_value=0, reward_variance=1)
    # The state is the value before the reward, so one more, blank trial shows the last update.
    padded = np.pad(rewards.to_numpy(), [(0, 1), (0, 0)], constant_values=np.nan)
    fits = (fit(model, pd.DataFrame({"reward": column})) for column in padded.T)
    return np.column_stack([own.data["predicted_mean"][1:, 0] for own in fits])


def run_learners(table: pd.DataFrame) -> xr.Dataset:
    """Every learner's track through one environment, and its root mean squared error."""
    rewards, by_source = table[SOURCES], ("trial", "source")
    tracks = [kalman_learner(rewards, name, **belief) for name, belief in BELIEFS.items()]
    tracks.append(
        xr.Dataset({"value": (by_source, delta_rule(rewards, DELTA_RATE))}, tracks[0].coords)
    )
    result = xr.concat(
        [track.drop_vars("reward", errors="ignore").drop_attrs(deep=False) for track in tracks],
        "learner",
    ).assign_coords(learner=[*BELIEFS, DELTA_RULE])
    result["reward"] = by_source, rewards
    result["true_value"] = by_source, table[[f"true_value{i}" for i in (1, 2, 3)]]
    result["error"] = ((result["value"] - result["true_value"]) ** 2).mean(by_source) ** 0.5
    return result


def _noise(fitted: Fit) -> np.ndarray:
    """The estimates of NOISES, with the three sources' drifts averaged."""
    estimates = fitted.estimates.rename(lambda name: name.rstrip("123"))
    return estimates.groupby(level=0).mean().reindex(NOISES).to_numpy()


def learners_in_environments(replicates: int, seed: int) -> xr.Dataset:
    """Errors, estimates and BIC for every run, with the tracks of each environment's first."""
    results = []
    for number, name in enumerate(BELIEFS):
        seeds = np.random.SeedSequence([seed, number]).spawn(replicates)
        tables = [draw_environment(name, own) for own in seeds]
        runs = [run_learners(table) for table in tables]
        fits = [[fit(f"learner_{m}", table, starts=1) for m in BELIEFS] for table in tables]
        results.append(
            runs[0].assign(
                estimate=(("run", "model", "parameter"), [list(map(_noise, row)) for row in fits]),
                truth=("parameter", [BELIEFS[name].get(key, np.nan) for key in NOISES]),
                error=xr.concat([run["error"] for run in runs], "run"),
                bic=(("run", "model"), [[scores(own).bic for own in row] for row in fits]),
                converged=(("run", "model"), [[own.converged for own in row] for row in fits]),
            )
        )
    names = list(BELIEFS)
    whole = xr.concat(results, "environment").assign_coords(
        environment=names, model=names, parameter=NOISES
    )
    return whole.assign_attrs(delta_rate=DELTA_RATE)
