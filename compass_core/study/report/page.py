"""One self-contained page for each study, and an index over them."""

import base64
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from ...errors import counted
from ...io.files import atomic_path
from ..storage.files import read_json, write_json
from ..study import RESULTS, WORK, Study


def _render(template: str, path: Path, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(
        counted=counted, version=version("compass-core"), **values
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _by_subject(problems: Iterable[Iterable[str]]) -> list[tuple[str, str, str]]:
    """One row for each subject and reason, with the models that it applies to."""
    models: dict[tuple[str, str], list[str]] = {}
    for subject, model, reason in problems:
        models.setdefault((subject, reason), []).append(model)
    return [(subject, ", ".join(names), reason) for (subject, reason), names in models.items()]


def _origin(study: Study) -> str:
    source = study.config.data
    if source.published:
        return f"published with the COMPASS toolbox ({source.published})"
    return source.path or "simulated"


def _explained(study: Study, name: str) -> dict[str, Any]:
    from .equations import equations, parameters

    spec = study.model(name).spec
    return study.plan["models"][name] | {
        "description": spec.description,
        "equations": list(equations(spec)),
        "parameters": parameters(spec),
    }


def write_report(study: Study, parts: list[dict[str, Any]]) -> None:
    outcome = read_json(study.work / "outcome.json")
    for part in parts:
        if part["kind"] == "plot":
            image = (study.folder / "figures" / f"{part['name']}.png").read_bytes()
            part["image"] = base64.b64encode(image).decode()
    about = {
        "name": study.name,
        "description": study.config.description,
        "origin": _origin(study),
        "subjects": len(study.subjects) + len(study.plan["unread"]),
        "models": study.model_names,
        "failed": len({subject for subject, _, _ in outcome["failures"]}),
        "flagged": len({subject for subject, _, _ in outcome["flagged"]}),
    }
    write_json(about, study.work / "about.json")
    _render(
        "report.html",
        study.folder / "report.html",
        study=about,
        parts=parts,
        failures=_by_subject(outcome["failures"]),
        flagged=_by_subject(outcome["flagged"]),
        models={name: _explained(study, name) for name in study.model_names},
    )


def write_index(*names: str) -> None:
    folders = [RESULTS / name for name in names]
    reported = [folder for folder in folders if (folder / "report.html").exists()]
    studies = filter(None, (read_json(folder / WORK / "about.json") for folder in reported))
    _render("index.html", RESULTS / "index.html", studies=list(studies))


def failure_lines(study: Study) -> Iterator[str]:
    """Each subject that failed, with the reason."""
    outcome = read_json(study.work / "outcome.json")
    if outcome and (failures := _by_subject(outcome["failures"])):
        count = len({subject for subject, _, _ in failures})
        yield f"{study.name}: {counted(count, 'subject')} FAILED\n"
        yield from (f"  {subject} ({models}): {reason}\n" for subject, models, reason in failures)
        yield "Mend their data, or leave them out with `drop: {subject: [...]}` in the config.\n"


def group_lines(study: Study) -> Iterator[str]:
    """The group fits and statistics that the data did not allow."""
    groups = read_json(study.work / "groups.json") if study.config.groups else None
    for name, result in groups["fits"].items() if groups else ():
        if "problem" in result:
            yield f"{study.name}: the group fit {name} FAILED: {result['problem']}\n"
    yield from (f"{study.name}: {alert}\n" for alert in (groups["alerts"] if groups else ()))
