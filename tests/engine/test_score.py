import numpy as np
import pytest

import compass_core as cc
from compass_core.model.design import build_design
from tests.examples import EVERYTHING, EVERYTHING_VALUES, everything_table
from tests.oracles import differences


def everything(seed, changes=None):
    design = build_design(cc.load_model(EVERYTHING).update(changes or {}), everything_table(seed))
    theta = [EVERYTHING_VALUES[label.partition("[")[0]] for label in design.parameters.labels]
    return design.engine, np.array(theta)


@pytest.mark.parametrize("seed", range(3))
def test_score_matches_differences(seed):
    engine, theta = everything(seed)
    numerical = differences(lambda at: engine.score(at)[0], theta)
    np.testing.assert_allclose(engine.score(theta)[1], numerical, rtol=1e-5, atol=1e-5)


def test_score_of_noise_free_states_is_fresh_after_a_jump():
    """Their sites do not move the posterior, so EP stops after one sweep."""
    still = {"noise": 0, "initial": {"mean": "m0", "variance": 0}}
    _, theta = everything(0)
    model = cc.load_model(EVERYTHING).fix(q=0, shared=0, v0=0, slope=0)
    engine = build_design(
        model.update({"states": dict.fromkeys("xzw", still)}), everything_table(0)
    ).engine
    numerical = differences(lambda at: engine.score(at)[0], theta)
    engine.score(0.8 * theta)
    np.testing.assert_allclose(engine.score(theta)[1], numerical, rtol=1e-5, atol=1e-5)


def test_gradient_of_ems_objective_matches_differences():
    engine, theta = everything(0, {"states": {"trace": {"noise": 0.01}}})
    posterior = engine.posterior(theta)
    numerical = differences(lambda at: engine.expected_score(at, posterior)[0], 1.05 * theta)
    np.testing.assert_allclose(
        engine.expected_score(1.05 * theta, posterior)[1], numerical, rtol=1e-5, atol=1e-5
    )


def test_ems_objective_has_the_likelihoods_gradient():
    """Fisher's identity, which is exact when every observation is normal."""
    normal = {"family": "normal", "variance": "v", "shape": None, "shift": None, "censor": None}
    model = cc.load_model(EVERYTHING).to_dict()
    for name, section in model["observations"].items():
        model["observations"][name] = {k: v for k, v in (section | normal).items() if v is not None}
    del model["parameters"]["shift"]
    model["states"]["trace"]["noise"] = 0.01
    design = build_design(cc.load_model(model), everything_table(1))
    theta = np.array(
        [EVERYTHING_VALUES[label.partition("[")[0]] for label in design.parameters.labels]
    )
    expected = design.engine.expected_score(theta, design.engine.posterior(theta))[1]
    np.testing.assert_allclose(expected, design.engine.score(theta)[1], rtol=1e-7, atol=1e-7)
