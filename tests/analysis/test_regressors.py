import numpy as np
import pandas as pd
import pytest

import compass_core as cc

RULE = {
    "states": {
        "value": {"by": "cue", "next": "value + 0.5 * (reward - value)", "noise": 0, "initial": 0}
    },
    "observations": {
        "y": {"family": "normal", "predictor": "value", "variance": 1, "censor": {"above": 5}}
    },
}


def test_a_delta_rules_values_and_errors_stand_beside_their_rows():
    table = pd.DataFrame(
        {
            "subject": list("pqpppq"),
            "onset": [1.5, 1.5, 4.0, 7.25, 9.0, 3.0],
            "cue": list("aabaaa"),
            "reward": [1, 4, 2, 0, 1, 0],
            "y": [1, 1, None, 1, 9, 1],
        },
        index=[9, 3, 3, 1, 0, 7],
    )
    result = cc.regressors(cc.fit(RULE, table), {"rpe": "reward - value"})
    pd.testing.assert_frame_equal(result[table.columns], table)
    assert list(result["value_predicted"]) == [0, 0, 0, 0.5, 0.25, 2]
    assert list(result["value[b]_predicted"]) == [0, 0, 0, 1, 1, 0]
    assert list(result["rpe"]) == [1, 4, 2, -0.5, 0.75, -2]
    np.testing.assert_array_equal(result["y_prediction_error"], [1, 1, np.nan, 0.5, np.nan, -1])
    with pytest.raises(cc.CompassError, match=r"signals\.rpe: 'rewad'"):
        cc.regressors(cc.fit(RULE, table), {"rpe": "rewad - value"})


def test_only_smoothed_regressors_see_the_future():
    values = {"drift": 0.1, "rt_variance": 0.05, "b0": 0, "b1": 0.2, "c0": 0}
    model = cc.load_model("learning").fix(values)
    table = cc.simulate(model, trials=30, seed=0)
    whole, part = (cc.regressors(cc.fit(model, rows))[:15] for rows in (table, table[:15]))
    changed = whole.columns[~np.isclose(whole, part).all(axis=0)]
    assert list(changed) == ["learning_smoothed", "learning_smoothed_sd"]


@pytest.mark.parametrize(
    "step", ["value + rate * (reward - value)", "(1 - rate) * value + rate * reward"]
)
def test_a_learners_error_and_update(step):
    model = {
        "parameters": {"rate": {"value": 0.25}},
        "states": {"value": {"next": step, "noise": 0, "initial": 0}},
        "observations": {"choice": {"family": "bernoulli", "predictor": "value"}},
    }
    columns = cc.regressors(cc.fit(model, pd.DataFrame({"reward": [1, 0, 1], "choice": [1, 0, 1]})))
    errors = np.array([1, -0.25, 0.8125])
    np.testing.assert_allclose(columns["value_prediction_error"], errors)
    np.testing.assert_allclose(columns["value_update"], 0.25 * errors)


@pytest.mark.parametrize("term", ["b * correct", "b * correct + 0.1 * lag(correct)"])
def test_an_expected_value_has_not_seen_its_trials_choice(term):
    model = {
        "parameters": {"b": {"value": -0.4}},
        "states": {"x": {"next": "x", "noise": 0.1, "initial": {"mean": 0.5, "variance": 2}}},
        "observations": {
            "correct": {"family": "bernoulli", "predictor": "x"},
            "rt": {"family": "lognormal", "predictor": f"0.3 * x + {term}", "variance": 0.1},
        },
    }
    columns = cc.regressors(cc.fit(model, pd.DataFrame({"correct": [1, 0], "rt": [1.0, 2.0]})))
    x = np.linspace(-12, 12, 2001)
    for row, lagged in zip(columns.itertuples(), (0, 0.1 * ("lag" in term)), strict=True):
        weights = np.exp(-0.5 * ((x - row.x_predicted) / row.x_predicted_sd) ** 2)
        ones = 1 / (1 + np.exp(-x))
        given_x = np.exp(0.3 * x + 0.05 + lagged) * (1 - ones + ones * np.exp(-0.4))
        assert row.rt_expected == pytest.approx(np.average(given_x, weights=weights), rel=1e-5)


def test_a_state_that_does_not_learn_on_a_trial_has_no_error_on_it():
    state = {"next": "q + 0.5 * (reward - q)", "noise": 0, "initial": 0, "when": "choice == 1"}
    model = {
        "states": {"q": state},
        "observations": {"choice": {"family": "bernoulli", "predictor": "q"}},
    }
    columns = cc.regressors(cc.fit(model, pd.DataFrame({"reward": [1, 1, 1], "choice": [1, 0, 1]})))
    np.testing.assert_allclose(columns["q_prediction_error"], [1, np.nan, 0.5])
