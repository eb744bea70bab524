import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import compass_core as cc
from tests.analysis.cases import regression, regression_table
from tests.examples import LEARNING, LOCAL_LEVEL, learner
from tests.oracles import condition, joint_gaussian

TRIALS = np.array([1, 2, 3, 9, 10, 12])
TREND = {
    "states": {
        "level": {"next": "level + slope", "noise": 0.1, "initial": {"mean": 0, "variance": 1}},
        "slope": {"next": "0.8 * slope", "noise": 0, "initial": {"mean": 0, "variance": 1}},
    },
    "observations": {"y": {"family": "normal", "predictor": "level", "variance": 0.5}},
}


@pytest.fixture(scope="module")
def trend():
    """A fit across gaps, and the exact joint posterior of its states on the table's rows."""
    table = pd.DataFrame({"trial": TRIALS, "y": [0.3, np.nan, 1.0, 2.5, 2.0, 3.1]})
    steps = [np.array([[1, 1], [0, 0.8]])] * 11, [np.zeros(2)] * 11, [np.diag([0.1, 0])] * 11
    mean, cov = joint_gaussian([0, 0], np.eye(2), *steps)
    loadings = np.eye(24)[2 * (TRIALS - 1)]
    _, mean, cov = condition(mean, cov, loadings, table["y"].to_numpy(), np.full(6, 0.5))
    kept = (2 * (TRIALS[:, None] - 1) + [0, 1]).ravel()
    return cc.fit(TREND, table), mean[kept], cov[np.ix_(kept, kept)]


def test_paths_have_the_joint_posterior_across_gaps(trend):
    fit, mean, cov = trend
    paths = cc.draw_paths(fit, 3000)
    assert list(paths["trial"]) == list(TRIALS)
    draws, sd = paths.values.reshape(3000, -1), np.sqrt(cov.diagonal())
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / sd, 0, atol=0.07)
    np.testing.assert_allclose((np.cov(draws.T) - cov) / np.outer(sd, sd), 0, atol=0.09)
    assert cc.draw_paths(fit, 2, seed=1).equals(cc.draw_paths(fit, 2, seed=1))


@pytest.mark.parametrize(("first", "second"), [(0, 5), (4, 1), (2, 3)])
def test_a_contrast_is_exact(trend, first, second):
    fit, mean, cov = trend
    weights = np.kron(np.eye(6)[second] - np.eye(6)[first], np.eye(2))
    result = cc.contrast(fit, TRIALS[first], TRIALS[second])
    law = stats.norm(weights @ mean, np.sqrt((weights @ cov @ weights.T).diagonal()))
    expected = [law.mean(), law.std(), *law.interval(0.95), law.sf(0)]
    np.testing.assert_allclose(result.drop(columns=["state", "note"]).T, expected, rtol=1e-6)


def test_a_contrast_between_visits_needs_them_named_and_treats_them_as_independent():
    table = pd.concat([learner(visit, 10).assign(visit=visit) for visit in (1, 2)])
    fit = cc.fit(cc.load_model("learning").fix(LEARNING), table)
    result = cc.contrast(fit, {"visit": 1, "trial": 10}, {"visit": 2, "trial": 1})
    assert result["sd"].item() == pytest.approx(np.hypot(*fit.states()["learning_sd"][9:11]))
    for trial, reason in ((3, "2 rows match"), (99, "no row")):
        with pytest.raises(cc.CompassError, match=reason):
            cc.contrast(fit, trial, trial)


def test_a_contrast_includes_the_parameters_uncertainty():
    """With no state noise, the change over n trials is n times a regression slope."""
    state = {"next": "x + b", "noise": 0, "initial": 0}
    model = regression().update(
        {"states": {"x": state}, "observations": {"y": {"predictor": "a + x"}}}
    )
    fit = cc.fit(model, regression_table())
    expected = 20 * np.sqrt(fit.estimates["v"] / (30 * np.var(np.arange(30))))
    expected *= np.sqrt(30 / 25)  # the SD of the slope's t, under a flat prior on the noise's SD
    assert cc.contrast(fit, 1, 21)["sd"].item() == pytest.approx(expected, rel=0.1)
    assert cc.contrast(fit, 1, 21, hold_parameters=True)["sd"].item() == 0


def test_a_noise_estimated_as_zero_gives_no_certainty_of_no_change():
    fit = cc.fit(LOCAL_LEVEL, pd.DataFrame({"y": [1.0, -1.0] * 10}))
    result = cc.contrast(fit, 1, 20).iloc[0]
    assert fit.estimates["drift"] == 0
    assert result["sd"] > 0.2 and 0.1 < result["probability_rose"] < 0.9


def test_a_profile_is_the_closed_form():
    table = regression_table()
    fit = cc.fit(regression(), table)
    profile = cc.profile_likelihood(fit, "b")
    variances = np.array([np.var(table["y"] - b * table["u"]) for b in profile["value"]])
    np.testing.assert_allclose(
        profile["drop"], 15 * np.log(variances / fit.estimates["v"]), atol=2e-3
    )


def test_a_normal_prior_gives_the_conjugate_posterior():
    table = regression_table()
    fit = cc.fit(regression(b={"prior": {"mean": 2, "sd": 0.25}}).fix(a=1, v=1), table)
    precision = 16 + (table["u"] ** 2).sum()
    law = stats.norm((32 + table["u"] @ (table["y"] - 1)) / precision, precision**-0.5)
    row = cc.parameter_posterior(fit).loc["b"]
    assert row["prior"] == "normal(mean=2, sd=0.25)"
    expected = (law.mean(), law.std(), *law.interval(0.95))
    assert tuple(row[["mode", "sd", "lower", "upper"]]) == pytest.approx(expected, rel=1e-3)
    assert fit.log_likelihood == pytest.approx(
        stats.norm(1 + row["mode"] * table["u"]).logpdf(table["y"]).sum()
    )


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ({"family": "gamma", "shape": 5, "rate": 10}, stats.gamma(5, scale=0.1)),
        ({"family": "lognormal", "mean": -1, "sd": 0.3}, stats.lognorm(0.3, scale=np.exp(-1))),
        ({"family": "beta", "a": 3, "b": 6}, stats.beta(3, 6)),
    ],
)
def test_other_priors_give_the_mode_and_curvature_of_the_posterior(prior, law):
    table = regression_table()

    def cost(v):
        return -stats.norm(1, np.sqrt(v)).logpdf(table["y"]).sum() - law.logpdf(v)

    mode = optimize.minimize_scalar(cost, bounds=(0.01, 0.99)).x
    curvature = (cost(mode + 1e-3) - 2 * cost(mode) + cost(mode - 1e-3)) / 1e-6
    row = cc.parameter_posterior(cc.fit(regression(v={"prior": prior}).fix(a=1, b=0), table)).loc[
        "v"
    ]
    assert (row["mode"], row["sd"]) == pytest.approx((mode, curvature**-0.5), rel=2e-3)


def test_a_flat_learning_curve_has_the_binomial_interval():
    model = {
        "parameters": {"c": {}},
        "observations": {"y": {"family": "bernoulli", "predictor": "c"}},
    }
    fit = cc.fit(model, pd.DataFrame({"y": [1, 1, 0] * 10}))
    # The log odds' exact posterior moments, under a flat prior.
    law = stats.norm(
        np.diff(special.digamma([10, 20]))[0], special.polygamma(1, [10, 20]).sum() ** 0.5
    )
    row = cc.learning_curve(fit, chance=0.6).iloc[0]
    expected = (
        *special.expit(law.interval(0.95)),
        law.sf(special.logit(0.6)),
        law.expect(special.expit),
    )
    assert tuple(row[["lower", "upper", "certainty", "probability"]]) == pytest.approx(
        expected, abs=0.025
    )


def test_with_parameters_held_the_certainty_is_that_of_the_smoothed_state():
    fit = cc.fit("learning", learner(0))
    states = fit.states(hold_parameters=True)
    curve = cc.learning_curve(fit, chance=0.25, hold_parameters=True)
    law = stats.norm(fit.estimates["c0"] + states["learning"], states["learning_sd"])
    np.testing.assert_allclose(curve["certainty"], law.sf(special.logit(0.25)))


def test_the_learning_trial_is_the_first_of_the_last_certain_run():
    curve = pd.DataFrame(
        {
            "stimulus": list("ababababab"),
            "trial": range(1, 11),
            "certainty": [0.99, 0.99, 0.5, 0.99, 0.96, 0.99, 0.97, 0.99, 0.95, 0.9],
        }
    )
    assert cc.learning_trial(curve)["learning_trial"].tolist() == [5, pd.NA]
