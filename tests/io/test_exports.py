"""What survey tools, statistics programs and MATLAB save."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import savemat

from compass_core.errors import DataError
from compass_core.io.origins import origin
from compass_core.io.trials import read_trials

TABLE = pd.DataFrame(
    {
        "subject": ["s01"] * 4 + ["s02"] * 3,
        "rt": [0.5, np.nan, 0.75, 1.25, 2.0, 0.25, 0.625],
        "correct": [1, np.nan, 0, 1, 0, 1, 1],
    }
)
OWN = {
    name: {column: rows[column].to_numpy() for column in ("rt", "correct")}
    for name, rows in TABLE.groupby("subject")
}
MATRIX = TABLE[["rt", "correct"]].to_numpy()
LABELS = np.array(["easy", "medium", "hard"], object)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_table(table, expected=TABLE):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), expected, check_like=True)


def read(lines, **settings):
    with Path("t.csv").open("w", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")
    return read_trials("t.csv", **settings)


def read_mat(variables, **settings):
    savemat("t.mat", variables)
    return read_trials("t.mat", **settings)


def cells(*items):
    array = np.empty(len(items), object)
    array[:] = items
    return array


def struct_array(structs):
    return np.array([tuple(own.values()) for own in structs], [(n, object) for n in structs[0]])


@pytest.mark.parametrize("answered", [2, 16])
def test_rows_without_their_empty_ends(answered):
    lines = [f"p;{k}" + (f";calm;{k}" if k < answered else "") for k in range(20)]
    table = read(["subject;trial;mood;joy", *lines])
    assert table["trial"].tolist() == list(range(20))
    assert table["joy"].dropna().tolist() == list(range(answered))


@pytest.mark.parametrize(
    "lines",
    [
        ["a,b,c", *["1,2,3"] * 9, "1,2"],
        ["a,b,c", "1,2,", "1,2,3", *["1,2"] * 9],  # it does write empty cells, so others were lost
        ["a b c", "1 2 3", *["1 2"] * 9],
        ["a,b,c", *["x,2"] * 9],
    ],
)
def test_short_rows_that_may_be_damage_need_the_setting(lines):
    with pytest.raises(DataError, match=r"has 2 cells.*`short_rows: pad`"):
        read(lines)
    assert read(lines, short_rows="pad").shape == (len(lines) - 1, 3)


@pytest.mark.parametrize("imports", [[], ['"{""ImportId"":""_recordId""}","{""ImportId"":""Q""}"']])
def test_qualtrics(imports):
    table = read(["ResponseId,Q1", 'Response ID,"Calm,\nor not?"', *imports, "R_a,4", "R_b,5"])
    assert table.to_dict("list") == {"ResponseId": ["R_a", "R_b"], "Q1": [4, 5]}
    assert origin(table, 0) == f"t.csv, line {4 + len(imports)}"


def test_e_prime_is_told_to_export_and_the_export_reads(tmp_path):
    (tmp_path / "log.txt").write_text("*** Header Start ***\nSubject: 1\n", encoding="utf-16")
    (tmp_path / "run.edat3").write_bytes(b"\xd0\xcf")
    for name, settings in ("log.txt", {}), ("log.txt", {"encoding": "utf-16"}), ("run.edat3", {}):
        with pytest.raises(DataError, match="E-DataAid"):
            read_trials(name, **settings)
    export = "C:\\runs\\all.emrg3\n" + TABLE.to_csv(sep="\t", index=False)
    (tmp_path / "export.txt").write_text(export, encoding="utf-16")
    assert_table(read_trials("export.txt", encoding="utf-16"))


def test_a_struct_for_each_person():
    people = [{"subject": name, **own} for name, own in OWN.items()]
    assert_table(read_mat({"people": struct_array(people), "labels": LABELS}))
    assert_table(read_mat({"all": {"people": cells(*people)}}, wanted=["rt"]))
    assert_table(read_mat(OWN | {"labels": LABELS}))
    assert_table(read_mat({"data": OWN}))
    counted = [own | {"nTrial": len(own["rt"])} for own in people]
    assert_table(read_mat({"people": struct_array(counted)}).drop(columns="nTrial"))
    unnamed = read_mat({"data": struct_array(list(OWN.values()))}, subject="struct_id")
    assert_table(unnamed, TABLE.replace({"s01": "1", "s02": "2"}))
    with pytest.raises(DataError, match="struct 2 has no 'correct'"):
        read_mat({"p": cells(OWN["s01"], {"rt": OWN["s02"]["rt"]})})


def test_a_struct_array_in_v73():
    with h5py.File("t.mat", "w", userblock_size=512) as file:
        for field in "rt", "correct":
            own = [file.create_dataset(f"#refs#/{n}{field}", data=[OWN[n][field]]).ref for n in OWN]
            file.create_dataset(f"data/{field}", data=[own], dtype=h5py.ref_dtype)
    with Path("t.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_table(read_trials("t.mat", subject="struct_id"), TABLE.replace({"s01": "1", "s02": "2"}))


def test_a_matrix_and_its_column_names():
    expected, names = TABLE[["rt", "correct"]], cells("rt", "correct")
    for matrix, header in (MATRIX, names), (MATRIX.T, names), (MATRIX, np.array(["rt", "correct"])):
        assert_table(read_mat({"x": matrix, "cols": header, "labels": LABELS}), expected)
    assert_table(read_mat({"x": MATRIX, "cols": names}, variable="x"), expected)
    assert_table(read_mat({"x": MATRIX, "a": names, "labels": LABELS[:2]}), expected)
    each = read_mat({"x": cells(MATRIX[:4], MATRIX[4:]), "cols": names})
    assert each["struct_id"].tolist() == [1] * 4 + [2] * 3
    with pytest.raises(DataError, match=r"'x' \(7 × 2\) is the largest"):
        read_mat({"x": MATRIX, "labels": LABELS})


def test_small_variables_never_stand_in_for_the_trials():
    assert read_mat({"rt": 2.0, "data": OWN["s02"]})["rt"].tolist() == [2, 0.25, 0.625]
    parts = {"practice": OWN["s02"], "main": OWN["s01"]}
    with pytest.raises(DataError, match="`variable`"):
        read_mat({"data": parts})
    assert len(read_mat({"data": parts}, variable="data.main")) == 4


def test_other_structs_are_not_taken_for_people():
    screens = struct_array([{"name": name, "image": np.eye(3)} for name in "ab"])
    assert len(read_mat({"screens": screens, **OWN["s01"]})) == 4
    licks = struct_array([{"rt": rt, "lick_latency": np.arange(5.0)} for rt in (0.5, 0.75)])
    for wanted in None, ["rt"]:
        assert read_mat({"trials": licks}, wanted=wanted)["rt"].tolist() == [0.5, 0.75]
    versions = {
        "first": {"subject": "s01", **OWN["s01"]},
        "later": {"subject": "s01", **OWN["s02"]},
    }
    for variables in versions, {"raw": OWN["s01"], "clean": OWN["s02"]}:
        with pytest.raises(DataError, match="`variable`"):
            read_mat(variables)
    assert len(read_mat(OWN, rename={"s02.rt": "rt"})) == 3


def test_npz():
    np.savez("t.npz", subject=TABLE["subject"].to_numpy(str), x=MATRIX, names=["rt", "correct"])
    assert_table(read_trials("t.npz"))
    np.savez("t.npz", rt=MATRIX[:, 0], more=np.array([{}], object))
    with pytest.raises(DataError, match="pickle"):
        read_trials("t.npz")


def test_r():
    typed = TABLE.astype({"subject": "category", "correct": "Int32"})
    rdata.write_rds("t.rds", typed)
    assert_table(read_trials("t.rds"))
    rdata.write_rda("t.RData", {"trials": typed, "ages": pd.DataFrame({"age": [20.0, 30.0]})})
    assert_table(read_trials("t.RData", wanted=["rt"]))
    assert_table(read_trials("t.RData", variable="trials"))


def test_spss():
    pyreadstat.write_sav(
        TABLE.fillna({"rt": -9}),
        "t.sav",
        missing_ranges={"rt": [-9]},
        variable_value_labels={"correct": {0: "wrong", 1: "right"}},
    )
    assert_table(read_trials("t.sav"))


def test_jspsych_json(tmp_path):
    screens = [
        {"trial_type": "survey", "trial_index": 0, "rt": 9000, "response": {"age": 30}},
        {"trial_type": "keys", "trial_index": 1, "rt": 512, "correct": True},
        {"trial_type": "keys", "trial_index": 2, "rt": None, "correct": False},
    ]
    (tmp_path / "t.json").write_text(json.dumps(screens))
    with pytest.raises(DataError, match=r"row 1.*jsPsych logged 'survey'"):
        read_trials("t.json")
    table = read_trials("t.json", keep={"trial_type": "keys"})
    assert_table(table[["rt", "correct"]], pd.DataFrame({"rt": [512, None], "correct": [1.0, 0]}))

    (tmp_path / "t.json").write_text(json.dumps([screens[1:], screens[1:]]))
    assert read_trials("t.json", subject="struct_id")["subject"].tolist() == ["1", "1", "2", "2"]
