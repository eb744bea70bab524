"""The setting `order_by`, which sorts each subject's rows or says why it cannot."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from .clocks import calendar_readings
from .names import names_numbered_block
from .patterns import natural_key, visit_ranks

Refuse = Callable[[np.ndarray, str, str], None]  # the flagged rows, a column and the problem


def sorted_rows(
    table: pd.DataFrame, keys: Sequence[str], visit_order: Sequence[str | int], refuse: Refuse
) -> np.ndarray:
    """The rows' positions in the order of the keys, with each subject and visit kept together."""
    if not keys or table.empty:
        return np.arange(len(table))
    subjects = _codes(table, "subject")
    readings = [_readings(table[key], visit_order, refuse) for key in keys]
    orders = [np.lexsort([*reversed(values), subjects]) for values in product(*readings)]
    rows, values = orders[0], [own[0] for own in readings]
    for other in orders[1:]:
        problem = (
            "the order depends on whether day or month comes first. Write dates as 2024-02-01."
        )
        ambiguous = next(key for key, own in zip(keys, readings, strict=True) if len(own) > 1)
        refuse(_at(rows, rows != other), ambiguous, problem)

    series = subjects * len(table) + _codes(table, "visit")
    if _runs(series[rows]) > len(np.unique(series)):  # the keys begin again at each visit
        visits = _readings(table["visit"], visit_order, refuse)[0]
        rows = np.lexsort([*reversed(values), visits, subjects])

    # Rows that tie may stay as they were only if no row had to move.
    moved = np.isin(subjects, subjects[rows][rows != np.argsort(subjects, kind="stable")])
    tied = pd.MultiIndex.from_arrays([series, *values]).duplicated()
    problem = (
        "an earlier row has the same value. Add the column that tells them apart to `order_by`."
    )
    refuse(tied & moved, keys[-1], problem)
    for name in table.columns.difference(keys):
        if names_numbered_block(name):
            blocks = pd.factorize(series * len(table) + _codes(table, name))[0]
            given = blocks[np.argsort(subjects, kind="stable")]
            if _runs(blocks[rows]) > 2 * _runs(given):
                problem = "sorting would mix these blocks. Put this column first in `order_by`."
                refuse(moved, name, problem)
    return rows


def running_count(table: pd.DataFrame) -> np.ndarray:
    return table.groupby(_codes(table, "subject")).cumcount().to_numpy() + 1


def _readings(
    column: pd.Series, visit_order: Sequence[str | int], refuse: Refuse
) -> list[np.ndarray]:
    """The column as numbers that rise with it, in each way that it can be read."""
    name, blank = str(column.name), column.isna().to_numpy()
    refuse(blank, name, "blank, so `order_by` cannot place this row. Fill it in, or `drop` it.")
    if column.dtype.kind in "fi":
        return [column.to_numpy()]
    levels = set(column.dropna())
    if name == "visit":
        return [column.map(visit_ranks(levels, visit_order)).to_numpy(float)]
    if dates := calendar_readings(column):
        return dates
    if (
        column.str.replace(r"\d+", "0", regex=True).nunique() == 1
        and not column.str.contains(r"\d[-/.:,]\d").any()
    ):
        ranks = {level: rank for rank, level in enumerate(sorted(levels, key=natural_key))}
        return [column.map(ranks).to_numpy(float)]  # block2, then block10
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float)
    refuse(np.isnan(numbers), name, "`order_by` needs numbers or dates. `recode` words as numbers.")
    return [numbers]


def _codes(table: pd.DataFrame, name: str) -> np.ndarray:
    return pd.factorize(table[name])[0] if name in table else np.zeros(len(table), int)


def _runs(codes: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(codes)))


def _at(rows: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Flags by sorted position, as flags by row."""
    return flags[np.argsort(rows)]
