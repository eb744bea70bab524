"""Gathering the shards' summaries into the study's tables."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..errors import CellError
from ..io.files import file_stem, write_csv
from ..io.origins import locate
from ..io.patterns import natural_key
from .stamps import write_json
from .study import Record, Study

_ESTIMATE = ["parameter", "estimate", "std_error", "lower", "upper", "status"]
_FIT = ["trials", "n_free", "log_likelihood", "converged"]


def estimates_table(records: Iterable[Record]) -> pd.DataFrame:
    """A row for each parameter. A failed fit has one row, with the reason as its note."""
    rows = []
    for record in records:
        failed = [(None, None, None, None, None, "failed")] if record.failure else []
        note = _note(record)
        rows += [(record.subject, record.model, *row, note) for row in failed or record.estimates]
    return pd.DataFrame(rows, columns=["subject", "model", *_ESTIMATE, "note"])


def fits_table(records: Iterable[Record]) -> pd.DataFrame:
    rows = [
        (r.subject, r.model, "failed", None, None, None, None, _note(r), None)
        if r.failure
        else (
            r.subject,
            r.model,
            "flagged" if r.flags else "ok",
            *(getattr(r, name) for name in _FIT),
            _note(r),
            "/".join(Path(r.path).parts[-3:]),
        )
        for r in records
    ]
    table = pd.DataFrame(rows, columns=["subject", "model", "status", *_FIT, "note", "file"])
    return table.astype({"trials": "Int64", "n_free": "Int64"})


def _note(record: Record) -> str:
    return record.failure or "; ".join(record.flags)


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
        "flagged": [(r.subject, r.model, _note(r)) for r in records if r.flags],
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
    """Delete what belongs to subjects and models that left the study, or to a killed job."""
    stems = set(map(file_stem, study.subjects))
    caches = [folder for folder in (study.work / "cache").glob("*") if folder.is_dir()]
    for parent in (*caches, study.folder / "fits"):
        for folder in parent.glob("*/"):
            if folder.name not in study.model_names:
                shutil.rmtree(folder)
                continue
            for file in folder.iterdir():
                is_ours = file.suffix in (".nc", ".json")
                # Other stages may be writing to their caches by now.
                is_partial = file.suffix == ".tmp" and parent.name in ("fit", "fits")
                if is_partial or (is_ours and file.stem not in stems):
                    file.unlink()
    for shard in {path.stem for path in study.work.glob("fitted/*.jsonl")} - set(study.shards):
        study.summary_path(shard).unlink()
