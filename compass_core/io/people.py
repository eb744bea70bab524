"""Signs that several people or animals would be fitted as one, or one as several."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..errors import DataError, listed
from .columns import cell_error, label
from .names import (
    names_counter,
    names_creatures,
    names_design,
    names_identifier,
    names_people,
    names_possible_counter,
    names_time,
)
from .reserved import RESERVED
from .spelling import doubtful_ids

# As s01, M-12 and AB_003, or as the keys that Prolific, MTurk and databases make.
_ID = re.compile(
    r"[A-Za-z]{1,12}[-_ ]?\d{2,}[A-Za-z]?|(?i:[spmr])\d|(?=(.*\d){3})(?=.*[A-Za-z])[\w-]{8,}"
)
_FEWEST_TRIALS = 5  # of a typical person, where only the layout suggests people


def undeclared_subjects(frame: pd.DataFrame, read: Collection[str] = ()) -> str | None:
    """The column that seems to tell subjects apart. `read` are those that a model reads."""
    if "subject" in frame.columns:
        return None
    names = [name for name in frame.columns.tolist() if isinstance(name, str)]
    if not frame.columns.is_unique:
        frame = frame.loc[:, ~frame.columns.duplicated()]
    for name in names:
        if names_people(name) and _are_several(frame[name]):
            return name
    for name in filter(names_creatures, names):
        if _are_several(frame[name]) and not _are_stimuli(frame, name, name in read):
            return name
    others = [n for n in names if n not in read and not names_design(n) and not names_creatures(n)]
    if len(others) > 2:  # quicker than looking at each
        kinds = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        others = [name for name in others if kinds[name].kind == "O" or names_identifier(name)]
    return next((name for name in others if _look_like_ids(frame, name)), None)


def refuse_overlooked(frame: pd.DataFrame, read: Collection[str] = ()) -> None:
    """Subjects under another name, or in the index, would run together as one series."""
    for name in filter(None, frame.index.names):
        people = names_creatures(str(name)) or names_people(str(name))
        meant = "subject" if people else str(name).strip().lower()
        if meant in RESERVED and meant not in frame.columns:
            raise DataError(
                f"the index level {name!r} would be ignored. Make it a column named {meant!r}, "
                "or give it another name if it is something else."
            )
    if column := undeclared_subjects(frame, read):
        ids = listed(map(label, frame[column].dropna().unique()), 3)
        raise DataError(
            f"column {column!r} seems to tell subjects apart ({ids}), and they would be fitted as "
            f"one. Set `subject: {column}`, or `one_subject: true` if all rows are one subject's. "
            "In a DataFrame, rename the column to 'subject', or add a 'subject' with one value."
        )


def refuse_doubtful_ids(frame: pd.DataFrame, subjects: Collection[str]) -> None:
    for name, problem in doubtful_ids(subjects):
        row = np.argmax(frame["subject"].map(label) == name)
        raise cell_error(frame, int(row), "subject", problem)


def _are_several(column: pd.Series) -> bool:
    distinct = column.dropna().unique()
    measured = column.dtype.kind == "f" and (distinct % 1 != 0).mean() > 0.5 and len(distinct) > 9
    return 1 < len(distinct) < len(column) and not measured


def _come_in_runs(column: pd.Series) -> bool:
    """Whether each value's rows lie together, as when people's files are joined."""
    codes, distinct = pd.factorize(column.array)
    codes = codes[codes >= 0]
    runs = 1 + np.count_nonzero(np.diff(codes))
    return bool(len(distinct) == runs > 1 and np.median(np.bincount(codes)) >= _FEWEST_TRIALS)


def _are_stimuli(frame: pd.DataFrame, name: str, read: bool) -> bool:
    """An `animal` that keeps changing is a stimulus, if a model reads it or one count runs on."""
    counters = (frame[other] for other in frame if names_counter(str(other)))
    rising = any(own.is_monotonic_increasing and own.is_unique for own in counters)
    changes = np.count_nonzero(np.diff(pd.factorize(frame[name].array)[0]))
    return bool((read or rising) and changes > 2 * frame[name].nunique())


def _share_a_count(frame: pd.DataFrame, name: str) -> bool:
    """Whether each value has its own trial 1, 2, ..., as when people's rows are sorted by trial."""
    kinds = names_counter, names_possible_counter, names_time
    counts = [own for own in frame if any(kind(str(own)) for kind in kinds)]
    return any(
        frame[own].duplicated().mean() > 0.3 and not frame.duplicated([name, own]).any()
        for own in counts
    )


def _look_like_ids(frame: pd.DataFrame, name: str) -> bool:
    column = frame[name]
    if not names_identifier(name):
        if column.dtype.kind != "O":
            return False
        values = (str(value).strip() for value in column.array.unique() if not pd.isna(value))
        if not all(_ID.fullmatch(value) and not names_design(value) for value in values):
            return False
    return _come_in_runs(column) or (_are_several(column) and _share_a_count(frame, name))
