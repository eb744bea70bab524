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
