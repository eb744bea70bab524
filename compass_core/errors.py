"""The errors that a user's input can cause. Their messages are shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class CompassError(ValueError):
    """Something the user can mend: a model, a table, a setting."""


class ModelError(CompassError):
    """A model file that does not describe a model."""


class DataError(CompassError):
    """A table that cannot be read, or that does not suit the model."""


class UnreadableError(DataError, OSError):
    """A stored file that cannot be opened now. That may pass, so it is never kept as a result."""


class CellError(DataError):
    """A fault in one row, so that a caller who knows the file can name its line."""

    def __init__(self, problem: str, row: int, column: str, subject: str | None = None) -> None:
        super().__init__(problem, row, column, subject)
        self.problem, self.row, self.column, self.subject = problem, row, column, subject

    def __str__(self) -> str:
        subject = "" if self.subject is None else f"subject {self.subject!r}, "
        return f"{subject}row {self.row + 1}, column {self.column!r}: {self.problem}"


def did_you_mean(name: str, valid: Iterable[object], likeness: float = 0.5) -> str:
    """A sentence offering the nearest valid name, or nothing if none is near."""
    by_folded = {str(candidate).casefold(): candidate for candidate in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def listed(names: Iterable[str], most: int = 12, more: str = " and {} more") -> str:
    names = list(names)
    return ", ".join(names[:most]) + more.format(len(names) - most) * (len(names) > most)


def check_count(name: str, count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise CompassError(f"{name} must be a whole number, 1 or more.")


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise CompassError(f"{name} must lie between 0 and 1.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
