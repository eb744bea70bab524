from contextlib import nullcontext
from pathlib import Path

import pytest

from compass_core import CompassError
from compass_core.study.config.files import read_config


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("s: {data: a.csv, modles: []}", "studies.s: unknown key 'modles'. Did you mean 'models'"),
        ("s: {data: a.csv, models: [{model: a, strats: 2}]}", "Did you mean 'starts'"),
        ("s: {data: a.csv, models: [a/m.yaml, b/M.yaml]}", "'M' is used twice"),
        (
            "s: {data: a.csv, models: [{model: a, method: accelerated, update: mode}]}",
            "need method",
        ),
        ("s: {models: [learning]}", "need `data`"),
        ("s: {data: {published: gold}, keep: {group: NC}}", "`keep` applies only"),
        ("s: {data: {published: gold, path: a.csv}}", "only one of"),
        ("../s: {data: a.csv}", "names a folder"),
        ("s: {}, s: {}", "given twice"),
    ],
)
def test_a_wrong_config_is_explained(tmp_path, study, message):
    (tmp_path / "c.yaml").write_text(f"studies: {{{study}}}")
    with pytest.raises(CompassError, match=message):
        read_config([tmp_path / "c.yaml"])


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"models": ["lerning"]}, "Did you mean 'learning'"),
        ({"models": ["hybrid"]}, "t.csv, model 'hybrid'.*The table has: subject, trial, rt"),
        ({"models": ["learning"], "units": {"RT": "s"}}, "Did you mean 'rt'"),
    ],
)
def test_a_fault_of_the_whole_study_stops_it_before_fitting(fitted_study, cohort, study, message):
    cohort.to_csv("t.csv", index=False)
    with pytest.raises(CompassError, match=message):
        fitted_study(data="t.csv", **study)


def test_codes_in_yaml_reach_the_reader(fitted_study):
    Path("t.csv").write_text(
        "subject,a,b,c,correct\n007,1,yes,TRUE,1\n007,2,no,FALSE,0\n7,1,no,TRUE,1\n"
    )
    Path("c.yaml").write_text(
        """
        studies:
          s:
            data: t.csv
            keep: {subject: [007], b: [yes, no]}
            recode: {a: {1: 0, 2: 1}, b: {yes: 1, no: 0}, c: {true: 5, false: 6}}
        """
    )
    config = read_config(["c.yaml"]).studies["s"]
    table = fitted_study(**config.model_dump(exclude_unset=True)).trials()
    assert table[["subject", "a", "b", "c"]].to_numpy().tolist() == [
        ["007", 0, 1, 5],
        ["007", 1, 0, 6],
    ]


def test_the_projects_own_config_is_valid():
    config = read_config([Path(__file__).parents[2] / "config" / "config.yaml"])
    assert config.studies["learning"].data.simulate and config.studies["gold"].data.published


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("eeg_folder: data/eeg", None),
        ("publishd_data: here", "Did you mean 'published_data'"),
        ("models: [learning]", "belongs under `studies`"),
        ("other: {data: b.csv, models: [learning]}", "belongs under `studies`"),
    ],
)
def test_a_users_own_key_is_allowed_unless_it_seems_meant_for_us(tmp_path, key, message):
    (tmp_path / "c.yaml").write_text(f"studies: {{s: {{data: a.csv}}}}\n{key}")
    with pytest.raises(CompassError, match=message) if message else nullcontext():
        assert list(read_config([tmp_path / "c.yaml"]).studies) == ["s"]
