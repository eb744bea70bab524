import csv
import random
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest

from compass_core.io.files import atomic_path, file_stems, write_csv


def test_a_file_appears_only_when_complete(tmp_path):
    target = tmp_path / "new" / "folder" / "fit.nc"
    with atomic_path(target) as temporary:
        temporary.write_text("whole")
        assert not list(target.parent.glob("*.nc"))
    assert target.read_text() == "whole"
    assert list(target.parent.iterdir()) == [target]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "fit.nc"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_text("ha")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("plain", ["s01", "007", "sub-01", "p_3", "P001", "Zoë 1", "1.5", "日本"])
def test_an_id_that_can_be_a_file_name_is_one(plain):
    assert file_stems([plain, "other"])[plain] == plain


def test_file_names_are_safe_and_distinct_on_any_disk():
    rng = random.Random(1)
    ids = {"".join(rng.choices("aAéÉe\u0301./\\ ~-_日\n", k=rng.randrange(5))) for _ in range(4000)}
    ids |= {"con", "NA", "na", "..", "x" * 500, "x" * 501, "a/b", *file_stems(["a/b"]).values()}
    stems = file_stems(ids)
    assert len({unicodedata.normalize("NFD", s).casefold() for s in stems.values()}) == len(ids)
    assert all(re.fullmatch(r"[^./\\\n][^/\\\n]{0,99}", stem) for stem in stems.values())
    assert stems["con"] != "con" and stems["na"] == "na"
    assert stems["NA"].startswith("NA~") and stems["a/b"].startswith("a_b~")


def test_csv_holds_no_formulas_and_exact_numbers(tmp_path):
    text = ["=1+1", "@x", "-a", " +b", "-1", "a\r=b"]
    numbers = np.random.default_rng(0).normal(size=6) * 1e-7
    frame = pd.DataFrame({"=id": text, "level": pd.Categorical(text), "x": numbers})
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "level", "x"]
    expected = ["'=1+1", "'@x", "'-a", "' +b", "-1", "a\r=b"]
    assert [row[0] for row in rows] == [row[1] for row in rows] == expected
    assert [float(row[2]) for row in rows] == numbers.tolist()
    assert frame["=id"].tolist() == text
