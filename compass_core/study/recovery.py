"""The recovery stage: simulate each subject from their own fits, and refit every model."""

from functools import partial
from typing import Any

import pandas as pd

from ..analysis.recovery import CHOICES, ESTIMATES, Recovery, recover_subject
from ..io.files import write_csv
from ..plots.recovery import plot_confusion, plot_recovery
from .analysis import by_subject, gathered, guarded, rows_digest
from .analysis_config import RECOVERY_CODE, RECOVERY_TABLES
from .frames import stacked, to_columns
from .sections import Alert, Heading, Plot, Section, Table, counted
from .stamps import code_digest, read_json, write_json
from .study import Record, Study


def _truth(record: Record) -> dict[str, float] | str:
    if not record.converged:
        return "its fit failed" if record.failure is not None else "its fit did not converge"
    return {name: estimate for name, estimate, *_ in record.estimates}


def _recovered(study: Study, record: Record, rows: pd.DataFrame) -> dict[str, Any]:
    config, names = study.config.recovery, study.model_names
    recovery = recover_subject(
        {name: study.model(name) for name in names},
        record.subject,
        rows,
        {record.model: _truth(record)},
        config.runs,
        config.seed,
        config.task,
        {name: study.fit_options(name) for name in names},
    )
    return {name: to_columns(table) for name, table in recovery._asdict().items()}


def recover_shard(study: Study, shard: str) -> None:
    results = []
    for subject, records in by_subject(study, shard).items():
        rows = study.store.rows(subject)
        settings = [
            study.config.recovery,
            study.plan["models"],
            rows_digest(rows),
            code_digest(*RECOVERY_CODE),
        ]
        for record in records.values():
            compute = partial(guarded, partial(_recovered, study, record, rows))
            value = study.cached("recovery", record, settings, compute)
            results.append({"subject": subject, "model": record.model} | value)
    write_json(results, study.work / "recovered" / f"{shard}.json")


def _recovery(results: list[dict[str, Any]]) -> Recovery:
    done = [result for result in results if "problem" not in result]
    return Recovery(
        *(
            stacked(({}, result[name]) for result in done).reindex(columns=columns)
            for name, columns in zip(Recovery._fields, (ESTIMATES, CHOICES), strict=True)
        )
    )


def tabulate(study: Study) -> None:
    results = gathered(study, "recovered")
    recovery, folder = _recovery(results), study.folder / "recovery"
    for name in RECOVERY_TABLES:
        write_csv(getattr(recovery, name), folder / f"{name}.csv")
    write_json(results, study.work / "recovery.json")


def section(study: Study) -> Section:
    if not (study.config.recovery.runs and study.model_names):
        return
    results = read_json(study.work / "recovery.json")
    recovery = _recovery(results)
    failed = [result for result in results if "problem" in result]
    notes = pd.concat(
        [
            pd.Series([result["problem"] for result in failed], dtype=object),
            recovery.choices.query("criterion == 'aic' and note != ''")["note"],
        ]
    )
    for note, count in notes.value_counts().head(5).items():
        yield Alert(f"Recovery, {counted(count, 'time')}: {note}")
    if recovery.estimates.empty:
        return
    yield Heading("Recovery")
    design = (
        f"{counted(study.config.recovery.runs, 'run')} for each of "
        f"{counted(recovery.estimates['subject'].nunique(), 'subject')}, on their own trials and "
        "with their own estimates as the truth."
    )
    caption = f"Parameter recovery: {design} A refit without an interval counts against the cover."
    yield Table(recovery.parameters, caption, "recovery/parameters.csv")
    for model, own in recovery.estimates.groupby("model", sort=False):
        yield Plot(f"recovery_{model}", plot_recovery(own), f"Model {model}: {design}")
    if len(study.model_names) > 1:
        caption = f"How often each model is chosen, by the model that made the data: {design}"
        yield Plot(
            "confusion", plot_confusion(recovery.confusion), f"{caption} A dash: not compared."
        )
