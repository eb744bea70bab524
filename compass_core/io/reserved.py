"""The columns that order a table and divide it into series."""

import re

import pandas as pd

from ..errors import DataError

SERIES = ("subject", "visit")  # states start afresh where either changes
RESERVED = (*SERIES, "trial")
SUBJECT_LIKE = re.compile(
    r"(?i)(sub|subj|subject|participant|pp|ppt)[ _.-]?(id|idx|nr|no|num|number|code)?|id|pid"
)


def undeclared_subjects(table: pd.DataFrame) -> str | None:
    """A column that seems to tell subjects apart, in a table that has no `subject`."""
    names = [] if "subject" in table.columns else table.columns.tolist()
    alike = (name for name in names if SUBJECT_LIKE.fullmatch(str(name)))
    return next((name for name in alike if 1 < table[name].nunique() < len(table)), None)


def refuse_overlooked(table: pd.DataFrame) -> None:
    """A reserved column under another name would be ignored, and series would run together."""
    columns = table.columns.tolist()
    for place, names in (("index level", table.index.names), ("column", columns)):
        for name in names:
            meant = str(name).strip().lower()
            meant = "subject" if place != "column" and SUBJECT_LIKE.fullmatch(meant) else meant
            if meant in RESERVED and meant not in columns:
                raise DataError(
                    f"the {place} {name!r} would be ignored. Make it a column named {meant!r}, "
                    "or give it another name if it is something else."
                )
    if name := undeclared_subjects(table):
        raise DataError(
            f"column {name!r} seems to tell subjects apart, and they would be fitted as one. "
            "Rename it to 'subject', or to another name if it is something else."
        )
