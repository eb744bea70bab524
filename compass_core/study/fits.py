"""The fitting job: one shard's subjects, one at a time, skipping each fit that is still good."""

import json
import sys
import traceback
from typing import Any

import pandas as pd
from tqdm import tqdm

from ..errors import CellError, CompassError
from ..fitting.fit import fit
from ..io.files import atomic_path
from ..io.netcdf import data_digest, stored_columns, write_dataset
from .stamps import digest, lock, read_json, read_stamp, write_json
from .study import Record, Study


def fit_shard(study: Study, shard: str) -> None:
    lock(study.work / "shards" / f"{shard}.lock", wait=True)  # a job can outlive a killed run
    task = read_stamp(study.work / "shards" / f"{shard}.json")
    token = (study.work / "token").read_text()
    label, made = f"{study.name}, shard {shard}", 0
    progress = tqdm(
        task["subjects"],
        label,
        delay=5,
        mininterval=5,
        bar_format="{desc}: {n} of {total} subjects, {remaining} left\n",
    )
    with atomic_path(study.summary_path(shard)) as temporary, temporary.open("w") as summary:
        print(json.dumps(digest(task)), file=summary)
        for subject in progress:
            rows = study.store.rows(subject)
            for name, entry in task["models"].items():
                data = data_digest(stored_columns(study.model(name), rows))
                key = digest(data, entry, task["code"], token)
                if (record := _kept(study, name, subject, key)) is None:
                    record, made = _refit(study, name, subject, key, rows), made + 1
                print(json.dumps(record), file=summary)
    kept = len(task["subjects"]) * len(task["models"]) - made
    print(f"{label}: {made} fitted, {kept} up to date", file=sys.stderr)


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
    try:
        result = fit(study.model(model), rows, **study.fit_options(model))
        dataset = result.to_xarray()
    except CellError as fault:  # its line in the file may move, so that is looked up later
        record = record._replace(failure=[fault.problem, int(fault.row), fault.column])
    except CompassError as fault:
        record = record._replace(failure=str(fault))
    except (OSError, MemoryError):  # the machine's fault, which must not be kept as the subject's
        raise
    except Exception as fault:
        traceback.print_exc()
        record = record._replace(failure=f"unexpected error in compass-core: {fault!r}")
    else:
        write_dataset(dataset, path)
        columns = ("parameter", "estimate", "std_error", "lower", "upper", "status")
        values = (dataset.variables[name].values.tolist() for name in columns)
        record = record._replace(
            log_likelihood=float(result.log_likelihood),
            n_free=result.n_free,
            converged=bool(result.converged),
            flags=tuple(result.flags),
            estimates=tuple(zip(*values, strict=True)),
        )
    write_json(record._asdict(), note)
    return record._asdict()
