"""The parts of a report. A stage's section is a function of the study that yields them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import CompassError
from ..plots.style import save_figure
from .functions import load_function
from .report.page import write_report
from .storage.files import making
from .study import Study

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_ROWS = 200


class Heading(NamedTuple):
    text: str


class Text(NamedTuple):
    text: str


class Alert(NamedTuple):
    """Shown at the top of the report, beside the failed and flagged subjects."""

    text: str


class Plot(NamedTuple):
    """Saved as `figures/<name>.png` and `.pdf`."""

    name: str
    figure: "Figure"
    caption: str


class Table(NamedTuple):
    """`file` names the CSV, relative to the study's folder, that holds the table in full."""

    table: "pd.DataFrame"
    caption: str
    file: str | None = None


Part = Heading | Text | Alert | Plot | Table
Section = Iterator[Part]


def draw_figures(study: Study) -> None:
    """Run every section, save its figures, and write the report."""
    parts: list[dict[str, Any]] = []
    with making(study.folder, "figures") as made:
        for section in study.plan["sections"]:
            for part in load_function(section)(study):
                content = part._asdict()
                if isinstance(part, Plot):
                    stem = study.folder / "figures" / part.name
                    if stem.parent.name != "figures" or Path(f"{stem}.png") in made:
                        raise CompassError(f"{part.name!r} is taken, or cannot name a figure.")
                    made += save_figure(content.pop("figure"), stem)
                elif isinstance(part, Table):
                    content |= _cells(content.pop("table"))
                parts.append({"kind": type(part).__name__.lower(), **content})
    write_report(study, parts)


def _cells(table: "pd.DataFrame") -> dict[str, Any]:
    shown = table.head(MOST_ROWS)
    rows = shown.astype(object).where(shown.notna(), "").itertuples(index=False)
    return {
        "columns": list(map(str, table.columns)),
        "numeric": [dtype.kind in "iuf" for dtype in table.dtypes],
        "rows": [list(map(_shown, row)) for row in rows],
        "total": len(table),
    }


def _shown(cell: object) -> str:
    if isinstance(cell, float) and math.isfinite(cell):
        return f"{cell:.1f}" if 1000 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return str(cell)
