"""How often 95% intervals cover the truth: the first table of docs/calibration.md."""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

import compass_core as cc
from compass_core.families.special import critical_value

TRIALS = 200


class Case(NamedTuple):
    model: cc.Model
    truth: dict[str, float]


def random_walk(observation: dict, **truth: float) -> Case:
    """Speed drifts from a level b0, and conflict trials are slower by a constant."""
    model = {
        "parameters": {name: {} for name in truth},
        "states": {"x": {"next": "x", "noise": "drift", "initial": {"mean": 0, "variance": 0.01}}},
        "observations": {"rt": {"predictor": "b0 + x + cost * conflict", **observation}},
        "task": {"conflict": {"probability": 0.5}},
    }
    return Case(cc.load_model(model), truth)


SPEED = {"drift": 0.002, "b0": -0.5, "cost": 0.15}
CASES = {
    "normal": random_walk({"family": "normal", "variance": "variance"}, **SPEED, variance=0.04),
    # This deadline censors 30% of all trials.
    "censored lognormal": random_walk(
        {"family": "lognormal", "variance": "variance", "censor": {"above": 0.83}},
        **SPEED,
        variance=0.04,
    ),
    "gamma": random_walk({"family": "gamma", "shape": "shape"}, **SPEED, shape=25),
    "lognormal with Bernoulli": Case(
        cc.load_model("learning"),
        {"drift": 0.03, "rt_variance": 0.04, "b0": -0.5, "b1": -0.15, "c0": 0.5},
    ),
}


def cover(case: Case, subjects: int, seed: int = 0) -> pd.Series:
    """Shares of the subjects. A parameter without an interval counts as a miss."""
    truth, exact = pd.Series(case.truth), case.model.fix(case.truth)
    rows = []
    for subject in range(subjects):
        table = cc.simulate(exact, trials=TRIALS, seed=np.random.default_rng([seed, subject]))
        fit, inferred = cc.fit(case.model, table), cc.fit(exact, table)
        limits, states = fit.intervals.loc[truth.index], inferred.data.moments("smoothed")
        error = states.mean - table.filter(like="true_").to_numpy()
        rows.append(
            {
                **((limits["lower"] <= truth) & (truth <= limits["upper"])),
                "states": np.mean(np.abs(error) <= critical_value(0.95) * states.sd),
                "censored": np.mean(fit.censored[:, 0] != 0),
                "no interval": limits.isna().any(axis=None),
            }
        )
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, case in CASES.items():
        shares = cover(case, options.subjects, options.seed)
        print(f"{name}:", ", ".join(f"{k} {v:.1%}" for k, v in shares.items()), flush=True)
