"""Columns that tell when a trial took place, as numbers that rise with time."""

import warnings

import numpy as np
import pandas as pd

_DATE = r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|[A-Za-z]{3,} \d{1,2},? \d{4}|\d{1,2} [A-Za-z]{3,} \d{4}"
_TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?$"


def calendar_readings(column: pd.Series) -> list[np.ndarray]:
    """Dates or times of day in seconds, in each way that they can be read: 01/02/2024 has two."""
    if column.dtype.kind in "mM":
        return [_seconds(column)]
    if column.dtype.kind != "O":
        return []
    text = column.astype("str")
    written = text.dropna()
    if not len(written):
        return []
    if written.str.match(_TIME_OF_DAY).all():
        return [_seconds(pd.to_datetime("2000-01-01 " + text, format="mixed", errors="coerce"))]
    if not written.str.contains(_DATE).all():
        return []
    ways: list[dict[str, object]] = [{"dayfirst": False}, {"dayfirst": True}]
    if written.str.match(r"\d{4}\D").all():
        ways = [{"format": "ISO8601"}]
    with warnings.catch_warnings(action="ignore"):  # that a date fits only the other way
        dates = [pd.to_datetime(text, errors="coerce", utc=True, **way) for way in ways]
    return [_seconds(own) for own in dates if own.count() == len(written)]


def _seconds(times: pd.Series) -> np.ndarray:
    return (times - times.min()).dt.total_seconds().to_numpy()


def mostly_one_way(steps: np.ndarray) -> bool:
    """Whether values move in one direction on nearly every trial, which durations do not."""
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    enough = rises + falls >= max(8, len(steps) / 3)
    return bool(enough and max(rises, falls) >= 0.85 * (rises + falls))


def spread_like_a_clock(values: np.ndarray) -> bool:
    """Whether values, in whatever order, fill a session evenly. Durations bunch together."""
    moments = np.unique(values)
    if len(moments) < max(15, 0.9 * len(values)):
        return False
    gaps, span = np.diff(moments), moments[-1] - moments[0]
    steady = gaps.std() < 0.55 * gaps.mean()
    if len(moments) < 40:  # too few for the signs below, which survive breaks and random waits
        return bool(steady or moments[0] > 1e8)
    paced = steady or np.quantile(gaps, 0.1) > 0.5 * np.median(gaps)
    even = np.abs((moments - moments[0]) / span - np.linspace(0, 1, len(moments))).max() < 0.2
    from_the_start = moments[0] < 0.1 * span and span > len(moments) / 2
    return bool(paced or moments[0] > 1e8 or (even and from_the_start))
