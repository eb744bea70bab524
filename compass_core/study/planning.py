"""Deciding what has to be fitted, while Snakemake builds its graph of jobs.

Starting a job costs as much as dozens of fits, so subjects are fitted in shards. Each shard's job
depends on a stamp that lists its subjects' digests, the models and the fitting code.
"""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from ..documents import parse_yaml
from ..errors import CompassError
from ..io.files import file_stem
from ..io.patterns import find_files, natural_key
from .config import StudyConfig
from .stamps import (
    FITTING_CODE,
    PACKAGE,
    code_digest,
    digest,
    file_digest,
    read_json,
    read_stamp,
    write_stamp,
)
from .study import Study

FITS_PER_SHARD = 100
MOST_SHARDS = 8

_READING_CODE = (
    "io",
    "model/builtin/*.yaml",
    "study/planning.py",
    "study/sources.py",
    "study/store.py",
)


def update_plan(study: Study) -> None:
    """Bring the study's stamps up to date. The table is read only if something it needs changed."""
    config, store = study.config, study.work / "trials.arrow"
    for folder in (study.folder, study.work, study.work / "fitted"):
        for partial in folder.glob(".*.tmp"):  # left by a kill
            partial.unlink(missing_ok=True)
    settings = [config.model_dump(exclude_unset=True), study.published_data]
    write_stamp(settings, study.work / "config.json")
    source = _source_digest(config)
    models = [(entry.model_dump(), model_digest(entry.model)) for entry in config.models]
    code = code_digest(*FITTING_CODE, *_READING_CODE)
    stages = repr((config.analysis.tests, config.groups))  # checked along with the models
    inputs = digest(source, models, config.units, config.shards, code, stages)
    plan = read_stamp(study.work / "plan.json")
    needs_store = config.has_data and not config.data.simulate
    if not plan or plan["inputs"] != inputs or (needs_store and not store.exists()):
        (study.work / "plan.json").unlink(missing_ok=True)  # it must never outlive its store
        plan = {"inputs": inputs} | make_plan(study, source)
        write_stamp(plan, study.work / "plan.json")
    study.plan = plan

    participants = config.participants and (
        config.participants.model_dump(),
        file_digest(config.participants.path),
    )
    write_stamp([plan["trials"], participants], study.work / "data.json")
    if config.data.simulate:
        lost = not (store.exists() and (study.work / "truth.json").exists())
        write_stamp(source, study.work / "simulation.json", force=lost)
    else:
        (study.work / "simulation.json").unlink(missing_ok=True)
    roster = [list(plan["shards"]), list(plan["models"]), plan["unread"]]
    write_stamp(roster, study.work / "roster.json")
    stored = {model: _listing(study.folder / "fits" / model) for model in plan["models"]}
    for shard, subjects in plan["shards"].items():
        task = {
            "subjects": {subject: plan["subjects"][subject] for subject in subjects},
            "models": plan["models"],
            "code": code_digest(*FITTING_CODE),
            "records": code_digest("study/fits.py"),
        }
        spoilt = _is_spoilt(study, shard, task, stored)
        write_stamp(task, study.work / "shards" / f"{shard}.json", force=spoilt)


def make_plan(study: Study, source: str) -> dict[str, Any]:
    """Read the models and the trials.

    models: each one's text and options.  subjects: a digest of each one's rows.
    unread: why a subject is left out.    shards: each one's subjects.
    trials: a digest of the whole table.
    """
    from ..io.netcdf import data_digest, stored_columns
    from ..io.trials import split_subjects
    from .sources import load_models, load_trials
    from .store import store_trials

    config, models = study.config, load_models(study.config)
    subjects: dict[str, str] = {}
    unread: dict[str, str] = {}
    trials: str | None = source
    if config.data.simulate:  # a job draws the trials, since that needs the compiled engine
        subjects = dict.fromkeys(config.data.simulate.members(), source)
    elif config.has_data:
        table, unread = load_trials(config, models, study.published_data)
        store_trials(table, study.work / "trials.arrow")
        trials = file_digest(study.work / "trials.arrow")
        readers = {frozenset(model.columns): model for model in models.values()}.values()
        for subject, rows in split_subjects(table):
            subjects[subject] = digest([data_digest(stored_columns(m, rows)) for m in readers])
    subjects = {subject: subjects[subject] for subject in sorted(subjects, key=natural_key)}
    return {
        "models": {
            entry.name: {"text": models[entry.name].text, "options": entry.options()}
            for entry in config.models
        },
        "subjects": subjects,
        "unread": unread,
        "shards": share_out(list(subjects), len(models), config.shards) if models else {},
        "trials": trials,
    }


def share_out(subjects: list[str], n_models: int, count: int | None) -> dict[str, list[str]]:
    """A subject's shard follows from its ID, so a newcomer moves nobody."""
    if count is None:
        count = 1
        while count < MOST_SHARDS and count * FITS_PER_SHARD < len(subjects) * n_models:
            count *= 2
    shards: dict[int, list[str]] = {}
    for subject in subjects:
        shards.setdefault(zlib.crc32(subject.encode()) % count, []).append(subject)
    return {str(number): shards[number] for number in sorted(shards)}


def _source_digest(config: StudyConfig) -> str:
    source = config.data
    if source.simulate:
        code = code_digest(*FITTING_CODE, "study/simulated.py", "study/store.py")
        return digest(
            source.model_dump(exclude_unset=True), model_digest(source.simulate.model), code
        )
    files = find_files(source.path, config.visit_order) if source.path else {}
    options = config.table_options().model_dump()
    return digest(source.model_dump(), options, [(file, file_digest(file)) for file in files])


def model_digest(source: Any) -> str:
    """Of a model's file and those that it extends, found without importing the engine."""
    folder, chain = Path(), {}
    document = source if isinstance(source, dict) else {"extends": source}
    while isinstance(document, dict) and (base := document.get("extends")):
        if isinstance(base, dict):
            document = base
            continue
        builtin = PACKAGE / "model" / "builtin" / f"{base}.yaml"
        path = builtin if Path(str(base)).name == base and builtin.is_file() else folder / str(base)
        if path.resolve() in chain:
            break
        chain[path.resolve()], folder = file_digest(path), path.parent
        try:
            document = parse_yaml(path.read_bytes())
        except (OSError, CompassError):  # loading the model will report it
            break
    return digest(source, list(chain.values()))


def _listing(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208 (names are enough)


def _is_spoilt(study: Study, shard: str, task: dict[str, Any], stored: dict[str, set[str]]) -> bool:
    """Whether the shard's summary answers another task, or one of its fits has been deleted."""
    try:
        with study.summary_path(shard).open() as summary:
            if summary.readline() != json.dumps(digest(task)) + "\n":
                return True
    except FileNotFoundError:
        return True
    for subject in task["subjects"]:
        name = f"{file_stem(subject)}.nc"
        for model, names in stored.items():
            if name not in names:
                record = read_json(study.cache_path("fit", model, subject))
                if not record or record["failure"] is None:
                    return True
    return False
