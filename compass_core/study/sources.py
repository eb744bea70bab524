"""Loading what a study's config names: its models and its trials."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..errors import DataError, ModelError, did_you_mean
from ..io.options import TableOptions
from ..io.published import PUBLISHED
from ..io.trials import read_subjects
from ..model.model import Model, load_model
from .config import StudyConfig


def load_models(config: StudyConfig) -> dict[str, Model]:
    models = {}
    for entry in config.models:
        try:
            models[entry.name] = load_model(entry.model, entry.columns)
        except ModelError as fault:
            raise ModelError(f"model {entry.name!r}: {fault}") from None
    return models


def read_files(
    path: str, options: TableOptions, models: Mapping[str, Model]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The trials, and why each subject that is left out could not be read."""
    wanted = {column for model in models.values() for column in model.columns}
    table, failures = read_subjects(path, options, wanted)
    if "subject" not in table:
        table.insert(0, "subject", Path(path).stem)
    return table, failures


def load_trials(
    config: StudyConfig, models: Mapping[str, Model], published_data: str | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    if config.data.path:
        return read_files(config.data.path, config.table_options(), models)
    if config.data.simulate:
        from .simulated import simulate_cohort

        return simulate_cohort(config.data.simulate)[0], {}
    name = str(config.data.published)
    if name not in PUBLISHED:
        raise DataError(f"{name!r} is not a published data set.{did_you_mean(name, PUBLISHED)}")
    return PUBLISHED[name](published_data), {}
