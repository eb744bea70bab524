"""Signs that a table's rows are not in the order in which the trials took place.

A counter or a clock may begin again at a new block. Any other step backwards is refused.
"""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import CellError
from .clocks import calendar_readings, mostly_one_way, spread_like_a_clock
from .columns import label
from .names import (
    names_block,
    names_clock,
    names_condition,
    names_counter,
    names_numbered_block,
    names_possible_counter,
    names_time,
)
from .reserved import RESERVED, SERIES
from .table import Table

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
ORDERED = "ordered"  # the key in `attrs` of a table whose order the user has stated


class DisorderError(CellError):
    keys: list[str]  # the columns by which to sort


def _disorder(table: Table, row: int, column: str, sign: str, keys: list[str]) -> DisorderError:
    problem = (
        f"{sign} Set `order_by: [{', '.join(keys)}]` to sort the rows, or `order_by: []` if they "
        "are in order. In a DataFrame, sort the rows, or drop this column if it is something else."
    )
    error = DisorderError(*table.error(row, column, problem).args)
    error.keys = keys
    return error


def refuse_disorder(table: Table, observed: Collection[str] = ()) -> None:
    """`observed` are the columns that a model explains, which are neither counters nor clocks."""
    frame = table.frame
    if table.trials is not None and frame.attrs.get(ORDERED):
        return
    if "visit" in table.dividers:
        _refuse_mixed_visits(table)
    names = [n for n in frame.columns.tolist() if isinstance(n, str) and n not in RESERVED]
    names = [name for name in names if name not in observed]
    clocks = list(filter(names_time, names))
    counters = [name for name in names if names_counter(name) or names_possible_counter(name)]
    counters = counters if table.trials is None else []
    if not all(_plainly_rises(frame[name]) for name in [*counters, *clocks]):
        _Sequence(table, counters).check(clocks)


def _plainly_rises(column: pd.Series) -> bool:
    """The usual case, seen quickly. Dates that begin with the year sort as text."""
    if column.ndim > 1:
        return False
    values = np.asarray(column.array)
    if values.dtype.kind not in "fiuM" and not (
        column.dtype == "str" and _ISO.match(str(values[0]))
    ):
        return False
    return bool(not pd.isna(values).any() and (values[1:] > values[:-1]).all())


def _refuse_mixed_visits(table: Table) -> None:
    """Rows sorted across visits would restart the states at every turn."""
    subjects = table.dividers.get("subject", np.zeros(len(table.frame), int))
    rows = np.argsort(subjects, kind="stable")
    pairs = (subjects * len(rows) + table.dividers["visit"])[rows]
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    if len(starts) == len(set(pairs[starts].tolist())):
        return
    returns = starts[pd.Index(pairs[starts]).duplicated()]
    if table.trials is not None:  # one count through all visits shows that they do take turns
        stalls = (np.diff(table.trials[rows]) <= 0) & (np.diff(subjects[rows]) == 0)
        returns = returns[np.isin(subjects[rows][returns], subjects[rows][1:][stalls])]
    if len(returns):
        keys = ["visit", *filter(names_counter, map(str, table.frame.columns))][:2]
        raise _disorder(table, rows[returns[0]], "visit", "this visit comes round again.", keys)


class _Sequence:
    """A table's rows, with each series' together and in the order in which they were given."""

    def __init__(self, table: Table, counters: list[str]) -> None:
        self.table, self.frame = table, table.frame
        if not self.frame.columns.is_unique:
            self.frame = self.frame.loc[:, ~self.frame.columns.duplicated()]
        series = np.zeros(len(self.frame), int)
        for name in SERIES:
            series = series * len(series) + table.dividers.get(name, 0)
        self.rows = np.argsort(series, kind="stable")
        self.series = series[self.rows]
        values = {name: self._numbers(name) for name in counters}
        self.counters = {
            name: own
            for name, own in values.items()
            if names_counter(name) or self._one_way(own) or self._all_differ(own)
        }
        # One count that rises throughout shows that the others are something else, or begin again.
        certain = (own for name, own in self.counters.items() if names_counter(name))
        self.counted = table.trials is not None or any(map(self._rises, certain))

    def check(self, clocks: list[str]) -> None:
        settled = self.counted
        for name, values in {} if self.counted else self.counters.items():
            self._refuse_falls(name, [values], counter=True)
        for name in clocks:
            if readings := self._clock_readings(name):
                self._refuse_falls(name, readings, counter=False)
                settled |= any(map(self._rises, readings))
        if self.counters and not settled:
            for name in self._blocks:
                if names_numbered_block(name):
                    self._refuse_falls(name, [self._numbers(name)], counter=True)

    def _numbers(self, name: str) -> np.ndarray:
        column = self.frame[name]
        if column.dtype.kind not in "fiu":
            column = pd.to_numeric(column.astype("str"), errors="coerce")
        return column.to_numpy(float, na_value=np.nan)[self.rows]

    def _steps(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of each two neighbours in a series, passing over blanks."""
        known = np.flatnonzero(np.isfinite(values))
        together = self.series[known[1:]] == self.series[known[:-1]]
        return known[:-1][together], known[1:][together]

    def _rises(self, values: np.ndarray) -> bool:
        before, after = self._steps(values)
        return bool(np.isfinite(values).all() and (values[after] > values[before]).all())

    def _all_differ(self, values: np.ndarray) -> bool:
        whole = (values == np.floor(values)).all()
        return bool(whole and not pd.MultiIndex.from_arrays([self.series, values]).has_duplicates)

    def _one_way(self, values: np.ndarray) -> bool:
        before, after = self._steps(values)
        return mostly_one_way(values[after] - values[before])

    def _clock_readings(self, name: str) -> list[np.ndarray]:
        """No reading, if the column holds durations."""
        if dates := calendar_readings(self.frame[name]):
            readings = [own[self.rows] for own in dates]
            if self.frame[name].dtype.kind != "m":
                return readings
        else:
            readings = [self._numbers(name)]
        values = readings[0]
        if self._one_way(values):
            return readings
        longest = self.series == pd.Series(self.series).mode()[0]
        own = values[longest & np.isfinite(values)]
        if self.counted:  # an onset may then be measured from the trial's start
            return readings if names_clock(name) and len(own) and own.min() > 1e8 else []
        return readings if names_clock(name) or spread_like_a_clock(own) else []

    @cached_property
    def _blocks(self) -> list[str]:
        restarts = [name for name in self.table.dividers if name not in SERIES]
        named = [name for name in self.frame if isinstance(name, str) and names_block(name)]
        return list(dict.fromkeys([*named, *restarts]))

    def _refuse_falls(self, name: str, readings: list[np.ndarray], counter: bool) -> None:
        falls = [self._falls(name, values, counter) for values in readings]
        if not all(len(own) for own in falls):
            return
        before, row = self.rows[falls[0][0]]
        earlier, later = (label(self.frame[name].iloc[own]) for own in (before, row))
        repeats = pd.MultiIndex.from_arrays([self.series, readings[0]]).has_duplicates
        blocks = [block for block in self._blocks if names_numbered_block(block) and repeats]
        within = [own for own in self.counters if own not in blocks] if name in blocks else [name]
        sign = f"{later} follows {earlier}, so the rows seem to be out of order."
        if repeats and "subject" not in self.frame:
            sign += " If another person begins here, name the IDs as `subject`."
        raise _disorder(self.table, row, name, sign, [*blocks, *within[:1]])

    def _falls(self, name: str, values: np.ndarray, counter: bool) -> np.ndarray:
        """The pairs of positions between which the values fall, other than by beginning again."""
        before, after = self._steps(values)
        falling = values[after] < values[before]
        before, after = before[falling], after[falling]
        if not len(after):
            return after
        # Rows sorted by condition fall at each new one too, but no count then comes twice.
        stretches = np.cumsum(np.isin(np.arange(len(values)), after) | self._changes(self.series))
        ranges = pd.Series(values).groupby(stretches).agg(["min", "max"])
        again = (
            ranges["max"][stretches[after]].to_numpy()
            >= ranges["min"][stretches[before]].to_numpy()
        )
        if counter:
            repeated = pd.MultiIndex.from_arrays([self.series, values]).duplicated(keep=False)
            again &= np.isin(stretches[after], stretches[repeated & np.isfinite(values)])
        new_block = np.zeros(len(after), bool)
        conditions = [own for own in self.frame if counter and names_condition(str(own))]
        for block in {*self._blocks, *conditions} - {name}:
            changed = self._changes(pd.factorize(self.frame[block].array)[0][self.rows])
            if changed.mean() <= 0.5:  # in shuffled rows every step would be a new block
                passed = changed.cumsum()
                new_block |= passed[after] > passed[before]
        if (
            self.counted and not counter
        ):  # in runs that no column names, a clock returns to its start
            start, end = (ranges[edge][stretches[before]].to_numpy() for edge in ("min", "max"))
            new_block |= (values[after] < (start + end) / 2) & (end < 1e8)
        return np.column_stack([before, after])[~(again & new_block)]

    @staticmethod
    def _changes(codes: np.ndarray) -> np.ndarray:
        return np.diff(codes, prepend=codes[0]) != 0
