"""One file of any format as a grid of text, so that all formats share one set of rules."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import DataError, did_you_mean
from .matlab import read_vectors
from .options import TableOptions
from .origins import place
from .reserved import RESERVED

_HEAD = 40  # the header is sought in this many lines
_NUMERIC = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")

Row = tuple[int, list[str]]  # a line number and its cells


class Grid(NamedTuple):
    header: list[str]
    columns: list[pa.Array | pa.ChunkedArray]
    lines: np.ndarray


def read_grid(path: Path, options: TableOptions, needed: Collection[str]) -> Grid:
    """Read a file by its suffix. `needed` picks among a MAT file's vectors of several lengths."""
    suffix = path.suffix.lower()
    if suffix in {".xls", ".ods", ".json", ".sav", ".rds", ".rda", ".psydat", ".gz", ".zip"}:
        raise DataError(f"{path}: {suffix} files are not read. Save the table as CSV or .xlsx.")
    try:
        if suffix in {".xlsx", ".xlsm"}:
            return _read_excel(path, options)
        if suffix in {".parquet", ".pq"}:
            return _read_parquet(path)
        if suffix == ".mat":
            vectors = read_vectors(path, needed)
            return _typed_grid(list(vectors), [_as_arrow(cells) for cells in vectors.values()])
        return _read_text(path, options)
    except DataError:
        raise
    except UnicodeError:
        raise DataError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text. Save it as UTF-8, or set "
            "`encoding` (cp1252 for Excel's plain CSV, utf-16 for its Unicode text and E-Prime)."
        ) from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise DataError(f"{path} cannot be read: {error}") from error


def _read_text(path: Path, options: TableOptions) -> Grid:
    text = path.read_text(encoding=options.encoding).removeprefix("\ufeff")
    if "\0" in text:
        raise DataError(f"{path} holds zero bytes: it is damaged, or needs `encoding: utf-16`.")
    first = options.header_line or 1
    head = [line[0] for line in islice(re.finditer(r".*\n|.+", text), first + _HEAD)]
    separator = options.separator or _find_separator(head[first - 1 :])
    sample = _split(head[first - 1 :], separator, first)
    line, header = _find_header(path, _filled(sample), options.header_line)
    body = text[sum(map(len, head[:line])) :]
    if columns := _parse_regular(body, separator, header):
        return Grid(header, columns, np.arange(len(columns[0])) + line + 1)

    rows = list(_split(io.StringIO(body), separator, line + 1, check=path))
    width = len(header)
    _refuse_ragged(path, _filled(rows), width)
    if width > 1:
        rows = [row for row in rows if len(row[1]) > 1]  # a line with no cells is only spacing
    # A table of responses alone, such as rt and correct, has nothing to write on a missed trial.
    responses_only = width <= 2 and all(cells for _, cells in rows)
    return _grid(path, header, rows, options, "missing" if responses_only else None)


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
        if not pc.any(pc.is_in(pc.utf8_trim_whitespace(column), suspects)).as_py():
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


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if "".join(row[1]).strip()]


def _find_separator(head: list[str]) -> str:
    """The separator that gives the longest run of equally wide rows."""
    text = "".join(head)
    present = [separator for separator in "\t;,|" if separator in text]
    if len(present) == 1 and " " not in text:
        return present[0]

    def longest_run(separator: str) -> int:
        widths = [len(cells) for _, cells in _filled(_split(head, separator))]
        run = max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)
        # Spaces are everywhere, so they must split most lines to count.
        return 0 if separator == " " and 2 * run <= len(widths) else run

    return max([*(present or ","), " "], key=longest_run)


def _find_header(path: Path, rows: list[Row], stated: int | None) -> Row:
    """The first row with the most names: a title has fewer, and trials have numbers."""
    if not rows:
        raise DataError(f"{path} is empty" + (f" from line {stated} on." if stated else "."))
    if stated:
        return rows[0]
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    best, most = rows[0], 0
    for row in rows:
        names = {cell for cell in map(str.strip, row[1]) if cell and not _NUMERIC.fullmatch(cell)}
        too_wide = len(names) > width and row is not rows[-1] and len(names) > len(rows[-1][1])
        if len(names) > most and not too_wide:
            best, most = row, len(names)
        if most >= width:
            break
    numbers = sum(bool(_NUMERIC.fullmatch(cell.strip())) for cell in best[1])
    if numbers >= most:
        raise DataError(
            f"{path}: no line names the columns. Add a header, or set `header_line` or `separator`."
        )
    return best


def _refuse_ragged(path: Path, rows: list[Row], width: int) -> None:
    for line, cells in rows:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise DataError(
                f"{place(path, line)} has {len(cells)} cells, but the header has {width}. Complete "
                "or delete the line; if the header was misread, set `header_line` or `separator`."
            )


def _grid(
    path: Path, header: list[str], rows: list[Row], options: TableOptions, empty: str | None = None
) -> Grid:
    """`empty` is what a row of empty cells is taken for, unless the settings or the IDs tell."""
    rows = [row for row in rows if row[1] != header]  # joined files repeat their header
    body = _filled(rows)
    rows = [row for row in rows if body and row[0] <= body[-1][0]]
    ids = {options.sources().get(role, role).casefold() for role in RESERVED}
    if len(body) < len(rows) and not ids & {name.strip().casefold() for name in header}:
        empty = options.empty_rows or empty
        if empty is None:
            line = next(line for line, cells in rows if not "".join(cells).strip())
            raise DataError(
                f"{place(path, line)} is empty, and no trial column tells whether it was a trial. "
                "Set `empty_rows` to `skip` or `missing`."
            )
        body = rows if empty == "missing" else body
    columns = [
        pa.array([cells[k] if k < len(cells) else "" for _, cells in body], pa.string())
        for k in range(len(header))
    ]
    return Grid(header, columns, np.array([line for line, _ in body], int))


def _read_excel(path: Path, options: TableOptions) -> Grid:
    cells = _sheet_cells(path, options.sheet, computed=False)
    formulas = [
        (r, c) for r, row in enumerate(cells) for c, cell in enumerate(row) if cell.data_type == "f"
    ]
    if formulas:
        cells = _sheet_cells(path, options.sheet, computed=True)
    for r, c in formulas:
        if cells[r][c].value is None and cells[r][c].data_type == "n":
            raise DataError(
                f"{place(path, r + 1)} has a formula that was never computed. "
                "Open the workbook in a spreadsheet program and save it."
            )
    width = max(map(len, cells), default=0)
    rows = [
        (line, [*map(_excel_text, row), *[""] * (width - len(row))])
        for line, row in enumerate(cells, 1)
        if line >= (options.header_line or 1)
    ]
    line, header = _find_header(path, _filled(rows)[:_HEAD], options.header_line)
    return _grid(path, header, [row for row in rows if row[0] > line], options)


def _sheet_cells(path: Path, name: str | None, computed: bool) -> list[tuple]:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=computed)) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        if name is None:
            used = [
                title
                for title, sheet in sheets.items()
                if any(any(row) for row in islice(sheet.values, 1000))
            ]
            if len(used) > 1:
                raise DataError(f"{path} has the sheets {used}. Set `sheet` to one of them.")
            name = (used or list(sheets))[0]
        if name not in sheets:
            raise DataError(
                f"{path} has no sheet {name!r}, only {list(sheets)}.{did_you_mean(name, sheets)}"
            )
        return list(sheets[name].iter_rows())


def _excel_text(cell: Any) -> str:
    text = _text(cell.value)
    if text.isdigit() and not cell.number_format.strip("0"):  # an ID shown as 007 is stored as 7
        return text.zfill(len(cell.number_format))
    return text


def _read_parquet(path: Path) -> Grid:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        table = file.read()
    return _typed_grid(table.column_names, table.columns)


def _as_arrow(cells: np.ndarray) -> pa.Array:
    return pa.array(list(map(_text, cells)) if cells.dtype.kind in "OU" else cells)


def _typed_grid(header: list[str], columns: list[Any]) -> Grid:
    return Grid(header, list(map(_column_text, columns)), np.arange(len(columns[0])) + 1)


def _column_text(column: Any) -> Any:
    """Numbers are written with the digits that read back exactly, and whole ones in full."""
    if pa.types.is_nested(column.type) or pa.types.is_duration(column.type):
        return pa.array(list(map(_text, column.to_pylist())), pa.string())
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string()).fill_null("")
    column = column.cast(pa.float64())
    whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
    integers = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.string())
    others = pc.if_else(pc.is_nan(column), None, column).cast(pa.string())
    return pc.coalesce(integers, others, "")


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
