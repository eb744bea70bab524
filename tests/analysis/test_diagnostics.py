import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint

import compass_core as cc
from tests.analysis.cases import MIXES, at_the_truth, regression, regression_table
from tests.examples import LOCAL_LEVEL, learner


def test_residuals_are_independent_standard_normals_under_the_truth():
    fit = at_the_truth(MIXES[-1], 4000)
    residuals = cc.residuals(fit)
    np.testing.assert_array_equal(residuals.isna(), np.isnan(fit.observed))
    for name in residuals:
        assert stats.kstest(residuals[name].dropna(), "norm").pvalue > 0.005
    assert np.abs(residuals.corr() - np.eye(4)).max(axis=None) < 0.05
    correlations = cc.residual_autocorrelation(fit)
    assert (correlations["autocorrelation"].abs() < 1.7 * correlations["limit"]).all()
    assert cc.residual_summary(fit)[["p_normal", "p_independent"]].min(axis=None) > 0.005


def test_residuals_keep_their_digits_far_in_a_tail_and_censored_ones_lie_past_the_threshold():
    section = {"family": "normal", "predictor": 0, "variance": 4, "censor": {"above": 90}}
    fit = cc.fit({"observations": {"y": section}}, pd.DataFrame({"y": [-80, 1, 80, 95]}))
    *exact, censored = cc.residuals(fit)["y"]
    assert exact == pytest.approx([-40, 0.5, 40]) and 45 < censored < 45.5


def test_random_residuals_follow_the_seed_and_differ_between_subjects():
    table = learner(0, 30)
    first, second = (cc.fit("learning_unlinked", table.assign(subject=s)) for s in "ab")
    assert cc.residuals(first).equals(cc.residuals(first))
    for other in (cc.residuals(first, seed=1), cc.residuals(second)):
        assert (cc.residuals(first) != other).all().to_dict() == {"rt": False, "correct": True}


def test_lags_count_trials_and_stop_at_a_visit():
    table = pd.DataFrame(
        {"visit": [1, 1, 1, 2, 2], "trial": [1, 2, 4, 1, 2], "y": [1, 2, 3, -1, 1]}
    )
    fit = cc.fit(
        {"observations": {"y": {"family": "normal", "predictor": 0, "variance": 1}}}, table
    )
    result = cc.residual_autocorrelation(fit, lags=7)
    assert list(result["pairs"]) == [2, 1, 1, 0, 0, 0, 0]
    assert list(result["autocorrelation"][:3]) == pytest.approx(np.array([0.5, 6, 3]) / 3.2)


def test_a_static_model_of_drifting_data_fails_the_checks():
    table = cc.simulate(LOCAL_LEVEL, parameters={"drift": 0.2, "variance": 1}, trials=150, seed=0)
    static = cc.fit(regression(b={"value": 0}), table.assign(u=0))
    assert cc.residual_summary(static)["p_independent"].item() < 1e-6
    checks = cc.predictive_checks(static, draws=60).set_index("statistic")
    assert checks.loc["lag-1 autocorrelation", "p_value"] == pytest.approx(2 / 61)
    assert checks.loc["mean", "p_value"] > 0.5
    assert checks.loc["sd", "observed"] == pytest.approx(table["y"].std())


def test_a_predictive_range_is_the_statistics_sampling_range():
    fit = cc.fit(regression().fix(a=1, b=0, v=4), regression_table(25))
    mean = cc.predictive_checks(fit, draws=300).set_index("statistic").loc["mean"]
    assert (mean["lower"], mean["upper"]) == pytest.approx((1 - 0.784, 1 + 0.784), abs=0.15)


def test_calibration_counts_choices_by_their_probability():
    table = pd.DataFrame({"u": [-2] * 10 + [1] * 5, "y": [1] + [0] * 9 + [1, 1, 1, 0, None]})
    fit = cc.fit({"observations": {"y": {"family": "bernoulli", "predictor": "u"}}}, table)
    result = cc.choice_calibration(fit)
    expected = [[2, 8], [10, 4], special.expit([-2, 1]), [0.1, 0.75]]
    expected += proportion_confint([1, 3], [10, 4], method="wilson")
    np.testing.assert_allclose(result.drop(columns="observation").T, expected)
