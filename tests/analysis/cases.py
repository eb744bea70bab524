"""Small models of every family, with missing and censored trials."""

import numpy as np
import pandas as pd

import compass_core as cc

FAMILIES = {
    "normal": {"variance": "spread", "censor": {"above": 0.6, "below": -0.6}},
    "lognormal": {"variance": "spread", "censor": {"above": 1.8, "blank": "missing"}},
    "gamma": {
        "shape": "1 / spread",
        "shift": 0.1,
        "censor": {"above": 1.9, "below": 0.55, "blank": "missing"},
    },
    "bernoulli": {},
}
MIXES = [
    *[(family,) for family in FAMILIES],
    *[(family, "bernoulli") for family in ("normal", "lognormal", "gamma")],
    tuple(FAMILIES),
]


def mixed_model(families, next="0.9 * x"):
    """Each family's column has its name."""
    observations = {
        family: {"family": family, "predictor": "b + x", **FAMILIES[family]} for family in families
    }
    if "bernoulli" in families:
        observations["bernoulli"]["predictor"] = "b + 2 * x"
    truth = {"drift": 0.04, "b": 0.1} | ({} if families == ("bernoulli",) else {"spread": 0.1})
    state = {"next": next, "noise": "drift", "initial": {"mean": 0, "variance": 0.2}}
    parameters = {name: {} if name == "b" else {"min": 0} for name in truth}
    document = {"parameters": parameters, "states": {"x": state}, "observations": observations}
    return cc.load_model(document), truth


def mixed_table(families, trials, seed):
    """A tenth of the trial numbers are skipped, and a tenth of the cells are blank."""
    rng, (model, truth) = np.random.default_rng(seed), mixed_model(families)
    design = pd.DataFrame({"trial": np.cumsum(1 + (rng.random(trials) < 0.1))})
    for family in families:
        design[family] = np.where(rng.random(trials) < 0.1, np.nan, 1.0)
    return cc.simulate(model, design, truth, seed=rng)


def at_the_truth(families, trials, seed=0):
    model, truth = mixed_model(families)
    return cc.fit(model.fix(truth), mixed_table(families, trials, seed))


def regression(**parameters):
    """y = a + b u + noise, whose answers are known in closed form."""
    return cc.load_model(
        {
            "parameters": {"a": {}, "b": {}, "v": {}} | parameters,
            "observations": {"y": {"family": "normal", "predictor": "a + b * u", "variance": "v"}},
        }
    )


def regression_table(n=30, slope=0.3, seed=0):
    u, noise = np.random.default_rng(seed).normal(size=(2, n))
    return pd.DataFrame({"u": u, "y": 1 + slope * u + noise})
