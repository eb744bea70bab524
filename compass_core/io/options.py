"""The settings that say how a lab's files become a trial table."""

from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat

from ..documents import Strict, validate
from ..errors import DataError

Code = bool | int | float | str


class Range(Strict):
    """The numbers from `min` to `max`, both included."""

    min: float = float("-inf")
    max: float = float("inf")


Condition = Range | Code | list[Code | None] | None


class TableOptions(Strict):
    """Applied in this order: names, `missing`, `keep` and `drop`, `recode`, `scale`, `order_by`."""

    subject: str | None = Field(default=None, description="The column of subject IDs.")
    visit: str | None = Field(default=None, description="The column of visits or sessions.")
    trial: str | None = Field(default=None, description="The column of trial numbers.")
    one_subject: bool = Field(
        default=False, description="All rows are one subject's, whatever the columns suggest."
    )
    order_by: str | list[str] | None = Field(
        default=None,
        description="The columns by which to sort each subject's rows. `[]` declares them sorted.",
    )
    rename: dict[str, str] = Field(
        default={}, description="New column names, as {in the file: new}."
    )
    missing: Code | list[Code] | dict[str, Code | list[Code]] = Field(
        default=[],
        description="Codes that mean missing: a list for all columns, or {column: codes}.",
    )
    keep: dict[str, Condition] | None = Field(
        default=None,
        description="Keep the rows that meet every condition: {column: a value, a list, null for "
        "a blank, or {min, max}}. `{}` declares that every row is a trial.",
    )
    drop: dict[str, Condition] = Field(
        default={}, description="Drop the rows that meet any condition, written as for `keep`."
    )
    recode: dict[str, dict[Code, Code | None]] = Field(
        default={}, description="Values to replace, as {column: {old: new}}; null makes a blank."
    )
    scale: dict[str, FiniteFloat] = Field(
        default={}, description="Units, as {column: factor}: 0.001 turns milliseconds into seconds."
    )
    text: list[str] = Field(
        default=[], description="Columns kept as text even if they look like numbers."
    )
    visit_order: list[str | int] = Field(
        default=[],
        description="The order of a pattern's visits, where it is not that of their names.",
    )
    empty_rows: Literal["skip", "missing"] | None = Field(
        default=None,
        description="What an empty row is, in a file with no subject, visit or trial column.",
    )
    short_rows: Literal["pad", "refuse"] | None = Field(
        default=None, description="Whether a line with too few cells ends in empty ones."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark, where 1,234 or 1.234 could be read in two ways.",
    )
    separator: str | None = Field(
        default=None,
        min_length=1,
        max_length=1,
        description="The character between a text file's cells.",
    )
    header_line: int | None = Field(
        default=None, ge=1, description="The line that names the columns, counted from 1."
    )
    encoding: str = Field(
        default="utf-8-sig", description="A text file's encoding, such as cp1252."
    )
    sheet: str | None = Field(
        default=None, description="The sheet to read, if a workbook has several."
    )
    variable: str | None = Field(
        default=None, description="The variable to read, if a MAT, NumPy or R file has several."
    )

    @property
    def sort_keys(self) -> list[str]:
        return [self.order_by] if isinstance(self.order_by, str) else self.order_by or []

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        """Validate a function's keywords, with a short error in place of pydantic's report."""
        return validate(cls, keywords, DataError)

    def sources(self) -> dict[str, str]:
        """For each column that gets a new name, its name in the file."""
        sources = {new: old for old, new in self.rename.items()}
        if len(sources) < len(self.rename):
            raise DataError("`rename` gives two columns the same name.")
        roles = {"subject": self.subject, "visit": self.visit, "trial": self.trial}
        return sources | {role: sources.get(name, name) for role, name in roles.items() if name}

    def columns_by_setting(self) -> dict[str, list[str]]:
        """The columns that each setting on cells refers to."""
        settings = {
            "missing": self.missing if isinstance(self.missing, dict) else (),
            "keep": self.keep or (),
            "drop": self.drop,
            "recode": self.recode,
            "scale": self.scale,
            "text": self.text,
            "order_by": self.sort_keys,
        }
        return {setting: list(columns) for setting, columns in settings.items()}
