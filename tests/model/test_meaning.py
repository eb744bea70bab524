"""What equations mean on skipped trials and in other units, and which have no maximum."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compass_core as cc
from tests.examples import LOCAL_LEVEL

SKIPPED = pd.DataFrame({"trial": [1, 4], "reward": [1, 1], "choice": [1, 0]})


def learner(step, predictor="q", noise=0):
    return {
        "parameters": {"rate": {"value": 0.5}, "keep": {"value": 0.9}},
        "states": {"q": {"next": step, "noise": noise, "initial": 0}},
        "observations": {"choice": {"family": "bernoulli", "predictor": predictor}},
    }


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("q + rate * (reward - q)", 0.5),
        ("q - rate * q + rate * reward", 0.5),
        ("(1 - rate) * q + rate * reward", 0.5),
        ("0.5 * q + 0.5 * reward", 0.5),
        ("q + rate * (2 * reward - 1)", 0.5),
        ("q * (1 - rate * reward) + rate", 0.5),
        ("keep * q + rate * (reward - q)", 0.5 * 0.9**2),  # forgetting goes on
        ("keep * q + rate * reward", 0.5 * 0.9**2),
        ("q + rate * (fill(reward, 0.25) - q)", 0.3125),  # as for a blank
    ],
)
def test_nothing_is_learnt_from_a_skipped_trial(step, expected):
    states = cc.fit(learner(step), SKIPPED).states("predicted")
    assert states["q"].iloc[1] == pytest.approx(expected)


def test_time_passes_on_a_skipped_trial():
    fit = cc.fit(learner("(1 - rate) * q + rate * reward", "0 * q", noise=1), SKIPPED)
    assert fit.states("predicted")["q_sd"].iloc[1] ** 2 == pytest.approx(3)


def test_a_skipped_choice_is_not_a_choice_of_zero():
    fit = cc.fit(learner("q", "q + 2 * (2 * lag(choice) - 1)"), SKIPPED)
    assert cc.regressors(fit)["choice_expected"].iloc[1] == pytest.approx(0.5)


RATES = {"critic_rate": 0.3, "actor_rate": 0.3, "q_rate": 0.3, "mixing": 0.6}
MOOD = {
    "first_baseline": 55,
    "drift": 1,
    "rating_variance": 25,
    "mood_rate": 0.3,
    "rate_ratio": 0.2,
}


@pytest.mark.parametrize(
    ("name", "truth", "units", "scaled"),
    [
        ("hybrid", RATES, {"reward": 10}, {"reward_unit": 10}),
        (
            "mood",
            MOOD | {"mood_weight": 35},
            {"reward": 0.05},
            {"mood_weight": 20, "first_value": 0.05},
        ),
        (
            "censored_walk",
            {"drift": 0.03, "variance": 0.1},
            {"y": 1e3, "threshold": 1e3},
            {"drift": 1e6, "variance": 1e6, "first_sd": 1e3},
        ),
    ],
)
def test_built_in_models_follow_the_unit(name, truth, units, scaled):
    table = cc.simulate(name, parameters=truth, trials=200, seed=1)
    other = table.assign(**{column: table[column] * unit for column, unit in units.items()})
    before, after = (cc.fit(name, own, starts=3) for own in (table, other))
    factors = pd.Series(scaled).reindex(before.estimates.index, fill_value=1)
    np.testing.assert_allclose(after.estimates / factors, before.estimates, rtol=1e-3, atol=1e-5)
    state, unit = after.state_labels[-1], next(iter(units.values()))
    np.testing.assert_allclose(
        after.states()[f"{state}_sd"] / unit, before.states()[f"{state}_sd"], rtol=0.02, atol=1e-6
    )


def test_a_simulated_learner_behaves_alike_in_any_unit():
    points = {"task": {"reward": {"value": "10 * (better_outcome - (stimulus > 2))"}}}
    models = cc.load_model("hybrid"), cc.load_model("hybrid").update(points)
    plain, tenfold = (cc.simulate(m, parameters=RATES, trials=200, seed=0) for m in models)
    assert tenfold["correct"].equals(plain["correct"])


def correlated(*pairs):
    names = sorted({name for a, b, _ in pairs for name in (a, b)})
    return {
        "parameters": {r: {} for *_, r in pairs if isinstance(r, str)}
        | {f"q{s}": {} for s in names},
        "states": {s: {"next": s, "noise": f"q{s}", "initial": 0} for s in names},
        "noise_correlation": [{"states": [a, b], "correlation": r} for a, b, r in pairs],
        "observations": {
            f"y{s}": {"family": "normal", "predictor": s, "variance": 0.1} for s in names
        },
    }


def test_noises_with_any_correlation_matrix():
    model = correlated(("a", "b", "ab"), ("a", "c", "ac"), ("b", "c", "bc"))
    truth = {"ab": -0.8, "ac": 0.5, "bc": -0.3, "qa": 1, "qb": 4, "qc": 0.25}
    table = cc.simulate(model, parameters=truth, trials=200, seed=0)
    fit = cc.fit(model, table)
    assert ((fit.estimates - pd.Series(truth)).abs() / fit.std_errors).max(skipna=False) < 3
    step = np.array([[1, -1.6, 0.25], [-1.6, 4, -0.3], [0.25, -0.3, 0.25]])
    dense = np.kron(np.minimum.outer(np.arange(200), np.arange(200)), step) + 0.1 * np.eye(600)
    exact = stats.multivariate_normal(cov=dense).logpdf(
        table[["ya", "yb", "yc"]].to_numpy().ravel()
    )
    assert cc.fit(fit.model.fix(truth), table).log_likelihood == pytest.approx(exact)


def test_correlations_that_no_matrix_has_are_refused():
    model = correlated(("a", "b", -0.9), ("a", "c", -0.9), ("b", "c", -0.9))
    with pytest.raises(cc.ModelError, match="correlations"):
        cc.fit(model, pd.DataFrame(np.eye(5, 3), columns=["ya", "yb", "yc"]))


WALK = cc.simulate(LOCAL_LEVEL, parameters={"drift": 0.1, "variance": 0.1}, trials=50, seed=0)


def started(initial, predictor="x", **parameters):
    changes = {
        "states": {"x": {"initial": initial}},
        "observations": {"y": {"predictor": predictor}},
    }
    return cc.load_model(LOCAL_LEVEL).update(changes | {"parameters": parameters})


@pytest.mark.parametrize(
    "model",
    [
        started("x0", x0={}),
        started(0, "b0 + x", b0={}),
        started({"mean": "x0", "variance": "v0"}, x0={}, v0={}),
        started({"mean": "x0", "variance": "variance"}, x0={}),
    ],
)
def test_a_start_that_can_match_the_first_value_is_refused(model):
    with pytest.raises(cc.ModelError, match=r"states\.x\.initial: the likelihood has no maximum"):
        cc.fit(model, WALK)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (started(0), WALK),
        (started({"mean": "x0", "variance": "drift"}, x0={}), WALK),
        (started("x0", x0={}, variance={"min": 0.01}), WALK),
        (started("x0", x0={}), WALK.assign(y=WALK["y"].mask(WALK.index == 0))),
        (started("x0", x0={}), WALK.assign(subject=np.repeat(["a", "b"], 25))),
    ],
)
def test_a_start_that_cannot_is_fitted(model, table):
    assert cc.fit(model, table).converged


def test_a_value_past_its_threshold_does_not_set_the_unit():
    table = WALK.assign(
        threshold=WALK["y"].median(), y=WALK["y"] + 50 * (WALK["y"] > WALK["y"].median())
    )
    clipped = table.assign(y=np.minimum(table["y"], table["threshold"]))
    pd.testing.assert_series_equal(
        *(cc.fit("censored_walk", own).estimates for own in (table, clipped))
    )
