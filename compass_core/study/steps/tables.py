"""Gathering the shards' summaries into the study's tables."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ...errors import CellError
from ...io.files import write_csv
from ...io.origins import locate
from ...io.patterns import natural_key
from ..storage.files import remove, write_json
from ..study import WORK, Record, Study, estimates_table

_FIT = ["trials", "n_free", "log_likelihood", "converged"]


def fits_table(records: Iterable[Record]) -> pd.DataFrame:
    rows = [
        (r.subject, r.model, "failed", None, None, None, None, r.note, None)
        if r.failure
        else (
            r.subject,
            r.model,
            "flagged" if r.flags else "ok",
            *(getattr(r, name) for name in _FIT),
            r.note,
            "/".join(Path(r.path).parts[-3:]),
        )
        for r in records
    ]
    table = pd.DataFrame(rows, columns=["subject", "model", "status", *_FIT, "note", "file"])
    return table.astype({"trials": "Int64", "n_free": "Int64"})


def collect(study: Study) -> None:
    records = [_located(study, record) for record in study.records()]
    records += [
        Record(subject, model, "", "", reason)
        for subject, reason in study.plan["unread"].items()
        for model in study.model_names or [""]
    ]
    records.sort(key=lambda record: natural_key(record.subject))
    _remove_leftovers(study)
    outcome = {
        "failures": [(r.subject, r.model, r.failure) for r in records if r.failure],
        "flagged": [(r.subject, r.model, r.note) for r in records if r.flags],
    }
    write_json(outcome, study.work / "outcome.json")
    write_csv(fits_table(records), study.folder / "fits.csv")
    write_csv(estimates_table(records), study.folder / "estimates.csv")


def _located(study: Study, record: Record) -> Record:
    if not isinstance(record.failure, list):
        return record
    reason = locate(CellError(*record.failure), study.store.rows(record.subject))
    return record._replace(failure=reason)


def _remove_leftovers(study: Study) -> None:
    """Delete the stored work of subjects, models and shards that have left, and of killed jobs."""
    stems, models, work = set(study.stems.values()), study.model_names, study.work
    stored = work.glob("store/*/*/*.json")
    remove([file for file in stored if file.stem not in stems or file.parent.name not in models])
    for stage in ("fitted", "assessed", "recovered"):
        remove([file for file in work.glob(f"{stage}/*.json") if file.stem not in study.shards])
    for folder in ("fits/*", f"{WORK}/store/fit/*", f"{WORK}/fitted", f"{WORK}/made/fit"):
        remove(list(study.folder.glob(f"{folder}/.*.{'?' * 12}.tmp")))
