"""Text files whose cells lie between commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import DataError
from .cells import trimmed
from .grid import HEAD, Grid, Row, filled, find_header, grid_of_rows
from .options import TableOptions
from .origins import place

E_PRIME = (
    "Open the run's .edat file in E-DataAid, or join several with E-Merge, and export it as "
    "tab-delimited text. Read that, with `encoding: utf-16` if it was saved as Unicode."
)


def read_text(path: Path, options: TableOptions) -> Grid:
    text = path.read_text(encoding=options.encoding).removeprefix("\ufeff")
    if "\0" in text:
        raise DataError(f"{path} holds zero bytes: it is damaged, or needs `encoding: utf-16`.")
    if text.startswith("*** Header Start ***"):
        raise DataError(f"{path} is an E-Prime log, not a table. {E_PRIME}")
    first = options.header_line or 1
    head = [line[0] for line in islice(re.finditer(r".*\n|.+", text), first + HEAD)]
    separator = options.separator or _find_separator(head[first - 1 :])
    sample = _split(head[first - 1 :], separator, first)
    line, header = find_header(path, filled(sample), options.header_line)
    body = text[sum(map(len, head[:line])) :]
    if columns := _parse_regular(body, separator, header):
        return Grid(header, columns, np.arange(len(columns[0])) + line + 1)

    rows = list(_split(io.StringIO(body), separator, line + 1, check=path))
    width = len(header)
    # Between spaces an empty cell leaves no trace, so it could have been anywhere in the row.
    by_rule = separator != " " and _trims_its_rows(filled(rows), width, body.endswith("\n"))
    rows = _padded(
        path, rows, width, options.short_rows == "pad" if options.short_rows else by_rule
    )
    if width > 1:
        rows = [row for row in rows if len(row[1]) > 1]  # a line with no cells is only spacing
    # A table of responses alone, such as rt and correct, has nothing to write on a missed trial.
    responses_only = width <= 2 and all(cells for _, cells in rows)
    return grid_of_rows(path, header, rows, options, "missing" if responses_only else None)


def _parse_regular(body: str, separator: str, header: list[str]) -> list[pa.ChunkedArray] | None:
    """The columns of the usual file, with one full row on each line, by Arrow's fast parser."""
    if separator == " " or ('"' in body and (f'{separator} "' in body or body.count('"') % 2)):
        return None
    if body.endswith("\n\n"):
        body = body.rstrip("\n")
    names = list(map(str, range(len(header))))
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values='"' in body
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    if '"' in body and len(columns[0]) != body.count("\n") + (not body.endswith("\n")):
        return None
    # An empty row or a repeated header would show in every column, so one without any settles it.
    for name, column in zip(header, columns, strict=True):
        suspects = pa.array(["", name.strip()], pa.string())
        if not any(pc.is_in(trimmed(own).unique(), suspects).true_count for own in column.chunks):
            return columns
    return None


def _split(
    lines: Iterable[str], separator: str, first: int = 1, check: Path | None = None
) -> Iterator[Row]:
    """The rows, each with the line on which it starts."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    csv.field_size_limit(2**31 - 1)  # jsPsych keeps whole pages and recordings in a cell
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(check))
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise DataError(f"{check}, line {line}: a quotation mark is unmatched ({error}).") from None


def _find_separator(head: list[str]) -> str:
    """The separator that gives the longest run of equally wide rows."""
    text = "".join(head)
    present = [separator for separator in "\t;,|" if separator in text]
    if len(present) == 1 and " " not in text:
        return present[0]

    def longest_run(separator: str) -> int:
        widths = [len(cells) for _, cells in filled(_split(head, separator))]
        run = max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)
        # Spaces are everywhere, so they must split most lines to count.
        return 0 if separator == " " and 2 * run <= len(widths) else run

    return max([*(present or ","), " "], key=longest_run)


def _padded(path: Path, rows: list[Row], width: int, pad: bool) -> list[Row]:
    """The rows at the header's width. Unless `pad`, a short one is an error."""
    for line, cells in filled(rows):
        short = len(cells) < width
        if (short and not pad) or "".join(cells[width:]).strip():
            raise DataError(
                f"{place(path, line)} has {len(cells)} cells, but the header has {width}. Complete "
                "or delete the line; if the header was misread, set `header_line` or `separator`."
                + " If the export leaves off empty cells at the end, set `short_rows: pad`."
                * short
            )
    return [
        (line, cells + [""] * (width - len(cells)) if "".join(cells).strip() else cells)
        for line, cells in rows
    ]


def _trims_its_rows(rows: list[Row], width: int, ends_whole: bool) -> bool:
    """Whether empty cells are left off by rule: many rows are short, and none ends in one."""
    widths = [len(cells) for _, cells in rows]
    short = sum(own < width for own in widths)
    if not max(3, len(rows) / 50) <= short < len(rows) or not all(c[-1].strip() for _, c in rows):
        return False
    return ends_whole or widths[-1] == width or widths[-1] in widths[:-1]  # else it was cut off
