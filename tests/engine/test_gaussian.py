"""Linear Gaussian models, where the engine is exact."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag, solve_discrete_lyapunov
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import compass_core as cc
from tests.oracles import condition, joint_gaussian

TRIALS = 25
MODEL = {
    "states": {
        "a": {
            "next": "(0.8 + 0.1 * u) * a + 0.3 * b + 0.5 * u",
            "noise": "0.1 + 0.05 * u ** 2",
            "initial": {"mean": 0.3, "variance": 2},
        },
        "b": {
            "next": "-0.2 * a + 0.6 * b - 0.1",
            "noise": 0.2,
            "initial": {"mean": -1, "variance": 0.5},
        },
    },
    "shared_noise": [{"states": ["a", "b"], "variance": 0.04}],
    "observations": {
        "y": {"family": "normal", "predictor": "a + u * b + 0.7", "variance": 0.3},
        "z": {"family": "normal", "predictor": "b - 0.5 * a + u", "variance": "exp(u)"},
    },
}


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(TRIALS, 3)), columns=["u", "y", "z"])
    table.loc[8:12, ["y", "z"]] = np.nan
    table.loc[[0, 15], "y"] = table.loc[[3, TRIALS - 1], "z"] = np.nan
    u = table["u"].to_numpy()
    arrays = {
        "transition": np.array([[[0.8 + 0.1 * v, 0.3], [-0.2, 0.6]] for v in u]),
        "state_intercept": np.array([[0.5 * v, -0.1] for v in u]),
        "state_cov": np.array([np.diag([0.1 + 0.05 * v**2, 0.2]) + 0.04 for v in u]),
        "design": np.array([[[1, v], [-0.5, 1]] for v in u]),
        "obs_intercept": np.array([[0.7, v] for v in u]),
        "obs_cov": np.array([np.diag([0.3, np.exp(v)]) for v in u]),
    }
    return table, arrays


def dense(table, arrays, mean=(0.3, -1), cov=((2, 0), (0, 0.5)), upto=TRIALS):
    steps = (arrays[name][:-1] for name in ("transition", "state_intercept", "state_cov"))
    y = table[["y", "z"]].to_numpy() - arrays["obs_intercept"]
    y[upto:] = np.nan
    variances = np.diagonal(arrays["obs_cov"], axis1=1, axis2=2).ravel()
    prior = joint_gaussian(mean, cov, *steps)
    log_likelihood, mean, cov = condition(
        *prior, block_diag(*arrays["design"]), y.ravel(), variances
    )
    return log_likelihood, mean.reshape(-1, 2), cov.reshape(TRIALS, 2, TRIALS, 2)


def assert_smoothed(fit, log_likelihood, mean, cov):
    k = np.arange(TRIALS)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-8)
    np.testing.assert_allclose(fit.data["smoothed_mean"], mean, atol=1e-8)
    np.testing.assert_allclose(fit.data["smoothed_cov"], cov[k, :, k], atol=1e-8)
    np.testing.assert_allclose(fit.data["lag_one_cov"][1:], cov[k[1:], :, k[:-1]], atol=1e-8)


def test_against_a_dense_joint_gaussian(case):
    fit = cc.fit(MODEL, case[0])
    assert_smoothed(fit, *dense(*case))
    for k in range(TRIALS):
        for moments, upto in (
            (fit.data.moments("predicted"), k),
            (fit.data.moments("filtered"), k + 1),
        ):
            _, mean, cov = dense(*case, upto=upto)
            np.testing.assert_allclose(moments.mean[k], mean[k], atol=1e-8)
            np.testing.assert_allclose(moments.cov[k], cov[k, :, k], atol=1e-8)


def test_against_statsmodels(case):
    table, arrays = case
    peer = KalmanSmoother(k_endog=2, k_states=2, selection=np.eye(2))
    peer.bind(np.ascontiguousarray(table[["y", "z"]]))
    for name, values in arrays.items():
        peer[name] = np.moveaxis(values, 0, -1)
    peer.initialize_known(np.array([0.3, -1]), np.diag([2, 0.5]))
    theirs, fit = peer.smooth(), cc.fit(MODEL, table)
    ours = fit.to_xarray()
    assert fit.log_likelihood == pytest.approx(theirs.llf_obs.sum(), abs=1e-8)
    for kind in ("predicted", "filtered", "smoothed"):
        for name, suffix in (("mean", ""), ("cov", "_cov")):
            expected = np.moveaxis(getattr(theirs, f"{kind}_state{suffix}"), -1, 0)[:TRIALS]
            np.testing.assert_allclose(ours[f"{kind}_{name}"], expected, atol=1e-8)
    lag_one = np.moveaxis(theirs.smoothed_state_autocov, -1, 0)[:-1]
    np.testing.assert_allclose(ours["lag_one_cov"][1:], lag_one, atol=1e-8)


def test_stationary_start_is_joint_under_the_first_trials_step(case):
    model = cc.load_model(MODEL).update({"states": {s: {"initial": "stationary"} for s in "ab"}})
    a, b, q = (case[1][name][0] for name in ("transition", "state_intercept", "state_cov"))
    mean, cov = np.linalg.solve(np.eye(2) - a, b), solve_discrete_lyapunov(a, q)
    assert_smoothed(cc.fit(model, case[0]), *dense(*case, mean, cov))


def test_a_stationary_start_has_its_inputs_at_zero():
    state = {"next": "0.8 * x + 0.1 + 3 * u", "noise": "0.2 * dt", "initial": "stationary"}
    y = {"family": "normal", "predictor": "x", "variance": 1}
    table = pd.DataFrame({"y": [0.0, 1.0], "u": 1.0, "dt": [2.0, 5.0]})
    first = cc.fit({"states": {"x": state}, "observations": {"y": y}}, table).states("predicted")
    assert first.iloc[0, :2].tolist() == pytest.approx([0.5, np.sqrt(0.4 / 0.36)])


def test_one_state_restarts_while_the_other_carries_on(case):
    table, arrays = (
        case[0].assign(block=np.arange(TRIALS) // 14),
        {k: v.copy() for k, v in case[1].items()},
    )
    arrays["transition"][13, 1], arrays["state_intercept"][13, 1] = 0, -1
    arrays["state_cov"][13, 1], arrays["state_cov"][13, 0, 1] = (0, 0.5), 0
    model = cc.load_model(MODEL).update({"states": {"b": {"restart": "block"}}})
    assert_smoothed(cc.fit(model, table), *dense(table, arrays))


def test_path_draws_have_the_joint_posterior(case):
    fit = cc.fit(MODEL, case[0])
    paths = fit.design.engine.draw_paths(fit.theta, 3000, np.random.default_rng(0)).reshape(
        3000, -1
    )
    _, mean, cov = dense(*case)
    cov = cov.reshape(2 * TRIALS, -1)
    sd = np.sqrt(cov.diagonal())
    assert np.abs((paths.mean(axis=0) - mean.ravel()) / sd).max() < 0.08
    assert np.abs((np.cov(paths.T) - cov) / np.outer(sd, sd)).max() < 0.1
