import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import compass_core as cc
from benchmarks.groups_calibration import MEDIANS, MODEL, SD
from compass_core.analysis.groups.statistics import estimates_of

KNOWN_NOISE = {
    "parameters": {"mean": {}},
    "observations": {"y": {"family": "normal", "predictor": "mean", "variance": 1}},
}


def normal_cohort(seed, lengths, sd=0.7):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"subject": [f"p{i:02}" for i in range(len(lengths))]})
    people["group"] = np.resize(["a", "b", "c"], len(people))
    people["age"] = rng.uniform(20, 70, len(people))
    people["truth"] = rng.normal(0.5 * (people["group"] == "b") + 0.02 * people["age"], sd)
    rows = people.loc[people.index.repeat(lengths)].reset_index(drop=True)
    return rows.assign(y=rng.normal(rows["truth"]))


@pytest.fixture(scope="module")
def binary():
    table, truth = cc.simulate_cohort(
        MODEL, {"a": MEDIANS, "b": MEDIANS}, SD, subjects=20, trials=160, seed=5
    )
    return table, truth, cc.fit_pooled(MODEL, table)


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_model_is_the_mixed_model(seed):
    import statsmodels.formula.api as smf

    rows = normal_cohort(seed, np.random.default_rng(seed).integers(5, 40, 30))
    model = cc.load_model(KNOWN_NOISE).update(
        {"parameters": {"noise": {"min": 0}}, "observations": {"y": {"variance": "noise"}}}
    )
    fit = cc.fit_pooled(model, rows, predictors=["group", "age"], common=["noise"])
    peer = smf.mixedlm("y ~ group + age", rows, groups="subject").fit()
    effects = fit.effects.set_index("term").loc[["group[b − a]", "group[c − a]", "age"]]
    assert np.abs((effects["estimate"].values - peer.fe_params[1:]) / peer.bse_fe[1:]).max() < 0.02
    np.testing.assert_allclose(effects["std_error"], peer.bse_fe[1:], rtol=0.02)
    assert fit.population.sd[0] ** 2 == pytest.approx(peer.cov_re.iloc[0, 0], rel=0.02)
    assert fit.estimates["noise"] == pytest.approx(peer.scale, rel=0.01)
    shrunken = peer.fittedvalues.groupby(rows["subject"]).first()
    np.testing.assert_allclose(fit.estimates[:30], shrunken, atol=0.01)
    assert fit.n_free == 6


def test_equal_subjects_give_the_analysis_of_variance():
    rows = normal_cohort(0, [10] * 24)
    fit = cc.fit_pooled(KNOWN_NOISE, rows)
    means = rows.groupby(["group", "subject"])["y"].mean()
    anova = stats.f_oneway(means["a"], means["b"], means["c"])
    assert fit.population.tests()["p"][0] == pytest.approx(anova.pvalue, rel=0.02)
    np.testing.assert_allclose(
        fit.population.medians("group")["estimate"], means.groupby("group").mean(), atol=1e-3
    )
    # Exact for this model: the marginal likelihood, and a prediction's variance.
    variance, centres = fit.population.sd[0] ** 2, means.groupby("group").mean()
    exact = sum(
        stats.multivariate_normal.logpdf(own - centres[group], None, np.eye(10) + variance)
        for (group, _), own in rows.groupby(["group", "subject"])["y"]
    )
    assert fit.log_likelihood == pytest.approx(exact, abs=1e-3)
    kept = variance / (variance + 0.1)
    expected = kept * 0.1 + (1 - kept) ** 2 * (variance + 0.1) / 8
    np.testing.assert_allclose(fit.std_errors**2, expected, rtol=1e-3)


def test_a_variance_reaches_zero_quickly():
    rows = normal_cohort(0, [10] * 12)
    rows["y"] -= 0.9 * rows.groupby("subject")["y"].transform("mean")
    fit = cc.fit_pooled(KNOWN_NOISE, rows, predictors=[])
    assert fit.converged and len(fit.trace) < 15
    assert fit.population.spread()["status"].tolist() == ["no spread found"]
    np.testing.assert_allclose(fit.estimates, rows["y"].mean(), atol=1e-3)


def test_pooling_lowers_the_error(binary):
    table, truth, fit = binary

    def error(rows):
        return (
            (rows.pivot(index="subject", columns="parameter", values="estimate") - truth)
            .abs()
            .median()
        )

    assert (error(fit.by_subject()) < error(estimates_of(cc.fit_each(MODEL, table)))).all()
    drift = fit.population.medians().set_index("parameter").loc["drift"]
    assert drift["lower"] < MEDIANS["drift"] < drift["upper"] < 4 * drift["lower"]


def test_the_likelihood_is_near_that_by_sampling(binary):
    table, total = binary[0], 0.0
    fit = cc.fit_pooled(MODEL, table, predictors=[])
    draws = stats.norm.ppf(stats.qmc.Sobol(3, seed=0).random(256))
    thetas = fit.population.links.invert(fit.population.coefficients + draws * fit.population.sd)[0]
    for alone in cc.fit_each(cc.load_model(MODEL).fix(MEDIANS), table).values():
        total += special.logsumexp(
            [alone.design.engine.score(t, 0.1)[0] for t in thetas], b=1 / 256
        )
    assert fit.log_likelihood == pytest.approx(total, abs=2)


def test_order_storage_and_comparison(binary, tmp_path):
    table, _, fit = binary
    again = cc.fit_pooled(MODEL, table.sort_values(["trial", "subject"], ascending=[True, False]))
    pd.testing.assert_frame_equal(again.effects, fit.effects)
    fit.save(tmp_path / "pooled.nc")
    loaded = cc.load_fit(tmp_path / "pooled.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.by_subject(), fit.by_subject())
    alone = cc.fit(
        cc.load_model(MODEL).fix({n: fit.estimates[f"{n}[s07]"] for n in SD}),
        table.query("subject == 's07'"),
    )
    np.testing.assert_allclose(
        loaded.states()[table["subject"] == "s07"], alone.states(), atol=1e-6
    )
    totals = cc.compare({"pooled": loaded, "one": cc.fit(MODEL, table)}).query("level == 'total'")
    assert totals["n_parameters"].tolist() == [9, 3]
    assert totals["log_likelihood"].iloc[0] == fit.log_likelihood


def test_subjects_without_a_level_data_or_covariate():
    rows = normal_cohort(1, [20] * 15)
    rows["side"] = np.where((rows.index % 2 == 0) & (rows["subject"] != "p00"), "left", "right")
    rows.loc[rows["subject"] == "p01", "y"] = np.nan
    rows.loc[rows["subject"] == "p02", ["age", "y"]] += [np.nan, 50]
    model = cc.load_model(KNOWN_NOISE).update({"parameters": {"mean": {"by": "side"}}})
    fit = cc.fit_pooled(model, rows, predictors=["age"])
    assert "mean[p00, left]" not in fit.estimates and "mean[p00, right]" in fit.estimates
    assert fit.status["mean[p01, left]"] == "population only"
    assert any("blank predictor: p02" in flag for flag in fit.flags)
    without = cc.fit_pooled(model, rows.query("subject not in ['p01', 'p02']"), predictors=["age"])
    np.testing.assert_allclose(fit.effects["p"], without.effects["p"], rtol=0.05)


def test_what_the_data_cannot_tell_gets_no_test():
    model = {
        "parameters": {"mean": {}, "other": {}},
        "observations": {"y": {"family": "normal", "predictor": "mean + other", "variance": 1}},
    }
    fit = cc.fit_pooled(model, normal_cohort(0, [10] * 12))
    assert set(fit.effects["status"]) == {"not identified"} and fit.effects["p"].isna().all()
    stopped = cc.fit_pooled(KNOWN_NOISE, normal_cohort(0, [10] * 12), iterations=1)
    assert not stopped.converged and stopped.effects["p"].isna().all()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"predictors": ["aeg"]}, "Did you mean 'age'"),
        ({}, {"predictors": ["y"]}, "changes within subject"),
        ({}, {"predictors": ["age"], "factors": ["age"]}, "too few"),
        ({}, {"common": ["mean"]}, "not common"),
        ({"by": "group"}, {}, "among the predictors"),
    ],
)
def test_mistakes_are_named(changes, options, message):
    model = cc.load_model(KNOWN_NOISE).update({"parameters": {"mean": changes}})
    with pytest.raises(cc.CompassError, match=message):
        cc.fit_pooled(model, normal_cohort(0, [4] * 9), **options)
