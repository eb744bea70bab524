"""A study's trials as they were read, stored so that a job can load one subject at a time."""

import json
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...io.cohort import Cohort, cohort
from ...io.files import atomic_path
from ...io.patterns import natural_key
from ...io.trials import read_participants, split_subjects
from ..config.schema import ParticipantsFile

_ROW = " row"  # no column that was read begins with a space


def store_trials(table: pd.DataFrame, path: Path) -> None:
    """Write one Arrow batch for each subject."""
    positions = table.groupby("subject", sort=False).indices
    subjects = sorted(positions, key=natural_key)
    plain = table.rename_axis(_ROW).reset_index()
    plain.attrs = {}
    whole = pa.Table.from_pandas(plain, preserve_index=False).combine_chunks()
    schema = whole.schema.with_metadata(
        {"about": json.dumps([subjects, table.attrs, table.index.name])}
    )
    with atomic_path(path) as temporary, pa.ipc.new_file(str(temporary), schema) as writer:
        for subject in subjects:
            writer.write_table(whole.take(positions[subject]))


class TrialStore:
    def __init__(self, path: Path) -> None:
        self._file = pa.ipc.open_file(pa.OSFile(str(path)))
        subjects, self._attrs, self._index = json.loads(self._file.schema.metadata[b"about"])
        self._batches = {subject: batch for batch, subject in enumerate(subjects)}

    def _frame(self, data: pa.Table | pa.RecordBatch) -> pd.DataFrame:
        frame = data.to_pandas(use_threads=False).set_index(_ROW)
        frame.attrs, frame.index.name = self._attrs, self._index  # these locate rows in files
        return frame

    def table(self) -> pd.DataFrame:
        return self._frame(self._file.read_all())

    def rows(self, subject: str) -> pd.DataFrame:
        return next(split_subjects(self._frame(self._file.get_batch(self._batches[subject]))))[1]


def _participants(file: ParticipantsFile, subjects: Collection[str]) -> pd.DataFrame:
    options = file.model_dump(exclude_unset=True, exclude={"path"})
    return read_participants(file.path, subjects, **options)


def cohort_of(trials: pd.DataFrame, file: ParticipantsFile | None) -> Cohort:
    known = trials["subject"].unique().tolist()
    return cohort(trials, None if file is None else _participants(file, known))


def participants_of(trials: pd.DataFrame, file: ParticipantsFile | None) -> pd.DataFrame:
    by_subject = trials.groupby("subject", sort=False)
    constant = (by_subject.nunique() <= 1).all()
    table = by_subject.first().loc[:, constant]
    if file is not None:
        listed = _participants(file, table.index).set_index("subject")
        table = table.drop(columns=listed.columns, errors="ignore").join(listed)
    table.attrs = {}
    return table.reset_index()
