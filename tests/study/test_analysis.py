import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from compass_core.study.config.schema import StudyConfig
from compass_core.study.report import analysis as analysis_report
from compass_core.study.report import recovery as recovery_report
from compass_core.study.sections import Alert, Plot, Table
from compass_core.study.steps import analysis, recovery
from compass_core.study.study import Record

MODELS = ["learning", "learning_unlinked"]


@pytest.fixture
def assessed(fitted_study):
    def run(table, **config):
        table.to_csv("trials.csv", index=False)
        study = fitted_study(data="trials.csv", **config)
        for shard in study.shards:
            analysis.assess_shard(study, shard)
        analysis.tabulate(study)
        return study

    return run


def read(study, name):
    return pd.read_csv(study.folder / name, dtype={"subject": str})


def parts(section, kind):
    return [part[0] for part in section if isinstance(part, kind)]


def test_a_refusal_and_a_failed_subject_cost_no_other_result(assessed, cohort):
    table = cohort.assign(onset=np.arange(len(cohort)) * 2.5).sort_values("trial", kind="stable")
    table.loc[table.index[5], "rt"] = -1  # s02
    old = {"model": "learning", "name": "old", "update": "one_step", "iterations": 2}
    study = assessed(table, models=[*MODELS, old], shards=2)

    good = table[table["subject"] != "s02"]
    fits = {name: cc.fit_each(name, good) for name in MODELS}
    expected = cc.compare(fits).query("level == 'total'")
    comparison = read(study, "comparison.csv")
    totals = comparison.query("level == 'total'")
    for column in ("aic", "one_ahead", "one_ahead_se"):
        np.testing.assert_allclose(totals[column], expected[column], atol=1e-3)
    assert totals["note"].str.contains("left out.*s02").all()
    assert "'one_step' rule" in parts(analysis_report.section(study), Alert)[0]
    assert set(read(study, "analysis/deviance.csv")["model"]) == {*MODELS, "old"}
    section = list(analysis_report.section(study))
    shown = next(part for part in section if isinstance(part, Table)).table
    assert "aic" in shown and "leave_one_out" not in shown
    figure = next(part for part in section if isinstance(part, Plot)).figure
    assert [a.get_title("left") for a in figure.axes if "better" in a.get_xlabel()] == [
        "AIC",
        "BIC",
    ]

    regressors = read(study, "regressors.csv")
    assert list(regressors["onset"]) == list(table["onset"])
    states = dict(list(regressors.groupby("subject")["learning:learning_filtered"]))
    expected = fits["learning"]["s03"].states("filtered")["learning"]
    np.testing.assert_allclose(states["s03"], expected, atol=1e-3)
    assert states["s02"].isna().all()
    assert set(regressors.query("subject == 's02'")["learning:fit"]) == {"failed"}


def test_a_new_subject_is_the_only_one_assessed(assessed, cohort, monkeypatch):
    config = {"models": ["learning_unlinked"], "analysis": {"predictive_draws": 2}}
    assessed(cohort[cohort["subject"] != "s01"], **config)
    loaded, load = [], Record.load
    monkeypatch.setattr(Record, "load", lambda r: loaded.append(r.subject) or load(r))
    study = assessed(cohort, **config)
    assert set(loaded) == {"s01"}
    assert read(study, "analysis/predictive_checks.csv")["subject"].nunique() == 4


def test_every_extra_has_its_table_and_figure(assessed, cohort):
    extras = {
        "drift_test": True,
        "tests": [{"model": "learning", "against": "learning_unlinked"}],
        "bootstrap_draws": 19,
        "predictive_draws": 5,
        "profiles": True,
        "path_draws": 3,
        "contrasts": [{"first": 1, "second": 40}, {"first": 1, "second": 99}],
        "learning_curve": {"chance": 0.25},
        "signals": {"learning": {"late": "learning + onset"}},
    }
    table = cohort[cohort["subject"] == "s01"].assign(subject="007", onset=100)
    study = assessed(table, models=MODELS, analysis=extras, recovery={"runs": 2})
    recovery.recover_shard(study, *study.shards)
    recovery.tabulate(study)
    section = [*analysis_report.section(study), *recovery_report.section(study)]
    assert set(parts(section, Plot)) >= {
        *("comparison", "deviance", "tests", "residuals", "predictive_checks", "contrasts"),
        *("regressors", "confusion"),
        *(f"{name}_learning" for name in ("profiles", "paths", "learning_curves", "recovery")),
    }
    assert set(read(study, "analysis/problems.csv")["analysis"]) == {"contrast 2"}
    assert "no row for trial 99" in parts(section, Alert)[0]
    assert read(study, "analysis/tests.csv")["subject"].tolist() == ["007"] * 3
    regressors = read(study, "regressors.csv")
    np.testing.assert_allclose(
        regressors["learning:late"] - regressors["learning:learning_predicted"], 100
    )
    truth = read(study, "recovery/estimates.csv").query("run == 2")["truth"]
    np.testing.assert_allclose(truth, study.estimates()["estimate"])


def test_a_study_in_which_every_fit_failed_still_has_its_tables(assessed, cohort):
    study = assessed(cohort.assign(rt=-1), models=MODELS, recovery={"runs": 1})
    recovery.recover_shard(study, *study.shards)
    recovery.tabulate(study)
    assert not read(study, "comparison.csv")["in_total"].any()
    assert not parts(analysis_report.section(study), Plot)
    assert "its fit failed" in parts(recovery_report.section(study), Alert)[0]


def test_a_test_of_an_unknown_model_is_an_error():
    tests = [{"model": "lerning", "against": {"b1": 0}}]
    with pytest.raises(ValueError, match="Did you mean 'learning'"):
        StudyConfig(data="trials.csv", models=MODELS, analysis={"tests": tests})
