"""The engine's steps: a table's rows in order, with trials inserted, and where series begin."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from ..io.table import Table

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

    def carried(self, codes: np.ndarray) -> np.ndarray:
        """Levels by step. One without takes the last, or at the start of a series the next."""
        if codes.min() >= 0:
            return codes
        known, series = pd.Series(codes).where(codes >= 0), self.series()
        return known.groupby(series).ffill().groupby(series).bfill().fillna(0).to_numpy(np.int64)

    def series(self) -> np.ndarray:
        """Each step's series, as a number."""
        return np.searchsorted(self.firsts, np.arange(self.n_steps), side="right")

    def rows(self) -> np.ndarray:
        """Each step's row in the table, or -1 for an inserted trial."""
        n_rows = self.n_steps if isinstance(self.steps, slice) else len(self.steps)
        return self.spread(np.arange(n_rows), -1)


def build_timeline(
    table: Table, restart_columns: Iterable[str], gap: int | None, lead_in: bool
) -> Timeline:
    """`gap` joins subjects by missing trials; `lead_in` inserts a trial before each fresh start."""
    n_rows, dividers = len(table.frame), table.dividers
    order: np.ndarray | slice = slice(None)
    no_rows = np.empty(0, np.int64)

    def starts_of_runs(codes: np.ndarray) -> np.ndarray:
        ordered = codes[order]
        return np.flatnonzero(ordered[1:] != ordered[:-1]) + 1

    subjects = visits = no_rows
    if (codes := dividers.get("subject")) is not None:
        if len(starts_of_runs(codes)) >= len(table.subjects):  # interleaved: keep each one's order
            order = np.argsort(pd.factorize(codes)[0], kind="stable")
        subjects = starts_of_runs(codes)
    if "visit" in dividers:
        visits = starts_of_runs(dividers["visit"])
    changes = {name: starts_of_runs(dividers[name]) for name in restart_columns}
    later = np.union1d(subjects, visits) if len(visits) else subjects
    firsts, lasts = np.concatenate([[0], later]), np.concatenate([later, [n_rows]]) - 1
    afresh = firsts if gap is None else np.setdiff1d(firsts, subjects)

    inserted = np.zeros(n_rows, np.int64)  # before each row
    if table.trials is not None:
        skipped = np.diff(table.trials[order]) - 1
        skipped[later - 1] = 0
        for rows in changes.values():  # the count may begin again there
            skipped[rows - 1] = np.maximum(skipped[rows - 1], 0)
        if len(skipped) and skipped.min() < 0:
            before, row = np.arange(n_rows)[order][(skipped < 0).argmax() + np.arange(2)]
            raise table.error(row, "trial", out_of_order(*table.trials[[before, row]]))
        inserted[1:] = skipped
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


def out_of_order(before: int, trial: int) -> str:
    return (
        f"trial {trial} follows trial {before}, but numbers must rise. Sort the rows with "
        "`order_by: trial`, or remove the repeat. If the count begins again at each block or run, "
        "set `rename: {trial: trial_in_block}` to keep one series; to start the states afresh, "
        "name the block's column as `visit` or as their `restart`."
    )
