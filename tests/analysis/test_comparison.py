import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import compass_core as cc
from compass_core.analysis.comparison import compare_where_possible
from compass_core.analysis.scores import Scores, scores
from tests.analysis.cases import regression, regression_table

SLOPED, FLAT = regression(), regression(b={"value": 0})


@pytest.fixture(scope="module")
def cohort():
    return pd.concat([regression_table(slope=1, seed=i).assign(subject=f"s{i}") for i in range(4)])


@pytest.fixture
def fits(cohort):
    return {"flat": cc.fit_each(FLAT, cohort), "sloped": cc.fit_each(SLOPED, cohort)}


def rows(table, level):
    return table[table["level"] == level].set_index(
        "model" if level == "total" else ["model", "subject"]
    )


def test_criteria_and_standard_errors_match_least_squares(cohort, fits):
    table = cc.compare(fits)
    subjects, total, gains = rows(table, "subject"), rows(table, "total").loc["flat"], []
    for subject, own in cohort.groupby("subject"):
        sloped, flat = (sm.OLS(own["y"], x).fit() for x in (sm.add_constant(own["u"]), np.ones(30)))
        row = subjects.loc["sloped", subject]
        # statsmodels does not count the variance.
        assert (row["aic"], row["bic"]) == pytest.approx((sloped.aic + 2, sloped.bic + np.log(30)))
        terms = [-0.5 * (r.resid**2 / (r.ssr / 30) + np.log(r.ssr)) for r in (flat, sloped)]
        se = np.sqrt(30) * (terms[0] - terms[1]).std()
        assert subjects.loc["flat", subject]["log_likelihood_se"] == pytest.approx(se, rel=1e-3)
        gains.append(flat.llf - sloped.llf)
    assert total["reference"] == "sloped"
    assert total["log_likelihood_difference"] == pytest.approx(sum(gains))
    assert total["aic_difference"] == pytest.approx(-2 * sum(gains) - 8)
    assert total["aic_se"] == pytest.approx(2 * 2 * np.std(gains, ddof=1))


def test_a_subject_without_a_sound_fit_leaves_every_total_and_is_named(cohort, fits):
    fits["flat"]["s1"] = "it broke"
    fits["sloped"]["s2"] = cc.scores(fits["sloped"]["s2"])._replace(
        converged=False, flags=["stuck"]
    )
    fits["sloped"]["s3"] = cc.scores(fits["sloped"]["s3"])._replace(flags=["on a bound: v"])
    table = cc.compare(fits | {"hopeless": {"s0": "no"}})
    total, subjects = rows(table, "total"), rows(table, "subject")
    expected = fits["flat"]["s0"].log_likelihood + fits["flat"]["s3"].log_likelihood
    assert total.loc["flat", "log_likelihood"] == pytest.approx(expected)
    assert total.loc["sloped", "n_subjects"] == 2 and np.isnan(total.loc["hopeless", "aic"])
    assert "s1, s2" in total.loc["flat", "note"]
    assert "1 flagged but summed: s3" in total.loc["sloped", "note"]
    assert list(subjects.loc["sloped", "in_total"]) == [True, False, False, True]
    assert subjects.loc["flat", "s1"]["note"] == "no fit: it broke"


def test_group_fits_enter_beside_separate_ones(cohort, fits):
    joint = cc.fit(SLOPED, cohort)
    pooled = scores(joint)._replace(log_likelihood=-170.0, n_parameters=6)
    stored = Scores.from_json(json.loads(json.dumps(pooled, default=np.ndarray.tolist)))
    table = cc.compare(fits | {"joint": joint, "pooled": stored})
    total, subjects = rows(table, "total"), rows(table, "subject").loc["joint"]
    assert total.loc["joint", "bic"] == pytest.approx(3 * np.log(120) - 2 * joint.log_likelihood)
    assert total.loc["pooled", "aic"] == 352
    assert subjects["aic"].isna().all()
    assert subjects["one_ahead"].sum() == pytest.approx(joint.log_likelihood)


def observing(**changes):
    return SLOPED.update({"observations": {"y": changes}})


CENSORED = observing(censor={"above": 2})
TABLE = regression_table()


@pytest.mark.parametrize(
    ("model", "table", "options", "reason"),
    [
        (cc.load_model(SLOPED, {"y": "z"}), TABLE.assign(z=TABLE["y"]), {}, "different columns"),
        (SLOPED, TABLE[1:], {}, "different trials"),
        (observing(when="u > 0"), TABLE, {}, "different trials"),
        (CENSORED, TABLE, {"censoring": "missing"}, "different trials"),
        (CENSORED, TABLE, {}, "censor different trials"),
        (SLOPED, TABLE.assign(y=TABLE["y"] * 1000), {}, "values differ"),
        (SLOPED, TABLE.assign(subject="other"), {}, "different subjects"),
        (SLOPED, TABLE, {"update": "one_step"}, "'one_step' rule"),
        (CENSORED, TABLE, {"censoring": "impute", "iterations": 3}, "imputation"),
    ],
)
def test_unlike_fits_are_refused_with_the_reason(model, table, options, reason):
    fits = {"a": cc.fit(SLOPED, TABLE), "odd": cc.fit(model, table, **options)}
    with pytest.raises(cc.CompassError, match=reason):
        cc.compare(fits)
    lenient = compare_where_possible(fits | {"b": cc.fit(FLAT, TABLE)})
    assert reason in lenient.query("level == 'refused' and model == 'odd'")["note"].item()
    total = rows(lenient, "total")
    assert total.loc["a", "reference"] == total.loc["b", "reference"] != "odd"


def test_a_probability_is_not_compared_with_a_density():
    table = TABLE.assign(y=(TABLE["y"] > 1).astype(float))
    choice = {"observations": {"y": {"family": "bernoulli", "predictor": 0}}}
    with pytest.raises(cc.CompassError, match="density"):
        cc.compare({"a": cc.fit(SLOPED, table), "b": cc.fit(choice, table)})


def test_families_of_one_column_can_be_compared():
    table = TABLE.assign(y=np.exp(TABLE["y"]))
    fits = {"normal": cc.fit(SLOPED, table), "log": cc.fit(observing(family="lognormal"), table)}
    assert set(cc.compare(fits)["reference"]) == {"log"}


def test_subjects_are_compared_among_their_own_fits_when_a_group_fit_wins():
    table = cc.simulate("constant_accuracy", parameters={"c0": 0.5}, subjects=8, trials=40, seed=0)
    own = cc.fit_each("constant_accuracy", table)
    fixed = cc.fit_each(cc.load_model("constant_accuracy").fix(c0=0), table)
    rows = cc.compare({"own": own, "fixed": fixed, "one": cc.fit("constant_accuracy", table)})
    assert set(rows.query("level == 'total'")["reference"]) == {"one"}
    rows = rows.query("level == 'subject' and model != 'one'").set_index(["model", "subject"])
    np.testing.assert_allclose(
        rows.loc["own", "aic_difference"], rows.loc["own", "aic"] - rows.loc["fixed", "aic"]
    )
