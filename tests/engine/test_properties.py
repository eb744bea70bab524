import numba
import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from tests.examples import EVERYTHING, EVERYTHING_VALUES, everything_table, learner

FIXED = cc.load_model(EVERYTHING).fix(EVERYTHING_VALUES)


@pytest.mark.parametrize("update", ["ep", "one_step", "mode"])
@pytest.mark.parametrize("seed", range(4))
def test_covariances_are_symmetric_and_positive_semi_definite(seed, update):
    rng = np.random.default_rng(seed)
    scales = {name: 10 ** rng.uniform(-6, 1) for name in ("q", "shared", "v0", "v")}
    fit = cc.fit(FIXED.fix(scales), everything_table(seed), update=update)
    for moments in map(fit.data.moments, ("predicted", "filtered", "smoothed")):
        np.testing.assert_array_equal(moments.cov, moments.cov.transpose(0, 2, 1))
        assert np.linalg.eigvalsh(moments.cov).min() > -1e-9


@pytest.mark.parametrize("seed", range(5))
def test_later_trials_leave_earlier_filtered_states_alone(seed):
    table, changed = everything_table(seed), everything_table(seed)
    outcomes = list(EVERYTHING["observations"])
    changed.loc[30:, outcomes] = everything_table(seed + 100).loc[30:, outcomes]
    before, after = (cc.fit(FIXED, own).data.moments for own in (table, changed))
    np.testing.assert_array_equal(before("filtered").packed[:30], after("filtered").packed[:30])
    np.testing.assert_array_equal(before("predicted").packed[:31], after("predicted").packed[:31])
    assert np.abs(before("smoothed").mean[29] - after("smoothed").mean[29]).max() > 1e-4


def test_a_bernoulli_log_likelihood_is_never_positive():
    rng = np.random.default_rng(0)
    state = {"next": "x", "noise": "drift", "initial": {"mean": 0, "variance": "drift"}}
    choice = {"family": "bernoulli", "predictor": "c0 + x"}
    model = cc.load_model(
        {
            "parameters": {"drift": {}, "c0": {}},
            "states": {"x": state},
            "observations": {"y": choice},
        }
    )
    for _ in range(60):
        table = pd.DataFrame({"y": rng.random(rng.integers(1, 60)) < rng.choice([0, 0.5, 1])})
        fit = cc.fit(model.fix(drift=10 ** rng.uniform(-8, 3), c0=rng.normal() * 20), table)
        assert -np.inf < fit.log_likelihood <= 0


@pytest.mark.parametrize("family", ["lognormal", "gamma", "normal"])
@pytest.mark.parametrize("seed", [0, 2, 3])  # seed 1 has no maximum: see test_hard_cases.py
def test_rt_units_change_nothing_but_the_scale(family, seed):
    def fitted(unit):
        rt = {"family": family, "censor": {"above": 0.9 * unit}}
        changes = {"observations": {"rt": rt}}
        if family == "gamma":
            rt |= {"variance": None, "shape": "shape", "shift": "shift"}
            changes["parameters"] = {"rt_variance": None, "shape": {}, "shift": {}}
        table = learner(seed)
        return cc.fit(
            cc.load_model("learning").update(changes), table.assign(rt=table["rt"] * unit)
        )

    seconds, milliseconds = fitted(1), fitted(1000)
    factors = (
        {"b0": 1e3, "b1": 1e3, "rt_variance": 1e6, "rt_range": 1e3}
        if family == "normal"
        else {"shift": 1e3}
    )
    factor = pd.Series(factors).reindex(seconds.estimates.index, fill_value=1.0)
    expected = seconds.estimates * factor
    expected["b0"] += 0 if family == "normal" else np.log(1000)
    exact = (seconds.censored[:, 0] == 0).sum()
    assert milliseconds.log_likelihood == pytest.approx(
        seconds.log_likelihood - exact * np.log(1000), abs=1e-6
    )
    np.testing.assert_allclose(milliseconds.estimates, expected, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(milliseconds.std_errors, seconds.std_errors * factor, rtol=1e-3)
    np.testing.assert_allclose(milliseconds.states(), seconds.states(), atol=1e-4)


def test_every_design_has_the_same_types():
    """The kernels that are called without dispatch rely on it."""
    bare = {"observations": {"y": {"family": "bernoulli", "predictor": 0}}}
    fits = [cc.fit(FIXED, everything_table(0)), cc.fit(bare, pd.DataFrame({"y": [1]}))]
    windows = [cc.LiveFilter(fit)._window for fit in fits]
    owners = [*(fit.design.engine for fit in fits), *windows]
    assert len({numba.typeof((own.system, own.work, own.tape)) for own in owners}) == 1
    tables = [(w.kept, w.theta, w._leaves, w._row, w._copies, w._needs) for w in windows]
    assert len(set(map(numba.typeof, tables))) == 1
