"""The parts of a report. A stage's section is a function of the study that yields them."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from .stamps import read_json, read_stamp, write_json
from .study import WORK, Study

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def draw_figures(study: Study) -> None:
    """Run every section, saving its figures and keeping the rest for the report."""
    from ..plots.style import save_figure

    folder = study.folder / "figures"
    folder.mkdir(exist_ok=True)
    parts: list[dict[str, Any]] = []
    stamp = read_stamp(study.work / "stamps" / "figures.json")
    _remove_retired(study, stamp["files"])
    for section in stamp["sections"]:
        for part in resolve_name(f"{__package__}.{section}")(study):
            content = part._asdict()
            if isinstance(part, Plot):
                if any(other.get("name") == part.name for other in parts):
                    raise ValueError(f"two figures are called {part.name!r}")
                save_figure(content.pop("figure"), folder / part.name)
            elif isinstance(part, Table):
                content |= _cells(content.pop("table"))
            parts.append({"kind": type(part).__name__.lower(), **content})
    write_json(parts, study.work / "parts.json")


def _remove_retired(study: Study, files: list[str]) -> None:
    """Delete the results of a stage that has been switched off, since they would go stale."""
    paths = [
        Path(file).relative_to(study.folder) for file in files if study.folder in Path(file).parents
    ]
    current = {str(own) for path in paths if path.parts[0] != WORK for own in (path, path.parts[0])}
    for name in set(read_json(study.work / "products.json") or ()) - current:
        if (retired := study.folder / name).is_dir():
            shutil.rmtree(retired)
        retired.unlink(missing_ok=True)
    write_json(sorted(current), study.work / "products.json")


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
