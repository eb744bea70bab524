import csv
import random
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest

from compass_core.io.files import atomic_path, file_stem, write_csv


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


@pytest.mark.parametrize("plain", ["s01", "007", "sub-01", "p_3"])
def test_plain_ids_are_their_own_file_names(plain):
    assert file_stem(plain) == plain


def test_file_names_are_safe_and_distinct_on_any_disk():
    rng = random.Random(1)
    ids = {"".join(rng.choices("aAéÉe\u0301./\\ ~-_日\n", k=rng.randrange(5))) for _ in range(4000)}
    ids |= {"con", "NA", "na", "..", "x" * 500, "x" * 501, file_stem("S01"), "S01"}
    stems = [file_stem(name) for name in ids]
    assert len({unicodedata.normalize("NFD", stem).casefold() for stem in stems}) == len(ids)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w~-]{0,63}", stem, re.ASCII) for stem in stems)
    assert "con" not in stems
    assert file_stem("Zoé 1").startswith("Zoe_1~")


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
