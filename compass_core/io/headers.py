"""Matching a file's header to the names that the settings and the models use."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

import pandas as pd

from ..errors import DataError, did_you_mean
from .options import TableOptions
from .reserved import RESERVED

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def name_columns(
    header: Iterable[str], options: TableOptions, wanted: Collection[str]
) -> dict[str, int]:
    """The table's column names, each with the position in the file that it is read from."""
    found: dict[str, int] = {}
    for position, written in enumerate(header):
        name = unicodedata.normalize("NFC", " ".join(written.split()))
        if name in found:
            raise DataError(f"two columns are called {name!r}. Rename one in the file.")
        if not _UNNAMED.fullmatch(name):
            found[name] = position

    renamed = {}
    for new, old in options.sources().items():
        if (source := match_name(old, found)) is None:
            setting = new if new in RESERVED and getattr(options, new) else "rename"
            raise DataError(no_such_column(old, found, setting))
        renamed[new] = found[source]
    rest = {name: position for name, position in found.items() if position not in renamed.values()}
    names = {f"{name}.original" if name in renamed else name: k for name, k in rest.items()}
    names |= renamed

    asked = dict.fromkeys([*RESERVED, *wanted])
    for name in asked:
        if name in names:
            continue
        if (source := match_name(name, names)) is not None:
            names[name] = names[source] if source in asked else names.pop(source)
        elif name not in RESERVED and name in found:  # a model may use the name from the file
            names[name] = found[name]
    return dict(sorted(names.items(), key=lambda item: item[1]))


def match_name(name: str, names: Collection[str]) -> str | None:
    """`name` itself, or else the one name that differs from it only in letter case."""
    if name in names:
        return name
    alike = [other for other in names if _folded(other) == _folded(name)]
    if len(alike) > 1:
        raise DataError(f"{name!r} could be any of the columns {alike}. Choose one with `rename`.")
    return alike[0] if alike else None


@lru_cache(maxsize=4096)
def _folded(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def with_names(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A DataFrame whose reserved and wanted columns are found as they would be in a file."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(
            f"expected a pandas DataFrame, not {type(frame).__name__}. See read_trials."
        )
    present, asked = frame.columns.tolist(), dict.fromkeys([*RESERVED, *wanted])
    for name in asked:
        if name not in present and (source := match_name(name, present)) is not None:
            if source in asked:
                frame = frame.assign(**{name: frame[source]})
            else:
                frame = frame.rename(columns={source: name})
            present = frame.columns.tolist()
    return frame


def setting_column(name: str, names: Collection[str], options: TableOptions) -> str | None:
    """The table's column that a setting means, by its new name or its name in the file."""
    new_names = [new for new, old in options.sources().items() if old == name and new in names]
    if new_names and name not in options.sources():
        return new_names[-1]
    return match_name(name, names)


def no_such_column(name: str, names: Collection[str], setting: str | None = None) -> str:
    purpose = f", which `{setting}` names" if setting else ""
    return (
        f"there is no column {name!r}{purpose}.{did_you_mean(name, names)} "
        f"Columns found: {', '.join(names)}."
    )
