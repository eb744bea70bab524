import numpy as np
import pandas as pd
import pytest
import xarray as xr

import compass_core as cc

EXACT = {"rtol": 0, "atol": 1e-10}


def settings(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(80, 3)).cumsum(axis=0), *rng.uniform(0.01, 2, 5)


@pytest.mark.parametrize("seed", range(5))
def test_independent_learner_follows_equations_4_and_5(seed):
    rewards, q, c, v, p, _ = settings(seed)
    run = cc.kalman_learner(
        rewards[:, 0], "independent", drift=q, reward_variance=c, first_value=v, first_variance=p
    )
    rows = []
    for r in rewards[:, 0]:
        k, error = (p + q) / (p + q + c), r - v
        v, p = v + k * error, (1 - k) * (p + q)
        rows.append((v, np.sqrt(p), error, k))
    found = [run[name].squeeze() for name in ("value", "value_sd", "prediction_error", "gain")]
    np.testing.assert_allclose(np.transpose(found), rows, **EXACT)


@pytest.mark.parametrize("seed", range(5))
def test_shared_learner_follows_equations_6_and_7(seed):
    rewards, shared, c, *own = settings(seed)
    run = cc.kalman_learner(rewards, "shared", drift=own, shared_drift=shared, reward_variance=c)
    v, p, q = np.zeros(3), c * np.eye(3), np.diag(own) + shared
    for trial, r in enumerate(rewards):
        k = (p + q) @ np.linalg.inv(p + q + c * np.eye(3))
        v, p = v + k @ (r - v), (np.eye(3) - k) @ (p + q)
        np.testing.assert_allclose(run["value"].values[trial], v, **EXACT)
        np.testing.assert_allclose(run["gain"].values[trial], k, **EXACT)


@pytest.mark.parametrize("seed", range(5))
def test_momentum_learner_follows_equations_8_and_9(seed):
    rewards, q_m, q_v, c, p_m, p_v = settings(seed)
    run = cc.kalman_learner(
        rewards,
        "momentum",
        drift=q_v,
        momentum_drift=q_m,
        reward_variance=c,
        first_variance=p_v,
        first_momentum_variance=p_m,
    ).isel(source=1, source_bis=1)
    m, v, p, f, rows = 0, 0, np.diag([p_m, p_v]), np.array([[1, 0], [1, 1]]), []
    for r in rewards[:, 1]:
        total = p.sum() + q_v + c
        k1, k2 = (p[0, 0] + p[0, 1]) / total, (p.sum() + q_v) / total
        k3, error, innovation = 1 / k2 - 1, r - v, r - v - m
        m, v = m + k1 * (error - m), v + k2 * (k3 * m + error)
        ahead = f @ p @ f.T + np.diag([q_m, q_v])
        p = ahead - np.outer([k1, k2], ahead[1])
        rows.append((m, v, k1, k2, error, innovation))
    names = ("momentum", "value", "momentum_gain", "gain", "prediction_error", "innovation")
    np.testing.assert_allclose(np.transpose([run[name] for name in names]), rows, **EXACT)


@pytest.mark.parametrize(
    ("learner", "extra"),
    [("independent", {}), ("shared", {"shared_drift": 0.3}), ("momentum", {"momentum_drift": 0.1})],
)
def test_the_builtin_model_is_the_same_learner(learner, extra):
    table = pd.DataFrame(settings(0)[0], columns=["reward1", "reward2", "reward3"])
    common = {"reward_variance": 0.7, "first_value": 2} | extra
    run = cc.kalman_learner(table, learner, drift=[0.1, 0.2, 0.4], **common)
    model = cc.load_model(f"learner_{learner}").fix(drift1=0.1, drift2=0.2, drift3=0.4, **common)
    fit = cc.fit(model, table)
    np.testing.assert_allclose(run["value"], fit.states("filtered").iloc[:, :3], **EXACT)
    assert run.attrs["log_likelihood"] == pytest.approx(fit.log_likelihood)


def test_a_blank_teaches_nothing_but_the_other_sources_do(tmp_path):
    rewards = pd.DataFrame({"trial": [1.0, np.nan], "b $x$": [1.0, 5.0]}, index=[7, 3])
    run = cc.kalman_learner(rewards, "shared", drift=0.1, shared_drift=1, reward_variance=1)
    last = run.isel(trial=1)
    assert (last["gain"].sel(source_bis="trial") == 0).all()
    moved = last["gain"].sel(source_bis="b $x$") * last["innovation"].sel(source="b $x$")
    np.testing.assert_allclose(last["value"] - last["expected_reward"], moved, **EXACT)
    assert (moved > 1).all()
    run.to_netcdf(tmp_path / "run.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "run.nc"), run)


def test_shared_drift_of_a_single_source_is_just_drift():
    shared = cc.kalman_learner([1, 3, 2], "shared", drift=0.1, shared_drift=0.2, reward_variance=1)
    alone = cc.kalman_learner([1, 3, 2], "independent", drift=0.3, reward_variance=1)
    xr.testing.assert_allclose(shared, alone)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learner": "momentun"}, "Did you mean 'momentum'"),
        ({"learner": "momentum"}, "needs momentum_drift"),
        ({"shared_drift": 1}, "takes no shared_drift"),
        ({"drift": [1, 2]}, "one for each"),
        ({"drift": -1}, "drift.*outside"),
        ({"reward_variance": 0}, "above 0"),
        ({"rewards": []}, "must be a series"),
        ({"rewards": pd.Series([1, "won"], name="payout")}, "payout"),
    ],
)
def test_bad_input_is_named(changes, message):
    good = {"rewards": [1, 0], "learner": "independent", "drift": 1, "reward_variance": 1}
    with pytest.raises(cc.CompassError, match=message):
        cc.kalman_learner(**good | changes)
