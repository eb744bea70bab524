"""Published data sets, read and fitted as they are by config alone."""

import pandas as pd
import pytest

import compass_core as cc
from compass_core.study.config.schema import StudyConfig
from compass_core.study.steps.checking import check_study


def all_fitted(study, subjects):
    assert study.failures() == []
    assert len(study.fits()) == subjects
    assert all(record.converged for record in study.fits())
    return study.fits()


def test_a_table_without_trial_numbers(fitted_study, shared):
    path = shared / "data/labs/cavanagh_theta_nn.csv"
    models = [{"model": "learning", "columns": {"correct": "response"}}]
    fits = all_fitted(fitted_study(data=str(path), subject="subj_idx", models=models), 14)
    assert [fit.trials for fit in fits] == pd.read_csv(path).groupby("subj_idx").size().tolist()


def test_a_table_with_timeouts(fitted_study, shared):
    study = fitted_study(
        data=str(shared / "data/labs/dercon_affect.csv"),
        trial="trial_no",
        rename={"choice": "correct"},
        scale={"rt": 0.001},
        models=["learning"],
    )
    assert sum(fit.load().table["rt"].isna().sum() for fit in all_fitted(study, 20)) == 23


def test_bids_events(fitted_study, shared):
    study = fitted_study(
        data=str(shared / "data/labs/sub-{subject}_task-*_run-{run}_events.tsv"),
        trial="TrialNum",
        rename={"response_time": "rt", "Correct": "correct"},
        missing={"rt": 0, "correct": ["-", -1]},
        drop={"TrialNum": None},
        models=["learning"],
    )
    [fit] = all_fitted(study, 1)
    assert fit.subject == "02"
    assert fit.load().table["rt"].iloc[:3].fillna(-1).tolist() == [-1, -1, 0.88]


def drifting(column, family="bernoulli", **more):
    state = {"next": "level", "noise": 0.1, "initial": 0}
    observation = {"family": family, "predictor": "level", **more}
    model = {"states": {"level": state}, "observations": {column: observation}}
    return {"name": "drifting", "model": model}


@pytest.mark.parametrize(
    ("file", "settings", "model", "subjects", "trials"),
    [
        (
            "zorowitz2023_3arm/trials.csv",
            {"rename": {"reward": "correct"}, "missing": {"rt": 0}},
            "learning",
            386,
            386 * 90,
        ),
        (
            "fontanesi2019_rlddm/trials.csv",
            {"rename": {"accuracy": "correct", "trial": "trial_in_block"}},
            "learning",
            27,
            6464,
        ),
        ("hgf_toolbox/trials.csv", {}, drifting("response"), 1, 320),
        (
            "bringmann2013_esm/ratings.csv",
            {"visit": "period"},
            drifting("cheerful", "normal", variance=1),
            129,
            15180,
        ),
        ("psytrack_rat/trials.csv", {}, drifting("choice"), 1, 20000),
    ],
)
def test_learning_data_are_read_whole(shared, file, settings, model, subjects, trials):
    path = shared / "data/learning" / file
    checked = check_study(StudyConfig(data=str(path), models=[model], **settings))
    assert checked["problems"].sum() == []
    assert (len(checked), checked["trials"].sum()) == (subjects, trials)


def test_a_study_asks_who_and_in_what_order(fitted_study, cohort):
    theirs = cohort.rename(columns={"subject": "mouse", "trial": "trial_no"})
    theirs[::-1].to_csv("t.csv", index=False)
    config = {"data": "t.csv", "models": ["learning"]}
    with pytest.raises(cc.DataError, match="`subject: mouse`"):
        fitted_study(**config)
    assert len(fitted_study(**config, subject="mouse").failures()) == 4
    fits = all_fitted(fitted_study(**config, subject="mouse", order_by="trial_no"), 4)
    expected = [fit.log_likelihood for fit in cc.fit_each("learning", cohort).values()]
    assert [fit.log_likelihood for fit in fits] == pytest.approx(expected)
