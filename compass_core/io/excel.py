"""One sheet of an Excel workbook."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import DataError, did_you_mean
from .grid import HEAD, Grid, cell_text, filled, find_header, grid_of_rows
from .options import TableOptions
from .origins import place


def read_excel(path: Path, options: TableOptions) -> Grid:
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
    line, header = find_header(path, filled(rows)[:HEAD], options.header_line)
    return grid_of_rows(path, header, [row for row in rows if row[0] > line], options)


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
    text = cell_text(cell.value)
    if text.isdigit() and not cell.number_format.strip("0"):  # an ID shown as 007 is stored as 7
        return text.zfill(len(cell.number_format))
    return text
