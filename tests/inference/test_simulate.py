import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compass_core as cc
from tests.examples import LEARNING, learner


def test_a_seed_fixes_the_draws():
    pd.testing.assert_frame_equal(learner(3), learner(3))
    assert not learner(3)["rt"].equals(learner(4)["rt"])


@pytest.mark.parametrize(
    ("section", "law"),
    [
        ({"family": "normal", "variance": 4}, stats.norm(0.5, 2)),
        ({"family": "lognormal", "variance": 0.25}, stats.lognorm(0.5, scale=np.exp(0.5))),
        ({"family": "gamma", "shape": 3, "shift": 0.2}, stats.gamma(3, 0.2, np.exp(0.5) / 3)),
    ],
)
def test_each_family_has_its_distribution(section, law):
    table = cc.simulate({"observations": {"y": section | {"predictor": 0.5}}}, trials=5000, seed=0)
    assert stats.kstest(table["y"], law.cdf).pvalue > 0.01


def test_states_have_their_initial_law_and_shared_noise():
    state = {"noise": 0.1, "initial": {"mean": 2, "variance": 3}}
    model = {
        "states": {"a": state | {"next": "a"}, "b": state | {"next": "0.5 * a"}},
        "shared_noise": [{"states": ["a", "b"], "variance": 0.4}],
        "observations": {"y": {"family": "bernoulli", "predictor": "a"}},
    }
    paths = cc.simulate(model, trials=2, subjects=4000, seed=0)[["true_a", "true_b"]].to_numpy()
    first, second = paths[::2], paths[1::2]
    np.testing.assert_allclose([*first.mean(axis=0), *first.var(axis=0)], [2, 2, 3, 3], rtol=0.07)
    shocks = second - first[:, :1] * [1, 0.5]
    np.testing.assert_allclose(np.cov(shocks.T), [[0.5, 0.4], [0.4, 0.5]], rtol=0.07)


def test_a_closed_loop_feeds_on_what_it_drew():
    model = {
        "parameters": {"bonus": {"by": "correct", "value": {"0": 0, "1": 5}}},
        "states": {
            "total": {"next": "total + reward + lead(stim)", "noise": 0, "initial": 0},
            "count": {"by": "correct", "next": "count + 1", "noise": 0, "initial": 0},
        },
        "observations": {
            "rt": {"family": "normal", "predictor": "0.5 * lag(rt) + bonus", "variance": 1},
            "correct": {"family": "bernoulli", "predictor": 0},
        },
        "task": {"reward": {"probability": "0.2 + 0.7 * correct"}, "stim": {"probability": 0.3}},
    }
    table = cc.simulate(model, trials=4000, seed=0)
    np.testing.assert_allclose(table.groupby("correct")["reward"].mean(), [0.2, 0.9], atol=0.03)
    assert table["stim"].mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_allclose(
        np.diff(table["true_total"]), table["reward"][:-1].values + table["stim"][1:].values
    )
    np.testing.assert_allclose(np.diff(table["true_count[1]"]), table["correct"][:-1])
    residuals = table["rt"] - 0.5 * table["rt"].shift(fill_value=0) - 5 * table["correct"]
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_the_designs_missing_trials_stay_but_its_timeouts_are_redrawn():
    censor = {"above": 0.7, "when": "timeout"}
    model = cc.load_model("learning").update({"observations": {"rt": {"censor": censor}}})
    design = learner(0, 200).assign(timeout=np.arange(200) < 50)
    design.loc[:59, "rt"] = np.nan
    table = cc.simulate(model, design, LEARNING, seed=1)
    assert table.index[table["rt"].isna()].tolist() == list(range(50, 60))
    assert table["rt"].max() == 0.7
    assert (table["timeout"] == (table["rt"] == 0.7)).all()
    assert cc.simulate(model, design, LEARNING, seed=1, keep_missing=False)["rt"].notna().all()


@pytest.mark.parametrize(
    ("changes", "values", "message"),
    [
        ({}, {"b0": 0}, "needs a value for drift, rt_variance, b1, c0"),
        ({}, LEARNING | {"drift": -1}, "outside its bounds"),
        (
            {"task": {"reward": {"probability": "2 * correct"}}},
            LEARNING,
            "'reward': cannot be drawn",
        ),
        ({"states": {"learning": {"initial": "stationary"}}}, LEARNING, "cannot be drawn"),
    ],
)
def test_what_cannot_be_drawn_is_an_error(changes, values, message):
    with pytest.raises(cc.CompassError, match=message):
        cc.simulate(cc.load_model("learning").update(changes), parameters=values, trials=30, seed=0)
