import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import compass_core as cc

COUNTS = {
    "parameters": {"intercept": {}, "sd": {"min": 0}, "phi": {"min": -1, "max": 1}},
    "states": {"x": {"next": "phi * x", "noise": "sd^2 * (1 - phi^2)", "initial": "stationary"}},
    "observations": {"count": {"family": "poisson", "predictor": "intercept + x"}},
}
TRUTH = {"intercept": 0.5, "sd": 0.6, "phi": 0.85}


def test_without_states_it_is_a_poisson_regression():
    rng = np.random.default_rng(0)
    u = rng.normal(size=200)
    table = pd.DataFrame({"u": u, "y": rng.poisson(np.exp(0.3 + 0.7 * u))})
    section = {"family": "poisson", "predictor": "a + b * u"}
    fit = cc.fit({"parameters": {"a": {}, "b": {}}, "observations": {"y": section}}, table)
    peer = sm.GLM(table["y"], sm.add_constant(u), sm.families.Poisson()).fit()
    np.testing.assert_allclose(fit.estimates, peer.params, atol=1e-4)
    np.testing.assert_allclose(fit.std_errors, peer.bse, rtol=1e-3)
    assert fit.log_likelihood == pytest.approx(peer.llf)
    assert cc.deviance(fit).item() == pytest.approx(-2 * peer.llf)


def test_simulation_residuals_scores_and_the_live_filter_agree():
    model = cc.load_model(COUNTS).fix(TRUTH)
    table = cc.simulate(model, trials=3000, seed=0)
    fit = cc.fit(model, table)
    assert table["count"].mean() == pytest.approx(np.exp(0.5 + 0.18), rel=0.1)
    assert stats.kstest(cc.residuals(fit)["count"], "norm").pvalue > 0.01
    assert cc.trial_scores(fit)["one_ahead"].sum() == pytest.approx(fit.log_likelihood, abs=2)
    live = cc.LiveFilter(fit)
    means = [live.step(count=count).mean[0] for count in table["count"][:20]]
    np.testing.assert_allclose(means, fit.data["filtered_mean"][:20, 0])
    assert len(fit.plot().axes) == 2


def test_plain_em_reaches_the_same_maximum():
    model = cc.load_model(COUNTS).fix(phi=0.85)
    table = cc.simulate(COUNTS, parameters=TRUTH, trials=150, seed=1)
    plain, quick = cc.fit(model, table, method="em"), cc.fit(model, table)
    assert plain.log_likelihood == pytest.approx(quick.log_likelihood, abs=0.01)


@pytest.mark.parametrize("value", [-1, 2.5, np.inf])
def test_what_is_not_a_count_is_refused(value):
    with pytest.raises(cc.DataError, match=r"row 2, column 'count'.*whole number"):
        cc.fit(COUNTS, pd.DataFrame({"count": [1, value, 3]}))


def test_the_reference_series(shared):
    reference = json.loads((shared / "reference" / "r_mixed.json").read_text())["poisson_ar1"]
    table = pd.read_csv(shared / "reference" / reference["data"])
    theirs = pd.Series(reference["estimate"]).rename({"sd_stationary": "sd"})
    fit = cc.fit(COUNTS, table)
    assert fit.log_likelihood == pytest.approx(-674.105, abs=0.05)
    assert ((fit.estimates - theirs).abs() < 0.15 * fit.std_errors).all()
