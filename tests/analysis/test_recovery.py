import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from compass_core.analysis import recovery
from tests.analysis.cases import regression, regression_table

MODELS = {"flat": regression(b={"value": 0}), "sloped": regression()}
TASK = {"reward": {"value": "correct"}}
COIN = {
    "parameters": {"c": {}},
    "observations": {"correct": {"family": "bernoulli", "predictor": "c"}},
}
LEARNER = {
    "parameters": {"c": {}, "gain": {}},
    "states": {"x": {"next": "0.5 * x + gain * reward", "noise": 0, "initial": 0}},
    "observations": {
        "correct": {"family": "bernoulli", "predictor": "c + x"},
    },
}


def test_recovery_of_a_regression_is_what_theory_says():
    table = pd.concat([regression_table(20, seed=i).assign(subject=f"s{i}") for i in range(10)])
    truth = pd.DataFrame({"a": 1, "b": np.linspace(1, 3, 10), "v": 1}, [f"s{i}" for i in range(10)])
    result = cc.recover(MODELS, table, {"sloped": truth, "flat": {"a": 1, "v": 1}}, runs=8)
    rows = result.parameters.set_index(["model", "parameter"]).loc["sloped"]
    assert rows.loc["v", "bias"] == pytest.approx(-2 / 20, abs=2.5 * rows.loc["v", "bias_se"])
    assert rows.loc["b", "rmse"] == pytest.approx(17**-0.5, rel=0.25)
    assert rows.loc["b", "correlation"] > 0.88 and np.isnan(rows.loc["a", "correlation"])
    assert rows["cover"].between(0.85, 0.99).all() and (rows["n"] == 80).all()
    shares = result.confusion.set_index(["criterion", "generated", "chosen"])["share"]
    assert shares["aic", "flat", "sloped"] == pytest.approx(0.19, abs=0.1)  # F(1, 18) > 1.89
    assert shares["bic", "sloped", "sloped"] > 0.95


@pytest.mark.parametrize("in_model", [True, False])
def test_rewards_follow_simulated_choices_whichever_model_made_them(monkeypatch, in_model):
    table = cc.simulate(COIN | {"task": TASK}, parameters={"c": 0}, trials=50, seed=0)
    seen = []
    monkeypatch.setattr(recovery, "fit_model", lambda m, t: seen.append(t) or cc.fit(m, t))
    models = {"coin": COIN, "learner": LEARNER | ({"task": TASK} if in_model else {})}
    result = cc.recover(models, table, task=None if in_model else TASK)
    assert all(own["reward"].equals(own["correct"]) for own in seen)
    assert sum(not own["correct"].equals(table["correct"]) for own in seen) == 4
    assert set(result.choices["note"]) == {""}


def test_a_recorded_outcome_is_never_paired_with_a_new_choice():
    table = cc.simulate(COIN | {"task": TASK}, parameters={"c": 0}, trials=50, seed=0)
    fit = cc.fit(LEARNER, table)
    for call in (
        lambda: cc.recover([LEARNER], table),
        lambda: cc.predictive_checks(fit, draws=2),
        lambda: cc.simulate(LEARNER, table, fit.estimates),
    ):
        with pytest.raises(
            cc.ModelError, match=r"'reward' is the outcome of the recorded.*`task: "
        ):
            call()
    renamed = cc.load_model(LEARNER, {"reward": "juice"}), table.rename(columns={"reward": "juice"})
    with pytest.raises(cc.ModelError, match="'juice' is the outcome"):
        cc.simulate(*renamed, fit.estimates)
    declared = fit.model.update({"task": {"reward": {"recorded": True}}})
    assert cc.simulate(declared, table, fit.estimates)["reward"].equals(table["reward"])


def test_predictors_use_the_simulated_columns():
    rt = {"family": "lognormal", "predictor": "a * lag(rt) + b * correct", "variance": "v"}
    model = cc.load_model(COIN).update(
        {"parameters": {"a": {}, "b": {}, "v": {}}, "observations": {"rt": rt}}
    )
    truth = {"a": -0.5, "b": 0.4, "v": 0.01, "c": 0}
    result = cc.recover(
        [model], cc.simulate(model, None, truth, trials=200, seed=9), {"model": truth}, runs=3
    )
    assert result.parameters.set_index("parameter").loc[["a", "b"], "rmse"].max() < 0.04


def test_failed_refits_are_counted():
    table, truth = regression_table(), {"sloped": {"a": 0, "b": 1, "v": 1}}
    result = cc.recover({"sloped": regression(b={"start": 50})}, table, truth, runs=2, iterations=1)
    assert (result.parameters["n_failed"] == 2).all() and (result.parameters["cover"] == 0).all()
    assert set(result.choices["chosen"]) == {"(undecided)"}
