"""What the text of a cell means: a blank, a number or a word.

A cell's meaning follows from the cell and, for 1,234 alone, from the same subject's other cells.
It never follows from another subject's, so adding a subject cannot change anybody's fit.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .options import Code, Condition, Range

BLANKS = ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"]
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_NUMBER = r"(?i)^([+\-−.,\d]|inf|true$|false$)"
_WITH_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_WITH_POINT = r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$",
    ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$",
}
# YAML reads these words as booleans, so a boolean in the settings stands for all of them.
_YAML_WORDS = {True: "(?i)^(true|yes|on)$", False: "(?i)^(false|no|off)$"}


@dataclass
class Column:
    """Cells as text (null where blank), and their values (NaN where blank or not a number)."""

    text: pa.Array
    numbers: np.ndarray

    @classmethod
    def of_labels(cls, text: pa.Array, blanks: list[str]) -> Self:
        """Cells that stay text whatever they look like."""
        return cls(_plain_spaces(_without(text, blanks)), np.full(len(text), np.nan))

    @classmethod
    def of_values(cls, text: pa.Array, units: np.ndarray, decimal: str | None) -> Self:
        """Cells read as numbers where they can be. `units` numbers each row's subject and file."""
        text = _without(text, BLANKS)
        if decimal != "," and (numbers := _all_numbers(text)) is not None:
            return cls(text, numbers)
        text = _plain_spaces(text)
        if not _like(text, _MAYBE_NUMBER).any():
            return cls(text, np.full(len(text), np.nan))
        text = _with_decimal_points(text, units, decimal)
        text = pc.if_else(_like(text, "(?i)^true$"), "1", text)
        text = pc.if_else(_like(text, "(?i)^false$"), "0", text)
        if (signed := _like(text, r"^−[\d.]")).any():
            text = pc.if_else(signed, pc.replace_substring(text, "−", "-"), text)
        return cls(text, _floats(pc.if_else(_like(text, _NUMBER), text, None)))

    @property
    def blank(self) -> np.ndarray:
        return self.text.is_null().to_numpy(zero_copy_only=False)

    def like(self, expression: str) -> np.ndarray:
        return _like(self.text, expression)

    def meets(self, condition: Condition | list[Code]) -> np.ndarray:
        """Which cells equal a code (numbers by value), one of a list, or lie in a range."""
        if condition is None:
            return self.blank
        if isinstance(condition, list):
            return np.any([np.zeros(len(self.text), bool), *map(self.meets, condition)], axis=0)
        if isinstance(condition, Range):
            return (condition.min <= self.numbers) & (self.numbers <= condition.max)
        if isinstance(condition, bool):
            return (self.numbers == condition) | self.like(_YAML_WORDS[condition])
        word = str(condition).strip()
        same = pc.equal(self.text, word).fill_null(False).to_numpy(zero_copy_only=False)
        return same | (self.numbers == _value(word))

    def replaced(self, where: np.ndarray, code: Code | None) -> Self:
        if not where.any():
            return self
        word = None if code is None else str(int(code) if isinstance(code, bool) else code)
        text = pc.if_else(where, pa.scalar(word, pa.string()), self.text)
        return type(self)(text, np.where(where, _value(word or ""), self.numbers))

    def recoded(self, codes: dict[Code, Code | None]) -> Self:
        """Every old value is looked up before any is replaced, so codes can be swapped."""
        column = self
        for old, new in codes.items():
            column = column.replaced(self.meets(old), new)
        return column

    def scaled(self, factor: float) -> Self:
        # Dividing by 1000 gives the very number that a file in seconds would; times 0.001 does not.
        divide = factor != 0 and (1 / factor).is_integer()
        numbers = self.numbers / (1 / factor) if divide else self.numbers * factor
        text = pc.if_else(np.isnan(numbers), self.text, pa.array(numbers).cast(pa.string()))
        return type(self)(text, numbers)

    def values(self, rows: np.ndarray, as_text: bool) -> np.ndarray | pd.Series:
        """The chosen rows: numbers if every one is a number or blank, and otherwise text."""
        if not as_text and not (rows & np.isnan(self.numbers) & ~self.blank).any():
            return self.numbers.copy() if rows.all() else self.numbers[rows]
        return pd.Series(self.text if rows.all() else self.text.filter(rows), dtype="str")


def numbers_if_possible(column: pd.Series) -> pd.Series:
    """A text column as numbers, if it holds nothing else."""
    numbers = _all_numbers(pa.array(column))
    return column if numbers is None else pd.Series(numbers, column.index)


def doubtful_points(written: dict[str, pa.Array], units: np.ndarray) -> dict[str, np.ndarray]:
    """By column, the cells like 1.234 of subjects whose other numbers have decimal commas."""
    commas = np.zeros(len(units), bool)
    for text in written.values():
        if _holds(text, ","):
            commas |= _like(text, _WITH_COMMA) & ~_like(text, _THOUSANDS)
    if not commas.any():
        return {}
    commas = anywhere_in_unit(commas, units)
    doubtful = {}
    for name, text in written.items():
        either = _like(text, _THOUSANDS)
        points = _like(text, _WITH_POINT)
        doubtful[name] = commas & either & points & ~anywhere_in_unit(points & ~either, units)
    return doubtful


def comma_hint(cell: object) -> str:
    """Advice for a number that was left as text because its comma could mean two things."""
    if isinstance(cell, str) and "," in cell and re.fullmatch(r"[+-]?[\d.,]+\d", cell):
        return f" If {cell} is a number, set `decimal` to the file's decimal mark, ',' or '.'."
    return ""


def anywhere_in_unit(flags: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, whether any row of its unit is flagged."""
    return np.isin(units, units[flags])


def _with_decimal_points(text: pa.Array, units: np.ndarray, decimal: str | None) -> pa.Array:
    if decimal is not None:
        ungrouped = pc.replace_substring(text, "," if decimal == "." else ".", "")
        text = pc.if_else(_like(text, _GROUPED[decimal]), ungrouped, text)
    if decimal == "." or not _holds(text, ","):
        return text
    commas = _like(text, _WITH_COMMA)
    if decimal is None:
        either = _like(text, _THOUSANDS)
        proven = anywhere_in_unit(commas & ~either, units)
        commas &= ~either | (proven & ~anywhere_in_unit(_like(text, _WITH_POINT), units))
    return pc.if_else(commas, pc.replace_substring(text, ",", "."), text)


def trimmed(text: pa.Array) -> pa.Array:
    codes = _bytes(text)
    plain = codes.min(initial=33) > 32 and codes.max(initial=0) < 128
    return text if plain else pc.utf8_trim_whitespace(text)


def _bytes(text: pa.Array) -> np.ndarray:
    """A quick look at the raw bytes spares most columns a search cell by cell."""
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def _holds(text: pa.Array, character: str) -> bool:
    return character.encode() in _bytes(text).tobytes()


def _plain_spaces(text: pa.Array) -> pa.Array:
    """A pasted no-break space would make a second level that looks just like the first."""
    return pc.replace_substring(text, "\xa0", " ") if _holds(text, "\xa0") else text


def _without(text: pa.Array, blanks: list[str]) -> pa.Array:
    if _bytes(text).max(initial=0) <= ord("9"):  # every other blank has a letter
        blank = pc.equal(pc.binary_length(text), 0)
    else:
        blank = pc.is_in(text, pa.array(blanks))
    return pc.if_else(blank, None, text) if blank.true_count else text


def _like(text: pa.Array, expression: str) -> np.ndarray:
    levels = text.dictionary_encode(null_encoding="encode")  # words repeat: test each once
    found = pc.match_substring_regex(levels.dictionary, expression).fill_null(False)
    return found.to_numpy(zero_copy_only=False)[levels.indices.to_numpy()]


def _all_numbers(text: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        _floats(text[:100])  # a cast that fails on every cell is slow to say so
        return _floats(text)
    return None


def _floats(text: pa.Array) -> np.ndarray:
    return np.asarray(text.cast(pa.float64()))


def _value(word: str) -> float:
    truth = {"true": 1.0, "false": 0.0}.get(word.lower(), np.nan)
    return float(word) if re.match(_NUMBER, word) else truth
