import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import compass_core as cc
from benchmarks.calibration_deviance import as_the_toolbox
from benchmarks.calibration_left_out import really_left_out
from compass_core.io.published import macaque
from tests.analysis.cases import MIXES, at_the_truth
from tests.examples import LEARNING, learner
from tests.oracles import log_density


@pytest.mark.parametrize("families", MIXES, ids="+".join)
def test_leaving_one_out_agrees_with_really_doing_so(families):
    fit = at_the_truth(families, 40)
    scores = cc.trial_scores(fit)
    np.testing.assert_allclose(scores["leave_one_out"], really_left_out(fit), atol=0.05)
    assert scores["one_ahead"].sum() == pytest.approx(fit.log_likelihood, abs=0.2)


@pytest.mark.parametrize("variance", [0.01, 0])
def test_a_trial_is_left_out_whole(variance):
    """Two precise readings predict each other well, which must not count."""
    states = {
        "x": {"next": "x", "noise": 1, "initial": {"mean": 0, "variance": 1}},
        "w": {"by": "cue", "next": "0.5 * w + 0.2 * x", "noise": 0.01, "initial": 0},
    }
    observations = {
        "y": {"family": "normal", "predictor": "x", "variance": variance},
        "z": {"family": "lognormal", "predictor": "x + w", "variance": 0.01},
    }
    model = {"states": states, "observations": observations}
    fit = cc.fit(model, cc.simulate(model, pd.DataFrame({"cue": list("abb" * 6)}), seed=1))
    scores = cc.trial_scores(fit)
    np.testing.assert_allclose(scores["leave_one_out"], really_left_out(fit), atol=1e-3)
    assert scores["one_ahead"].sum() == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize(
    "change",
    [
        {"states": {"learning": {"next": "learning + 0.1 * correct"}}},
        {"observations": {"rt": {"predictor": "b0 + b1 * learning + 0.1 * lag(rt)"}}},
        {
            "states": {"learning": {"next": "learning + 0.1 * reward"}},
            "task": {"reward": {"probability": "0.2 + 0.7 * correct"}},
        },
    ],
)
def test_an_outcome_that_drives_later_trials_gets_no_left_out_score(change):
    model = cc.load_model("learning").update(change).fix(LEARNING)
    fit = cc.fit(model, cc.simulate(model, trials=30, seed=0))
    scores = cc.trial_scores(fit)
    assert scores["leave_one_out"].isna().all() and scores["one_ahead"].notna().all()
    assert "no leave-one-out score" in cc.compare([fit])["note"][0]


def test_only_trials_that_no_estimate_has_seen_get_a_left_out_score():
    first, second = learner(0, 40), learner(1, 40)
    fit = cc.fit(cc.load_model("learning").fix({n: LEARNING[n] for n in ("drift", "b1")}), first)
    assert cc.trial_scores(fit)["leave_one_out"].isna().all()
    total = cc.compare([fit]).iloc[0]
    assert np.isnan(total["leave_one_out"]) and "estimated from these trials" in total["note"]
    held = cc.fit(fit.model.fix(fit.estimates.to_dict()), second)
    assert cc.compare([held])["leave_one_out"][0] == pytest.approx(
        really_left_out(held).sum(), abs=0.05
    )


def test_an_outcome_may_explain_another_of_its_own_trial():
    change = {"observations": {"rt": {"predictor": "b0 + b1 * learning + 0.3 * correct"}}}
    model = cc.load_model("learning").update(change).fix(LEARNING)
    fit = cc.fit(model, cc.simulate(model, trials=20, seed=0))
    np.testing.assert_allclose(
        cc.trial_scores(fit)["leave_one_out"], really_left_out(fit), atol=0.05
    )


def test_scores_are_of_the_column_as_recorded_and_deviance_of_its_log():
    table = learner(0, 30)
    model = {"observations": {"rt": {"family": "lognormal", "predictor": -0.5, "variance": 0.04}}}
    fit = cc.fit(model, table)
    expected = stats.lognorm(0.2, scale=np.exp(-0.5)).logpdf(table["rt"])
    np.testing.assert_allclose(cc.trial_scores(fit), np.column_stack([expected, expected]))
    on_log = stats.norm(-0.5, 0.2).logpdf(np.log(table["rt"])).sum()
    assert cc.deviance(fit)["rt"] == pytest.approx(-2 * on_log)


def test_deviance_is_the_integral_over_the_smoothed_state():
    fit = at_the_truth(MIXES[-1], 25)
    states, grid = fit.states().iloc[:, :2], np.linspace(-7, 7, 141)
    assert (fit.censored == 1).any() and (fit.censored == -1).any()
    for j, family in enumerate(fit.model.observations):
        total = 0.0
        for (mean, sd), y, side in zip(
            states.values, fit.observed[:, j], fit.censored[:, j], strict=True
        ):
            if not np.isnan(y):
                eta = 0.1 + (2 if family == "bernoulli" else 1) * (mean + sd * grid)
                rest = (10, side, 0.1) if family == "gamma" else (0.1, side)
                logs = log_density(family, y, eta, *rest)
                total += integrate.trapezoid(logs * stats.norm.pdf(grid), grid)
                total += np.log(y) if family == "lognormal" and side == 0 else 0
        assert cc.deviance(fit)[family] == pytest.approx(-2 * total, abs=1e-4)


def test_the_macaque_has_the_toolboxs_deviance(shared):
    fit = as_the_toolbox("learning", macaque(shared / "data" / "compass"))
    assert cc.deviance(fit).to_dict() == pytest.approx({"rt": -7.9, "correct": 37.3}, abs=1)
