"""Where each row of a table came from, so that an error can name its file and line.

The index numbers the rows as they were read, and `attrs` maps those numbers to files and lines.
Selecting or sorting rows keeps both. Resetting the index drops its name, voiding the map.
"""

import json
import re
from bisect import bisect_right
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import CellError
from .cells import comma_hint

_KEY = "source_row"
_IN_ROWS = re.compile(r"(?i)\.(xls[xm]|mat|parquet|pq|npz|rds|rda|rdata|z?sav|json)")


def place(file: str | Path, line: int) -> str:
    """A file and a position in it, in the word that the program which opens it would use."""
    in_rows = _IN_ROWS.fullmatch(Path(file).suffix)
    return f"{file}, {'row' if in_rows else 'line'} {line}"


def record_origins(
    table: pd.DataFrame, paths: list[Path], files: np.ndarray, lines: np.ndarray
) -> None:
    """Note that row k of `table` is line `lines[k]` of `paths[files[k]]`."""
    starts = np.flatnonzero(
        np.r_[len(files) > 0, (files[1:] != files[:-1]) | (np.diff(lines) != 1)]
    )
    runs = [list(map(str, paths)), starts.tolist(), files[starts].tolist(), lines[starts].tolist()]
    table.index = pd.RangeIndex(len(table), name=_KEY)
    # One string, because pandas deep-copies `attrs` in every operation.
    table.attrs[_KEY] = json.dumps(runs)


def origin(table: pd.DataFrame, row: int) -> str:
    """The file and line of the row at a position, or just the position if they are not known."""
    if table.index.name != _KEY or _KEY not in table.attrs:
        return f"row {row + 1}"
    paths, starts, files, lines = json.loads(table.attrs[_KEY])
    label = int(table.index[row])
    run = bisect_right(starts, label) - 1
    return place(paths[files[run]], lines[run] + label - starts[run])


def locate(error: CellError, table: pd.DataFrame) -> str:
    """The message of an error raised on `table`, naming file, line, subject and column."""
    subject = error.subject
    if subject is None and "subject" in table:
        subject = str(table["subject"].iloc[error.row])
    who = "" if subject is None else f", subject {subject!r}"
    hint = comma_hint(table[error.column].iloc[error.row]) if error.column in table else ""
    return f"{origin(table, error.row)}{who}, column {error.column!r}: {error.problem}{hint}"
