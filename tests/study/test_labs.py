"""Three labs' files, fitted as they are by config alone."""

import pandas as pd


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
        data=str(shared / "data/labs/sub-{subject}_task-*_run-{visit}_events.tsv"),
        trial="TrialNum",
        rename={"response_time": "rt", "Correct": "correct"},
        missing={"rt": 0, "correct": ["-", -1]},
        drop={"TrialNum": None},
        models=["learning"],
    )
    [fit] = all_fitted(study, 1)
    assert fit.subject == "02"
    assert fit.load().table["rt"].iloc[:3].fillna(-1).tolist() == [-1, -1, 0.88]
