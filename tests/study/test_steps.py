"""The steps, called without Snakemake."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compass_core as cc
from compass_core.study.config.schema import Simulation
from compass_core.study.steps import fits
from compass_core.study.steps.reading import share_out
from compass_core.study.steps.simulated import simulate_study
from compass_core.study.storage.digests import model_digest

CHANCE = "constant_accuracy"
TRUTH = {"drift": 0.08, "rt_variance": 0.05, "b0": -0.3, "b1": -0.2, "c0": 0.3}


def written(study):
    return {str(path): path.stat().st_mtime_ns for path in study.folder.glob("fits/*/*.nc")}


def test_awkward_ids_get_files_of_their_own(fitted_study, cohort):
    names = ["007", "7", "NA", "../x", "Zoë b", "a", "=1+1"]
    rows = cohort.head(40)
    pd.concat(rows.assign(subject=name) for name in names).to_csv("t.csv", index=False)
    study = fitted_study(data="t.csv", models=[CHANCE])
    assert len({path.casefold() for path in written(study)}) == len(names)
    assert {record.load().table["subject"].iloc[0] for record in study.fits()} == set(names)
    listed = pd.read_csv(study.folder / "fits.csv", dtype=str, keep_default_na=False)
    assert set(listed["subject"]) == {*names[:-1], "'=1+1"}


def test_a_stray_word_fails_one_subject_and_refits_nobody(fitted_study, cohort):
    cohort.to_csv("t.csv", index=False)
    before = written(fitted_study(data="t.csv", models=["learning"]))
    cohort = cohort.astype({"rt": object})
    cohort.loc[85, "rt"] = "slow"
    cohort.to_csv("t.csv", index=False)
    study = fitted_study(data="t.csv", models=["learning"])
    assert written(study) == {path: time for path, time in before.items() if "s03" not in path}
    assert "t.csv, line 87, subject 's03', column 'rt'" in study.failures()[0].reason

    cohort[40:].to_csv("t.csv", index=False)
    assert "line 47" in fitted_study(data="t.csv", models=["learning"]).failures()[0].reason


def test_shards_and_other_models_refit_nothing(fitted_study, cohort):
    cohort.to_csv("t.csv", index=False)
    before = written(fitted_study(data="t.csv", models=[CHANCE]))
    study = fitted_study(data="t.csv", models=["learning", CHANCE], shards=3)
    assert before.items() < written(study).items()
    assert written(fitted_study(data="t.csv", models=[CHANCE])) == before
    changed = written(fitted_study(data="t.csv", models=[{"model": CHANCE, "starts": 2}]))
    assert changed.keys() == before.keys() and not changed.items() & before.items()


def test_a_bug_in_one_fit_is_that_subjects_failure(fitted_study, cohort, monkeypatch):
    def faulty(model, rows, **options):
        return 1 / 0 if rows["subject"].iloc[0] == "s02" else cc.fit(model, rows, **options)

    monkeypatch.setattr(fits, "fit", faulty)
    cohort.to_csv("t.csv", index=False)
    study = fitted_study(data="t.csv", models=[CHANCE])
    assert [record.subject for record in study.fits()] == ["s01", "s03", "s04"]
    assert "ZeroDivisionError" in study.failures()[0].reason


def test_a_table_without_subjects_is_one_subject(fitted_study, cohort):
    cohort.head(40).drop(columns="subject").to_csv("pilot.csv", index=False)
    study = fitted_study(data="pilot.csv", models=["learning"], units={"rt": "s"})
    assert study.subjects == ["pilot"]
    assert study.fits()[0].load().model.spec.observations["rt"].unit == "s"


def test_participants_join_the_columns_that_are_constant(fitted_study, cohort):
    cohort.assign(site=cohort["subject"].str[-1] + "x").to_csv("t.csv", index=False)
    Path("people.tsv").write_text("participant_id\tage\nsub-s02\t31\nsub-s09\t50\n")
    table = fitted_study(data="t.csv", participants="people.tsv").participants()
    assert list(table) == ["subject", "site", "age"]
    np.testing.assert_array_equal(table["age"], [np.nan, 31, np.nan, np.nan])


def test_a_cached_value_follows_its_fit_and_settings(fitted_study, cohort):
    cohort.to_csv("t.csv", index=False)
    study = fitted_study(data="t.csv", models=[CHANCE])
    record, calls = study.fits()[0], iter(range(9))
    cases = [(record, "a"), (record, "a"), (record, "b"), (record._replace(key="new"), "b")]
    assert [study.cached("x", *case, lambda: next(calls)) for case in cases] == [0, 0, 1, 2]


def test_a_model_digest_follows_what_the_model_extends(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: learning")
    (tmp_path / "own.yaml").write_text("extends: base.yaml")
    before = model_digest(str(tmp_path / "own.yaml"))
    (tmp_path / "base.yaml").write_text("extends: hybrid")
    assert model_digest(str(tmp_path / "own.yaml")) != before


def test_a_newcomer_changes_one_shard():
    subjects = [f"s{number}" for number in range(500)]
    before, after = (share_out(names, 3, None) for names in (subjects, [*subjects, "new"]))
    assert sorted(name for own in before.values() for name in own) == sorted(subjects)
    assert sum(before[shard] != after[shard] for shard in after) == 1
    assert len(before) == 8 and len(share_out(subjects[:20], 3, None)) == 1


def test_simulated_subjects_vary_as_asked():
    simulation = Simulation(
        model="learning",
        subjects=60,
        trials=8,
        parameters=TRUTH | {"drift": {"value": 0.1, "sd": 0.5}},
        groups={"low": {}, "high": {"drift": 1.0}},
        design={"cue": ["a", "b", "c", "d"]},
        shuffle=True,
    )
    table, truth = simulate_study(simulation)
    for group, value in (("low", 0.1), ("high", 1.0)):
        logs = np.log([x for who, name, x in truth if name == "drift" and who.startswith(group)])
        assert logs.mean() == pytest.approx(np.log(value), abs=0.2)
        assert logs.std() == pytest.approx(0.5, abs=0.15)
    blocks = table["cue"].to_numpy().reshape(-1, 4)
    assert all(sorted(block) == list("abcd") for block in blocks) and len(set(blocks[:, 0])) == 4
    fewer, _ = simulate_study(simulation.model_copy(update={"subjects": 1}))
    np.testing.assert_array_equal(fewer["rt"][8:], table.query("subject == 'high-01'")["rt"])
