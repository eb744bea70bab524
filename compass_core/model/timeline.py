"""The engine's steps: a table's rows in order, with trials inserted, and where series begin."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from .columns import cell_error, label, levels_of, numbers

MAX_STEPS = 10_000_000


class Timeline(NamedTuple):
    n_steps: int
    steps: np.ndarray | slice  # each row's step; a slice where they are the same
    firsts: np.ndarray  # the first and last step of each series (a subject's visit)
    lasts: np.ndarray
    afresh: np.ndarray  # the steps at which states restart, unless they are common
    changes: dict[str, np.ndarray]  # the steps at which each `restart` column changes

    def spread(self, column: np.ndarray, inserted: float) -> np.ndarray:
        """A value per row as a value per step."""
        if isinstance(self.steps, slice):
            return column
        values = np.full((self.n_steps, *column.shape[1:]), inserted, column.dtype)
        values[self.steps] = column
        return values

    def rows(self) -> np.ndarray:
        """Each step's row in the table, or -1 for an inserted trial."""
        n_rows = self.n_steps if isinstance(self.steps, slice) else len(self.steps)
        return self.spread(np.arange(n_rows), -1)


def identifiers(table: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    """The levels of a column that divides the table, and so can have no blank."""
    codes, levels = levels_of(table, column)
    if codes.min() < 0:
        problem = f"blank, but every row needs its {column}. Fill it in, or `drop` the row."
        raise cell_error(table, int(codes.argmin()), column, problem)
    return codes, levels


def build_timeline(
    table: pd.DataFrame, restart_columns: Iterable[str], gap: int | None, lead_in: bool
) -> Timeline:
    """`gap` joins subjects by missing trials; `lead_in` inserts a trial before each fresh start."""
    n_rows, present = len(table), table.columns
    order: np.ndarray | slice = slice(None)
    no_rows = np.empty(0, np.int64)

    def starts_of_runs(codes: np.ndarray) -> np.ndarray:
        ordered = codes[order]
        return np.flatnonzero(ordered[1:] != ordered[:-1]) + 1

    subjects = visits = no_rows
    if "subject" in present:
        codes, levels = identifiers(table, "subject")
        if len(starts_of_runs(codes)) >= len(levels):  # interleaved: keep each subject's own order
            order = np.argsort(pd.factorize(codes)[0], kind="stable")
        subjects = starts_of_runs(codes)
    if "visit" in present:
        visits = starts_of_runs(identifiers(table, "visit")[0])
    changes = {name: starts_of_runs(identifiers(table, name)[0]) for name in restart_columns}
    later = np.union1d(subjects, visits) if len(visits) else subjects
    firsts, lasts = np.concatenate([[0], later]), np.concatenate([later, [n_rows]]) - 1
    afresh = firsts if gap is None else np.setdiff1d(firsts, subjects)

    inserted = np.zeros(n_rows, np.int64)  # before each row
    if "trial" in present:
        inserted[1:] = _skipped(table, order, later, np.concatenate([later, *changes.values()]))
    if gap:
        inserted[subjects] = gap
    if lead_in:
        inserted[afresh] = 1
    n_steps = n_rows + int(inserted.sum())
    if n_steps > MAX_STEPS:
        raise DataError(
            f"{n_steps:,} trials, counting skipped ones and gaps; the limit is {MAX_STEPS:,}."
        )
    if n_steps == n_rows and isinstance(order, slice):
        return Timeline(n_steps, order, firsts, lasts, afresh, changes)
    sorted_steps = np.arange(n_rows) + inserted.cumsum()
    steps = np.empty_like(sorted_steps)
    steps[order] = sorted_steps
    first_steps = sorted_steps[firsts] - lead_in * np.isin(firsts, afresh)
    changes = {name: sorted_steps[rows] for name, rows in changes.items()}
    return Timeline(
        n_steps, steps, first_steps, sorted_steps[lasts], sorted_steps[afresh] - lead_in, changes
    )


def _skipped(
    table: pd.DataFrame, order: np.ndarray | slice, series: np.ndarray, may_restart: np.ndarray
) -> np.ndarray:
    """How many trial numbers are skipped before each row but the first."""
    trials = numbers(table, "trial")
    whole = (trials == np.floor(trials)) & (np.abs(trials) < 1e12)
    if not whole.all():
        problem = "trial numbers must be whole numbers. `drop` the rows that are not trials."
        raise cell_error(table, int(whole.argmin()), "trial", problem)
    ordered = trials[order]
    skipped = (ordered[1:] - ordered[:-1] - 1).astype(np.int64)
    skipped[series - 1] = 0
    skipped[may_restart - 1] = np.maximum(skipped[may_restart - 1], 0)
    if len(skipped) and skipped.min() < 0:
        at = int((skipped < 0).argmax()) + 1
        raise cell_error(
            table,
            np.arange(len(table))[order][at],
            "trial",
            f"trial {label(ordered[at])} follows trial {label(ordered[at - 1])}, but numbers "
            "must rise. Sort the rows or remove the repeat. If the count begins again at each "
            "block, name that column as `visit` or as the states' `restart`, or set `trial` to "
            "a running count.",
        )
    return skipped
