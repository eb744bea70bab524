import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compass_core as cc
from benchmarks.groups_calibration import DESIGNS, LINEAR, Case, measure
from compass_core.inference.groups.sandwich import Sandwich
from compass_core.model.model import with_copies
from tests.groups.test_pooling import KNOWN_NOISE, unequal_cohort

BY_GROUP = with_copies(cc.load_model(KNOWN_NOISE), "group", ["mean"])


@pytest.mark.parametrize("prior", [None, {"mean": 0, "sd": 30}])
def test_groups_of_subjects_get_welchs_test(prior):
    rows, means = unequal_cohort([14, 7], [1, 2])
    model = BY_GROUP.update({"parameters": {"mean": {"prior": prior}}})
    test = cc.difference_tests(cc.fit(model, rows)).iloc[0]
    welch = stats.ttest_ind(means["a"], means["b"], equal_var=False)
    expected = welch.statistic**2, welch.df, welch.pvalue
    assert tuple(test[["wald", "df2", "p_wald"]]) == pytest.approx(expected, rel=1e-3)
    if not prior:
        assert test["p_likelihood_ratio"] == pytest.approx(welch.pvalue, rel=1e-3)
        unscaled = (means["a"].mean() - means["b"].mean()) ** 2 / (1 / 140 + 1 / 70)
        assert test["likelihood_ratio"] * test["design_effect"] == pytest.approx(unscaled, rel=1e-4)


def test_a_condition_within_subjects_gets_the_paired_test():
    rows, _ = unequal_cohort([12], [2])
    rows["side"] = rows.index % 2
    rows["y"] += rows["side"] * np.random.default_rng(1).normal(0.3, 1, 12).repeat(10)
    model = cc.load_model(KNOWN_NOISE).update(
        {
            "parameters": {"mean": {"by": "side"}, "noise": {"by": "subject", "value": 1}},
            "observations": {"y": {"variance": "noise"}},
        }
    )
    test = cc.difference_tests(cc.fit(model, rows), "side").iloc[0]
    means = rows.pivot_table("y", "subject", "side")
    paired = stats.ttest_rel(means[0], means[1])
    assert (test["df2"], test["p_wald"]) == pytest.approx((11, paired.pvalue), rel=1e-3)


def test_subjects_own_parameters_are_profiled_out():
    rows, _ = unequal_cohort([10, 6], [3, 3])
    rows["x"] = rows.index % 10
    rows["y"] += rows["x"] * np.random.default_rng(1).normal(0, 0.3, 16).repeat(10)
    model = cc.load_model(KNOWN_NOISE).update(
        {
            "parameters": {"mean": {"by": "subject"}, "slope": {"by": "group"}},
            "observations": {"y": {"predictor": "mean + slope * x"}},
        }
    )
    slopes = np.polyfit(range(10), rows["y"].to_numpy().reshape(16, 10).T, 1)[0]
    welch = stats.ttest_ind(slopes[:10], slopes[10:], equal_var=False)
    test = cc.difference_tests(cc.fit(model, rows)).iloc[0]
    assert tuple(test[["p_wald", "p_likelihood_ratio"]]) == pytest.approx([welch.pvalue] * 2, 1e-3)


def test_a_copy_on_its_bound_keeps_the_likelihood_ratio():
    rows, means = unequal_cohort([14, 7], [1, 1])
    least = means["a"].mean() + 0.1
    fit = cc.fit(BY_GROUP.update({"parameters": {"mean": {"min": least}}}), rows)
    test = cc.difference_tests(fit).iloc[0]
    by_subjects = means.groupby("group").sem().pow(2).sum()
    assert test["design_effect"] == pytest.approx(by_subjects / (1 / 140 + 1 / 70), rel=1e-3)
    assert np.isnan(test["wald"]) and test["p_likelihood_ratio"] > 0 and "on bound" in test["note"]


def test_one_subjects_trials_have_the_closed_form():
    rows = pd.DataFrame({"group": np.repeat([1, 2, 3], 40)})
    rows["y"] = np.random.default_rng(1).normal(0.2 * rows["group"])
    model = BY_GROUP.update(
        {"parameters": {"noise": {"min": 0}}, "observations": {"y": {"variance": "noise"}}}
    )
    test = cc.difference_tests(cc.fit(model, rows)).iloc[0]
    within = ((rows["y"] - rows.groupby("group")["y"].transform("mean")) ** 2).mean()
    ratio = rows["y"].var(ddof=0) / within
    assert test["likelihood_ratio"] == pytest.approx(120 * np.log(ratio), abs=1e-5)
    assert test["wald"] == pytest.approx(120 * (ratio - 1), rel=1e-3)
    assert test["p_likelihood_ratio"] == pytest.approx(stats.chi2.sf(120 * np.log(ratio), 2), 1e-4)


@pytest.mark.parametrize(
    ("sizes", "options", "reason"), [([8, 1], {}, "too few"), ([4, 4], {"gap": 3}, "ties")]
)
def test_without_independent_subjects_to_go_by_there_is_no_test(sizes, options, reason):
    tests = cc.difference_tests(cc.fit(BY_GROUP, unequal_cohort(sizes, [1, 1])[0], **options))
    assert tests.filter(regex="^p_").isna().all(axis=None) and reason in tests["note"][0]


def test_the_calibration_finds_a_true_difference_and_no_false_one():
    apart, alike = (
        measure("by_group", Case(cc.load_model(LINEAR), 20, DESIGNS[name]), 15).loc[
            "p Wald", "bias"
        ]
        for name in ("apart", "unequal")
    )
    assert apart > 0.7 and alike < 0.25


def test_a_convex_likelihood_does_not_make_another_subject_look_alone():
    information = np.array([1.5, 0.5, 0.5, 0.5, 0.5, -2.5]).reshape(6, 1, 1)
    scores = np.array([[1.0], [-1], [1], [-1], [1], [-1]])
    test = Sandwich.of(scores, information, np.eye(1)).test(np.eye(1))
    assert 1 < test.df < 5 and 6 < test.covariance.item() < 12
