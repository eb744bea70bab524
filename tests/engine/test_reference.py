"""Exact posteriors and the MATLAB toolbox's output, on real data."""

import json

import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from compass_core.io import published

ONE_STATE = [
    "bernoulli", "gamma", "gamma_bernoulli", "gamma_bernoulli_censored", "normal",
    "normal_censored", "normal_bernoulli_censored", "normal_bernoulli_missing",
]  # fmt: skip


def translate(case):
    """A reference case as a model and a table. The step before the first trial is done here."""
    given, data = case["params"], case["data"]
    a, w, w0 = (np.array(given[key]) for key in ("A", "W", "W0"))
    drive = np.array(data["u"]) @ np.array(given["B"]).T
    mean, cov = a @ given["x0"] + drive[0], a @ w0 @ a.T + w
    # A correlated start is no part of the language: the states begin independent, and are mixed
    # by a transition from a leading row on which nothing is observed.
    n, status = len(a), np.array([0, *data["status"]])
    table = pd.DataFrame({"first": np.arange(len(status)) == 0, "timeout": status == 2})
    root, states, observations = np.linalg.cholesky(cov), {}, {}
    for i in range(n):
        table[f"drive{i}"] = [mean[i], *drive[1:, i], 0]
        terms = (f"(first * {root[i, j]} + (1 - first) * {a[i, j]}) * x{j}" for j in range(n))
        states[f"x{i}"] = {
            "next": " + ".join([*terms, f"drive{i}"]),
            "noise": f"(1 - first) * {w[i, i]}",
            "initial": {"mean": 0, "variance": 1},
        }
    for name, family in (("rt", case["rt_family"]), ("choice", case["has_choice"] and "bernoulli")):
        if family:
            table[name] = np.where(status == 1, np.array([None, *data[name]], float), np.nan)
            table[f"{name}_offset"] = [0, *given[f"{name}_offset"]]
            for i in range(n):
                table[f"{name}{i}"] = [0, *np.array(given[f"{name}_loading"])[:, i]]
            predictor = " + ".join([f"{name}_offset", *(f"{name}{i} * x{i}" for i in range(n))])
            observations[name] = {"family": family, "predictor": predictor}
    if case["rt_family"] == "gamma":
        observations["rt"] |= {"shape": given["V"], "shift": given["shift"]}
    elif case["rt_family"]:
        observations["rt"]["variance"] = given["V"]
    if data.get("censor_threshold") is not None:
        observations["rt"]["censor"] = {"above": data["censor_threshold"], "when": "timeout"}
    return {"states": states, "observations": observations}, table


def load(shared, name):
    return json.loads((shared / "reference" / f"estep_{name}.json").read_text())


@pytest.mark.parametrize("name", ONE_STATE)
def test_default_inference_is_nearly_exact(shared, name):
    case = load(shared, name)
    fit, exact = cc.fit(*translate(case)), case["exact"]
    mean_error, sd_error, likelihood_error = (1e-6,) * 3 if name == "normal" else (0.03, 0.1, 0.1)
    smoothed, sd = fit.states().iloc[1:], np.sqrt(exact["smoothed_variance"])
    assert np.abs((smoothed["x0"] - exact["smoothed_mean"]) / sd).max() < mean_error
    assert np.abs(smoothed["x0_sd"] / sd - 1).max() < sd_error
    assert fit.log_likelihood == pytest.approx(exact["log_likelihood"], abs=likelihood_error)


@pytest.mark.parametrize("name", [*ONE_STATE, "normal_2d"])
def test_one_step_rule_is_the_toolboxs(shared, name):
    case = load(shared, name)
    ours = cc.fit(*translate(case), update="one_step").to_xarray()
    for variable, expected in case["one_step"].items():
        np.testing.assert_allclose(ours[variable][1:], expected, atol=1e-8, rtol=0)


def test_the_macaque_fit_is_the_exact_maximum(shared):
    fit = cc.fit("learning", published.macaque(shared / "data" / "compass"))
    exact = {"drift": 0.366, "b0": -1.689, "b1": 0.0344, "rt_variance": 0.0476, "c0": -0.722}
    errors = {
        "drift": 1.10 * 0.366,
        "b0": 0.070,
        "b1": 0.0209,
        "rt_variance": 0.230 * 0.0476,
        "c0": 1.71,
    }
    assert fit.log_likelihood == pytest.approx(46.496, abs=0.05)
    for name, value in exact.items():
        assert fit.estimates[name] == pytest.approx(value, abs=0.1 * errors[name])
        assert fit.std_errors[name] == pytest.approx(errors[name], rel=0.05)
