"""The fitting job: one shard's subjects, one at a time, skipping each fit that is still good."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from tqdm import tqdm

from ...api import fit
from ...errors import CellError, CompassError
from ...results.columns import data_digest, stored_columns
from ..storage.digests import FITTING_CODE, code_digest, digest
from ..storage.files import making, read_json, write_json
from ..study import ESTIMATE_COLUMNS, Record, Study


def fit_shard(study: Study, shard: str) -> None:
    label, records, fitted = f"{study.name}, shard {shard}", [], 0
    progress = tqdm(
        study.plan["shards"][shard],
        label,
        delay=5,
        mininterval=5,
        bar_format="{desc}: {n} of {total} subjects, {remaining} left\n",
    )
    with (
        FileLock(study.work / "locks" / shard),  # a job can outlive a killed run
        making(study.folder, f"fit/{shard}", retire=False) as made,
    ):
        for subject in progress:
            rows = study.store.rows(subject)
            for name, entry in study.plan["models"].items():
                data = data_digest(stored_columns(study.model(name), rows))
                key = digest(data, entry, code_digest(*FITTING_CODE))
                if (record := _kept(study, name, subject, key)) is None:
                    record, fitted = _refit(study, name, subject, key, rows), fitted + 1
                records.append(record)
        made += [Path(record["path"]) for record in records if record["failure"] is None]
        write_json(records, study.summary_path(shard))
    print(f"{label}: {fitted} fitted, {len(records) - fitted} up to date", file=sys.stderr)


def _kept(study: Study, model: str, subject: str, key: str) -> dict[str, Any] | None:
    record = read_json(study.cache_path("fit", model, subject))
    path = study.fit_path(model, subject)
    if record and record["key"] == key and (record["failure"] is not None or path.exists()):
        return record | {"path": str(path)}  # the study may have been renamed
    return None


def _refit(study: Study, model: str, subject: str, key: str, rows: pd.DataFrame) -> dict[str, Any]:
    path, note = study.fit_path(model, subject), study.cache_path("fit", model, subject)
    # The note vouches for the file, so it goes first and comes back last.
    note.unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    record = Record(subject, model, key, str(path), trials=len(rows))

    def fitted() -> dict[str, Any]:
        try:
            result = fit(study.model(model), rows, **study.fit_options(model))
        except CellError as fault:  # its line in the file may move, so that is looked up later
            return {"problem": [fault.problem, int(fault.row), fault.column]}
        result.save(path)
        values = (result.data[name].tolist() for name in ESTIMATE_COLUMNS)
        summary = ("log_likelihood", "n_free", "converged", "flags")
        return {name: getattr(result, name) for name in summary} | {
            "estimates": tuple(zip(*values, strict=True))
        }

    outcome = guarded(fitted)
    record = record._replace(failure=outcome.pop("problem", None), **outcome)
    write_json(record._asdict(), note)
    return record._asdict()


def guarded(compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A subject's fault becomes its "problem", and costs no other result."""
    try:
        return compute()
    except (OSError, MemoryError):  # the machine's fault, which must not be kept as the subject's
        raise
    except CompassError as fault:
        return {"problem": str(fault)}
    except Exception as fault:
        traceback.print_exc()
        return {"problem": f"unexpected error in compass-core: {fault!r}"}
