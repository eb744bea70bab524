"""From a DataFrame to a converged fit with standard errors, against statsmodels and TMB.

Each row is the mean over several simulated series. A peer must reach no higher a likelihood.
"""

import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

import compass_core as cc

from .timing import seconds

NORMAL = {"y": {"family": "normal", "predictor": "x", "variance": "variance"}}
LOCAL_LEVEL = cc.load_model(
    {
        "parameters": {"drift": {}, "variance": {}},
        # statsmodels' default start for a random walk
        "states": {"x": {"next": "x", "noise": "drift", "initial": {"mean": 0, "variance": 1e6}}},
        "observations": NORMAL,
    }
)
AUTOREGRESSIVE = cc.load_model(
    {
        "parameters": {"drift": {}, "variance": {}, "a": {"min": -1, "max": 1}},
        "states": {"x": {"next": "a * x", "noise": "drift", "initial": "stationary"}},
        "observations": NORMAL,
    }
)
LEARNING = {"drift": 0.05, "rt_variance": 0.05, "b0": -0.5, "b1": -0.1, "c0": 0.3}
SEEDS = range(100, 110)


def ours(model, table):
    fit = cc.fit(model, table)
    return fit, fit.std_errors


def statsmodels(table, **specification):
    with warnings.catch_warnings(action="ignore"):
        result = sm.tsa.UnobservedComponents(table["y"], **specification).fit(disp=False)
        return result, result.bse


def against_statsmodels(name, model, truth, specification, trials):
    times = []
    for seed in SEEDS if trials < 1000 else SEEDS[:3]:
        table = cc.simulate(model, parameters=truth, trials=trials, seed=seed)
        if model is LOCAL_LEVEL:
            table["y"] -= table["true_x"][0]  # not a draw from the diffuse start
        fit, theirs = ours(model, table)[0], statsmodels(table, **specification)[0]
        at_theirs = dict(zip(("variance", "drift", "a"), theirs.params, strict=False))
        assert fit.converged
        assert fit.log_likelihood > cc.fit(model.fix(at_theirs), table).log_likelihood - 1e-6
        calls = (lambda t=table: ours(model, t)), (lambda t=table: statsmodels(t, **specification))
        times.append([seconds(call, 0.1) for call in calls])
    own, peer = np.mean(times, axis=0)
    return f"{name}, {trials:,} trials", own, "statsmodels", peer, "10×"


def learners(trials):
    """The drift is scaled so that the state ranges as far whatever the length."""
    truth = LEARNING | {"drift": 0.05 * 160 / trials}
    seeds = SEEDS if trials < 1000 else SEEDS[:3]
    return [cc.simulate("learning", parameters=truth, trials=trials, seed=seed) for seed in seeds]


def has_tmb():
    check = ["Rscript", "-e", "library(TMB)"]
    return shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0


def against_tmb():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(Path(__file__).parent / "tmb", Path(name) / "tmb"))
        for trials in (160, 20_000):
            tables = learners(trials)
            own = np.mean([seconds(lambda t=table: ours("learning", t), 0.1) for table in tables])
            work = f"Lognormal RT with choice, {trials:,} trials"
            if not has_tmb():
                yield work, own, "TMB: skipped, as R with TMB is not installed", None, "20×"
                continue
            pd.concat(tables, keys=range(len(tables)), names=["series", "row"]).to_csv(
                folder / "trials.csv"
            )
            subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True, capture_output=True)
            theirs = pd.read_csv(folder / "fits.csv")
            for table, estimates in zip(
                tables, theirs[list(LEARNING)].to_dict("records"), strict=True
            ):
                at_theirs = cc.fit(cc.load_model("learning").fix(estimates), table)
                assert cc.fit("learning", table).log_likelihood > at_theirs.log_likelihood - 1e-6
            yield work, own, "TMB with sdreport", theirs["seconds"].mean(), "20×"


def bands():
    """What the default's bands and further starts cost."""
    tables, work = learners(160), "Lognormal RT with choice, 160 trials"
    calls = (
        lambda t: cc.fit("learning", t).states(),
        lambda t: ours("learning", t),
        lambda t: cc.fit("learning", t, starts=1).std_errors,
    )
    whole, bare, single = (np.mean([seconds(partial(c, t), 0.1) for t in tables]) for c in calls)
    yield f"{work}: the bands", whole - bare, "a bare fit", bare, "at most 10 fits"
    yield f"{work}: a bare fit", bare, "`starts=1`", single, None


def run():
    truth = {"drift": 0.03, "variance": 0.09}
    for trials in (200, 20_000):
        yield against_statsmodels("Local level", LOCAL_LEVEL, truth, {"level": "llevel"}, trials)
        noisy = {"irregular": True, "autoregressive": 1}
        yield against_statsmodels(
            "AR(1) with noise", AUTOREGRESSIVE, truth | {"a": 0.9}, noisy, trials
        )
    yield from against_tmb()
    yield from bands()
