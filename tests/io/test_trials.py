from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from compass_core.errors import CellError, DataError
from compass_core.io.trials import (
    TableOptions,
    locate,
    read_participants,
    read_subjects,
    read_trials,
    split_subjects,
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="t.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_settings_work_together():
    table = read_trials(
        write(
            "ID,Session,n,trial,Phase,RT,answer\n01,1,1,9,practice,900,error\n"
            "01,1,2,9,test,523,correct\n01,1,3,9,test,0,-1\n01,1,4,9,test,700.0,error\n"
        ),
        subject="id",
        visit="Session",
        trial="n",
        rename={"RT": "rt", "answer": "correct"},
        keep={"phase": "test"},
        missing={"RT": 0, "correct": [-1]},
        recode={"correct": {"correct": 1, "error": 0}},
        scale={"rt": 0.001},
    )
    assert set(table["subject"]) == {"01"} and set(table["visit"]) == {"1"}
    assert table["trial"].tolist() == [2, 3, 4]
    assert cells(table["rt"]) == [0.523, None, 0.7]
    assert cells(table["correct"]) == [1, None, 0]


def test_missing_codes_match_by_value_and_spare_ids_and_trials():
    table = read_trials(write("subject,trial,rt\n0,0,0.00\n0,1,-\n0,2,3\n"), missing=[0, "-"])
    assert table.iloc[0, :2].tolist() == ["0", 0]
    assert cells(table["rt"]) == [None, None, 3]


def test_recoding_swaps_and_understands_yaml_booleans():
    table = read_trials(
        write("a,b,c\n1,yes,01\n2,No,1\n"),
        recode={"a": {1: 2, 2: 1}, "b": {True: 1, False: 0}},
        text=["c"],
    )
    assert table.to_dict("list") == {"a": [2, 1], "b": [1, 0], "c": ["01", "1"]}


@pytest.mark.parametrize(
    ("options", "trials"),
    [
        ({"keep": {"trial": {"min": 2, "max": 3}}}, [2, 3]),
        ({"keep": {"cue": ["a", None], "trial": {"min": 2}}}, [3, 4]),
        ({"drop": {"cue": None, "trial": 1}}, [2, 4]),
    ],
)
def test_row_filters(options, trials):
    table = read_trials(write("trial,cue\n1,a\n2,b\n3,\n4,a\n"), **options)
    assert table["trial"].tolist() == trials


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"renme": {}}, "Did you mean 'rename'"),
        ({"scale": {"rt": "ms"}}, "scale.rt: .*valid number"),
        ({"scale": {"rts": 2}}, "no column 'rts'.*Columns found: phase, rt"),
        ({"subject": "who"}, "no column 'who', which `subject` names"),
        ({"drop": {"phase": "practise"}}, "Did you mean 'practice'"),
        ({"keep": {"rt": 5}}, "leave no rows"),
        ({"rename": {"rt": "x", "phase": "x"}}, "the same name"),
    ],
)
def test_wrong_settings_are_explained(options, message):
    with pytest.raises(DataError, match=message):
        read_trials(write("phase,rt\npractice,1\ntest,2\n"), **options)


def test_letter_case_is_matched_only_where_unambiguous():
    path = write("Trial,feedback,Feedback,Reaction Time\n1,2,3,4\n")
    table = read_trials(path, wanted=["feedback", "Feedback", "reaction time", "Trial"])
    expected = {"Trial": 1, "trial": 1, "feedback": 2, "Feedback": 3, "reaction time": 4}
    assert table.iloc[0].to_dict() == expected
    with pytest.raises(DataError, match="could be any of"):
        read_trials(path, wanted=["FEEDBACK"])


def test_a_pattern_orders_visits_naturally():
    for name in "007/day10.csv", "007/day2.CSV", "7/day1.csv", "7/.hidden.csv", "7/~$day1.csv":
        write("rt\n2\n1\n", f"my [data]/{name}")
    table = read_trials("my [data]/{subject}/{visit}.csv")
    assert list(zip(table["subject"], table["visit"], strict=True))[::2] == [
        ("007", "day2"),
        ("007", "day10"),
        ("7", "day1"),
    ]
    assert table["rt"].tolist() == [2, 1] * 3


def test_doubtful_patterns_are_refused():
    write("rt\n1\n", "a_pre.csv")
    write("rt\n2\n", "a_post.csv")
    with pytest.raises(DataError, match="visit_order"):
        read_trials("{subject}_{visit}.csv")
    assert read_trials("{subject}_{visit}.csv", visit_order=["pre", "post"]).rt.tolist() == [1, 2]
    with pytest.raises(DataError, match="same subject and visit"):
        read_trials("{subject}_*.csv")
    write("rt\n2\n", "p_1_post.csv")
    with pytest.raises(DataError, match="fits the pattern as"):
        read_trials("{subject}_{visit}.csv")
    with pytest.raises(DataError, match="No file matches"):
        read_trials("{subject}.tsv")


def test_a_bad_file_costs_only_its_subject():
    write("rt,x\n1,1\n", "good/1.csv")
    write("RT,x,extra\n2,1,1\n", "good/2.csv")
    write("rt,x\n3,1\n", "half/1.csv")
    write("", "half/2.csv")
    write("latency,x\n4,1\n", "renamed/1.csv")
    write("subject,rt\na,1\nb,2\n", "two/1.csv")
    table, failures = read_subjects("{subject}/{visit}.csv", TableOptions(), ["rt"])
    assert table["rt"].tolist() == [1, 2]
    assert failures.keys() == {"half", "renamed", "two"}
    assert "2.csv is empty" in failures["half"]
    assert "Columns found: latency, x" in failures["renamed"]
    assert "more than one subject" in failures["two"]
    with pytest.raises(DataError, match="is empty"):
        read_trials("{subject}/{visit}.csv", wanted=["rt"])
    table, failures = read_subjects("{subject}/2.csv", TableOptions(trial="n"))
    assert table.empty and failures.keys() == {"good", "half"}


def test_a_filter_drops_a_subject_silently_only_when_it_selects_subjects():
    path = write("subject,group,block\na,x,0\na,x,1\nb,x,0\nc,y,0\nc,y,1\n")
    table, failures = read_subjects(path, TableOptions(keep={"group": "x", "block": 1}))
    assert table["subject"].tolist() == ["a"]
    assert list(failures) == ["b"]


def test_a_dropped_subject_may_have_a_broken_file():
    for name, text in {"007": "rt\n1\n", "008": "rt\n2\n", "009": ""}.items():
        write(text, f"{name}.csv")
    assert read_trials("{subject}.csv", drop={"subject": ["007", "009"]}).rt.tolist() == [2]
    with pytest.raises(DataError, match="quotation marks"):
        read_trials("{subject}.csv", drop={"subject": 7})  # how YAML reads an unquoted 007


def test_a_range_does_not_quietly_drop_what_is_not_a_number():
    path = write("subject;rt\na;0.1\na;0.5\nb;0.5\nb;1,250\n")
    table, failures = read_subjects(path, TableOptions(keep={"rt": {"min": 0.2}}))
    assert table.to_dict("list") == {"subject": ["a"], "rt": [0.5]}
    assert "line 5" in failures["b"]


def test_rows_of_unknown_subjects_are_refused():
    with pytest.raises(DataError, match=r"line 3.*subject is blank"):
        read_subjects(write("subject,rt\na,1\n,2\n"))
    with pytest.raises(DataError, match="Set `subject: subj_idx`"):
        read_subjects(write("subj_idx,rt\n0,1\n0,2\n1,2\n"))


@pytest.mark.parametrize("seed", range(12))
def test_a_subject_reads_the_same_alone_as_among_others(seed):
    rng = np.random.default_rng(seed)
    pool = ["1", "0,5", "1,250", "2.5", "", "n/a", "-1", "TRUE", "oops", "007", "1e3", "None"]
    rows = {
        name: "".join(f"{name};{k};{';'.join(rng.choice(pool, 3))}\n" for k in range(2))
        for name in "abcd"
    }
    options = TableOptions(missing=[-1], scale={"y": 0.001}, recode={"z": {"oops": 3}})
    header = "subject;trial;x;y;z\n"
    together, failures = read_subjects(write(header + "".join(rows.values())), options)
    assert not failures
    for name, among_others in split_subjects(together):
        alone, _ = read_subjects(write(header + rows[name]), options)
        pd.testing.assert_frame_equal(
            among_others.reset_index(drop=True), alone.reset_index(drop=True), check_exact=True
        )


def test_a_bad_cell_is_located_and_leaves_other_cells_usable():
    path = write("Title\nsubject;rt\na;0,5\nb;0,25\n\na;-1\nb;oops\nc;1,250\n")
    table = read_trials(path, missing=[-1])
    assert cells(table["rt"]) == ["0.5", "0.25", None, "oops", "1,250"]
    rows = table[table["subject"] == "b"]
    error = CellError("not a number.", 1, "rt")
    assert locate(error, rows) == "t.csv, line 7, subject 'b', column 'rt': not a number."
    assert locate(error, rows.reset_index(drop=True)).startswith("row 2, subject 'b'")
    assert "`decimal`" in locate(CellError("not a number.", 4, "rt"), table)


def test_psychopy_rows_outside_the_task_are_never_taken_for_trials():
    path = write(
        "participant,practice.thisN,trials.thisN,key.rt,\n"
        "a,,,,\na,0,,0.9,\na,,0,0.5,\na,,1,None,\na,,,,\n"
    )
    with pytest.raises(DataError, match=r"line 2.*drop: \{trials.thisN: null\}"):
        read_trials(path, subject="participant")
    table = read_trials(path, drop={"trials.thisN": None}, missing=["None"])
    assert cells(table["key.rt"]) == [0.5, None]


def test_jspsych_screens_are_never_taken_for_trials():
    path = write(
        "trial_type,trial_index,task,rt\ninstructions,0,,5000\n"
        "keys,1,practice,900\nkeys,2,response,500\nkeys,3,response,null\n"
    )
    with pytest.raises(DataError, match="jsPsych logged 'instructions'"):
        read_trials(path)
    with pytest.raises(DataError, match=r"line 3.*not to be a trial"):
        read_trials(path, drop={"trial_type": "instructions"})
    assert cells(read_trials(path, keep={"task": "response"})["rt"]) == [500, None]
    assert len(read_trials(path, keep={})) == 4


def test_participants():
    path = write("participant_id\tage\nsub-01\t30\nsub-02\tn/a\n", "participants.tsv")
    table = read_participants(path)
    assert table["subject"].tolist() == ["01", "02"]
    assert cells(table["age"]) == [30, None]
    assert read_participants(path, ["sub-01", "02"])["subject"].tolist() == ["sub-01", "02"]
    assert read_participants(write("ID,group\n007,a\n,\n7,b\n"))["subject"].tolist() == ["007", "7"]
    with pytest.raises(DataError, match="line 3: subject 'a' is listed twice"):
        read_participants(write("subject,age\na,1\na,2\n"))
    with pytest.raises(DataError, match="Columns found: town, age"):
        read_participants(write("town,age\na,1\n"))


def test_the_labs_files_read_by_settings_alone(shared):
    labs = shared / "data" / "labs"
    affect = read_trials(labs / "dercon_affect.csv", trial="trial_no", scale={"rt": 0.001})
    assert affect.groupby("subject").size().tolist() == [360] * 20
    assert affect["rt"].isna().sum() == affect["timeout"].sum() == 23

    theta = read_trials(labs / "cavanagh_theta_nn.csv", subject="subj_idx")
    plain = pd.read_csv(labs / "cavanagh_theta_nn.csv", dtype=str)
    assert theta["subject"].nunique() == 14
    assert theta["theta"].tolist() == list(map(float, plain["theta"]))

    events = read_trials(
        labs / "sub-{subject}_task-*_run-{run}_events.tsv",
        trial="TrialNum",
        drop={"TrialNum": None},
        missing={"response_time": 0, "Correct": [-1, "-"]},
    )
    assert events["trial"].tolist() == list(range(1, 81))
    assert set(events["Correct"].dropna()) == {0, 1}
    assert events["response_time"].min() > 0


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    assert [name for name in TableOptions.model_fields if f"`{name}`" not in page] == []
