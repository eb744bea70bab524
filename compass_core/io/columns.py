"""A table's columns as numbers, or as the labels of levels."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..errors import CellError, DataError, did_you_mean
from .headers import with_names

_TRUTH = {"true": 1.0, "false": 0.0}


def label(value: Any) -> str:
    """A level's name. 1, 1.0 and True are one level."""
    if isinstance(value, bool | np.bool_ | float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_number(value: Any) -> float | None:
    try:
        return _TRUTH[value.strip().lower()] if isinstance(value, str) else float(value)
    except KeyError:
        pass
    except TypeError:
        return None
    try:
        return None if "_" in value else float(value) if value.strip() else math.nan
    except ValueError:
        return None


def label_code(value: Any) -> float:
    """A number that stands for a cell in comparisons: a number is itself, and text is hashed."""
    text = label(value)
    number = as_number(text)
    if number is not None and math.isfinite(number) and text in (label(number), repr(number)):
        return number
    if not text.strip():
        return math.nan
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    return -(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest()) + 0.5)


def cell_error(table: pd.DataFrame, row: int, column: str, problem: str) -> CellError:
    subject = table["subject"].iloc[row] if "subject" in table.columns else None
    return CellError(problem, int(row), column, None if pd.isna(subject) else label(subject))


def numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """The column as floats, NaN where blank. Numbers held as text are numbers too."""
    series = table[column]
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return series.to_numpy(np.float64)
    if series.dtype.kind in "mM":
        problem = "holds times, not numbers. Convert it, as with `.dt.total_seconds()`."
        raise cell_error(table, 0, column, problem)
    codes, distinct = pd.factorize(series)
    converted = [as_number(value) for value in distinct]
    if None in converted:
        index = converted.index(None)
        raise cell_error(
            table,
            int(np.argmax(codes == index)),
            column,
            f"{distinct[index]!r} is not a number. List it under `missing`, `recode` it, "
            f'or compare the column in the model, as in ({column} == "{distinct[index]}").',
        )
    return np.array([*converted, math.nan])[codes]


def label_codes(table: pd.DataFrame, column: str) -> np.ndarray:
    codes, distinct = pd.factorize(table[column])
    return np.array([*map(label_code, distinct), math.nan])[codes]


def _by_value(name: str) -> tuple[bool, float, str]:
    """Numbers in order, then words by their spelling: the order of stored parameters."""
    number = as_number(name)
    return (True, 0.0, name) if number is None or math.isnan(number) else (False, number, name)


def levels_of(table: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the column's sorted levels, or -1 if blank; and those levels."""
    codes, distinct = pd.factorize(table[column].array)
    labels = [label(value) for value in distinct]
    levels = sorted({name for name in labels if name.strip()}, key=_by_value)
    index = {name: i for i, name in enumerate(levels)}
    return np.array([*(index.get(name, -1) for name in labels), -1])[codes], levels


def identifiers(table: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    """The levels of a column that divides the table, and so can have no blank."""
    codes, levels = levels_of(table, column)
    if codes.min() < 0:
        problem = f"blank, but every row needs its {column}. Fill it in, or `drop` the row."
        raise cell_error(table, int(codes.argmin()), column, problem)
    return codes, levels


def rows_by_subject(table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each subject's ID and row positions, in order of first appearance."""
    table = with_names(table, ())
    if "subject" not in table.columns or len(table) == 0:
        hint = did_you_mean("subject", table.columns)
        raise DataError(f"the table needs rows and a `subject` column.{hint}")
    codes, subjects = identifiers(table, "subject")
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return ((subjects[code], groups[code]) for code in pd.unique(codes))
