"""However a table was saved, it reads as the clean one does, or the error names the cause."""

import subprocess
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from compass_core.errors import DataError
from compass_core.io.origins import origin
from compass_core.io.trials import read_trials

CLEAN = "subject,trial,cue,key.rt,correct\n007,1,None,0.53,1\n007,2,left,1.204,0\nNA,1,left,,1\n"
EXPECTED = pd.DataFrame(
    {
        "subject": ["007", "007", "NA"],
        "trial": [1, 2, 1],
        "cue": ["None", "left", "left"],
        "key.rt": [0.53, 1.204, np.nan],
        "correct": [1.0, 0.0, 1.0],
    }
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = HEADER.replace(",", ";") + BODY.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "title with commas above semicolons": "Pilot, March, room 2\n" + GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NaN,").replace(",", "   "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + HEADER + "\n,,,,\n \n".join(ROWS) + ",,,,\n\n",
    "title": "Study 4\nAge:,23\n\n" + CLEAN,
    "padded title": "Study 4,,,,\n,,,,\n" + CLEAN,
    "wordy title": "a, b, c, d, e, f, g\n" + CLEAN,
    "header case and spaces": " Subject , TRIAL,Cue ,Key.RT,Correct\n" + BODY,
    "padded cells": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",left", ', "left"'),
    "booleans": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",false\n"),
    "n/a": CLEAN.replace(",,", ",n/a,"),
    "index column": EXPECTED.to_csv(),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": HEADER + HEADER.join(ROWS),
    "no final newline": CLEAN.rstrip(),
}


def assert_expected(table, expected=EXPECTED):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), expected, check_exact=True)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trials.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trials(path, **options)

    return read


@pytest.mark.parametrize("how", SAVED)
def test_text_as_people_save_it(read, how):
    assert_expected(read(SAVED[how], wanted=list(EXPECTED)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("1,0.5\n2,0.6\n", "no line names the columns"),
        (CLEAN + "NA,2,left,0.4", "line 5 has 4 cells, but the header has 5"),
        (CLEAN + "NA,2,left,0,4,1\n", "line 5 has 6 cells"),
        (CLEAN + 'NA,2,left,0.4,"1\nNA,3,left,0.4,1\n', "line 5: a quotation mark"),
        (CLEAN + "Total,4,,1.734,2\n", "line 5, subject 'Total'.*summary"),
        ("rt,x,rt\n1,2,3\n", "two columns are called 'rt'"),
        ("cue,rt\nZoé,1\n".encode("cp1252"), "set `encoding`"),
        (CLEAN.encode("utf-16"), "set `encoding`"),
        ("cue,rt,correct\na,1,1\n,,\nb,2,0\n", "line 3 is empty.*`empty_rows`"),
        ("rt\n0.5\n\n0.6\n", "line 3 is empty"),
        ("subject;rt;x\na;987;0,5\na;1.234;1\n", "line 3, subject 'a', column 'rt'.*`decimal`"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(DataError, match=f"trials.txt.*{message}"):
        read(content)


def test_settings_resolve_what_was_refused(read):
    assert_expected(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_expected(read("a,b,c,d,e\n" + CLEAN, header_line=2))
    assert_expected(read(CLEAN.replace(",", ":"), separator=":"))
    assert read("rt;x\n987;0,5\n1.234;1\n", decimal=",")["rt"].tolist() == [987, 1234]
    assert read("rt;x\n1,234;1\n", decimal=",")["rt"].tolist() == [1.234]
    assert read("rt;x\n1,234;1\n", decimal=".")["rt"].tolist() == [1234]
    assert len(read("rt\n0.5\n\n0.6\n", empty_rows="skip")) == 2
    assert len(read("rt\n0.5\n\n0.6\n", empty_rows="missing")) == 3


@pytest.mark.parametrize("columns", [["rt"], ["rt", "correct"]])
@pytest.mark.parametrize("index", [True, False])
def test_an_unanswered_trial_is_not_an_empty_row(read, columns, index):
    table = pd.DataFrame({"rt": [np.nan, 0.5, np.nan, 0.7], "correct": [np.nan, 1, np.nan, 0]})
    assert_expected(read(table[columns].to_csv(index=index)), table[columns])


def test_a_no_break_space_makes_no_new_level(read):
    assert read("cue,rt\nfar left,1\nfar\xa0left,2\n")["cue"].tolist() == ["far left"] * 2


def test_lines_are_counted_as_an_editor_shows_them(read):
    table = read('Title\n\ntrial,page\n1,"two\nlines"\n\n2,x\n3,y\n')
    assert [origin(table, row).split(", ")[-1] for row in range(3)] == [
        f"line {line}" for line in (4, 7, 8)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_numbers_survive_every_format_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(80, 3)) * 10.0 ** rng.integers(-20, 20, (80, 3)))
    table = table.set_axis(list("xyz"), axis=1).mask(rng.random((80, 3)) < 0.4)
    table.to_csv(tmp_path / "a.csv")
    table.to_csv(tmp_path / "b.csv", sep=";", decimal=",")
    table.to_parquet(tmp_path / "c.parquet")
    savemat(tmp_path / "d.mat", {name: table[name].to_numpy() for name in table})
    for path in tmp_path.iterdir():
        assert_expected(read_trials(path), table)


def test_parquet_types(tmp_path):
    typed = EXPECTED.astype({"cue": "category", "correct": bool}).set_axis([5, 3, 9])
    typed.to_parquet(tmp_path / "a.parquet")
    assert_expected(read_trials(tmp_path / "a.parquet"))
    pd.DataFrame({"subject": [20240101123456.0]}).to_parquet(tmp_path / "b.parquet")
    assert read_trials(tmp_path / "b.parquet")["subject"].tolist() == ["20240101123456"]


def test_excel(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    sheet = book.active
    for row in [["Study 4"], [], list(EXPECTED), [7, 1, "None", 0.53, True], []]:
        sheet.append(row)
    sheet.append(["007", 2, "left", "1.204", False])
    sheet.append(["NA", 1, "left", None, 1])
    sheet["A4"].number_format = "000"
    notes = book.create_sheet("notes")
    book.save(path)
    assert_expected(table := read_trials(path))
    assert origin(table, 1) == f"{path}, row 6"

    notes["A1"] = "tired"
    book.save(path)
    with pytest.raises(DataError, match="Set `sheet`"):
        read_trials(path)
    assert_expected(read_trials(path, sheet="Sheet"))

    sheet["D4"] = "=1/2"
    book.save(path)
    with pytest.raises(DataError, match="row 4 has a formula"):
        read_trials(path, sheet="Sheet")


def test_mat_v5(tmp_path):
    path = tmp_path / "a.mat"
    expected = pd.DataFrame({"subject": "007", "rt": [0.5, np.nan], "cue": ["a", "bc"]})
    fields = {"subject": "007", "rt": [[0.5], [np.nan]], "cue": np.array(["a", "bc"], object)}
    trials = np.array([(0.5, "a"), (np.empty(0), "bc")], [("rt", object), ("cue", object)])
    for variables in fields, {"data": fields}, {"subject": "007", "trials": trials}:
        savemat(path, variables)
        assert_expected(read_trials(path), expected)
    savemat(path, fields | {"window": [0, 0, 800, 600]})
    assert_expected(read_trials(path, wanted=["rt"]), expected)
    with pytest.raises(DataError, match="differ in length"):
        read_trials(path, wanted=["rt", "window"])


def test_mat_v73(tmp_path):
    def add_text(file, name, text):
        file[name] = np.array([[ord(letter)] for letter in text], "uint16")
        file[name].attrs["MATLAB_class"] = np.bytes_("char")
        return file[name].ref

    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["data/rt"] = [[0.5, np.nan]]
        cells = [[add_text(file, f"#refs#/{text}", text) for text in ("a", "bc")]]
        file.create_dataset("cue", data=cells, dtype=h5py.ref_dtype)
        add_text(file, "subject", "Zoé")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    expected = pd.DataFrame({"cue": ["a", "bc"], "rt": [0.5, np.nan], "subject": "Zoé"})
    assert_expected(read_trials(path), expected)


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "mat", "parquet", "npz", "rds", "sav", "json"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text(CLEAN)
    with pytest.raises(DataError, match=f"a.{suffix}"):
        read_trials(tmp_path / f"a.{suffix}")


def test_reading_a_csv_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    code = (
        "import sys; from compass_core.io.trials import read_trials; "
        f"read_trials({str(tmp_path / 'a.csv')!r}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numba", "xarray", "h5py", "openpyxl", "matplotlib", "rdata"} & set(loaded)
