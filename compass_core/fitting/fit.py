"""Fitting a model to a table."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..engine.inference import Update
from ..errors import CellError, CompassError, DataError, did_you_mean
from ..model.design import Design
from ..model.model import Model, ModelLike, load_model
from ..model.timeline import identifiers
from .methods import Censoring, Method, Settings, search
from .result import Fit
from .starts import starting_values


def fit(
    model: ModelLike,
    table: pd.DataFrame,
    *,
    method: Method | None = None,
    update: Update = "ep",
    censoring: Censoring = "likelihood",
    iterations: int | None = None,
    starts: int | None = None,
    start: Mapping[str, float] | pd.Series | None = None,
    seed: int = 0,
    gap: int | None = None,
) -> Fit:
    """Estimate a model's free parameters and infer its states.

    Several subjects in the table are one group, in which each subject's state starts afresh.

    method: "accelerated" or plain "em". The default is "accelerated" where the other options allow.
    update: "ep", or the toolbox's rules "one_step" and "mode".
    censoring: by "likelihood", as "missing", or by "impute".
    iterations: the most to run (1,000), or with imputation the number to run (200).
    starts: how many starting points to try. By default one, and a few more if its result is
        flagged or a loading's sign is in doubt. `seed` fixes the random ones, and imputation.
    start: starting values by parameter, in place of the automatic ones.
    gap: join subjects by this many missing trials, instead of restarting their states.
    """
    method = method or ("accelerated" if update == "ep" and censoring != "impute" else "em")
    if iterations is None:
        iterations = 200 if censoring == "impute" else 1000
    settings = Settings(method, update, censoring, iterations, starts, seed, gap)
    settings.check()
    design = Design(load_model(model), table, gap=gap, drop_censored=censoring == "missing")
    if start is not None:
        _set_start(design, dict(start))
    if _in_blocks(design, settings):
        from ..groups.joint import fit_jointly

        return fit_jointly(design, settings)
    return Fit(design, settings, search(design, starting_values(design), settings))


def _in_blocks(design: Design, settings: Settings) -> bool:
    """Whether subjects have parameters of their own, and nothing but parameters in common."""
    spec = design.model.spec
    return (
        any(parameter.by == "subject" for parameter in spec.parameters.values())
        and len(design.subjects) > 1
        and (settings.method, settings.gap) == ("accelerated", None)
        and not any(state.common for state in spec.states.values())
    )


def _set_start(design: Design, values: Mapping[str, float]) -> None:
    parameters = design.parameters
    for name, value in values.items():
        for i in parameters.indices(name):
            if parameters.free[i]:
                if not parameters.lower[i] <= value <= parameters.upper[i]:
                    raise CompassError(f"start: {name} = {value:g} lies outside its bounds.")
                parameters.start[i] = value


def rows_by_subject(table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each subject's ID and row positions, in order of first appearance."""
    if "subject" not in table.columns or len(table) == 0:
        hint = did_you_mean("subject", table.columns)
        raise DataError(f"the table needs rows and a `subject` column.{hint}")
    codes, subjects = identifiers(table, "subject")
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return ((subjects[code], groups[code]) for code in pd.unique(codes))


def _fit_subject(
    model: Model, options: dict[str, Any], subject: str, rows: np.ndarray, table: pd.DataFrame
) -> Fit:
    try:
        return fit(model, table, **options)
    except CellError as fault:
        raise CellError(fault.problem, int(rows[fault.row]), fault.column, subject) from None
    except CompassError as fault:
        raise type(fault)(f"subject {subject!r}: {fault}") from None


def fit_each(
    model: ModelLike, table: pd.DataFrame, *, workers: int = 1, **options: Any
) -> dict[str, Fit]:
    """A separate fit for each subject, by ID. The options are those of `fit`.

    With `workers` above 1, subjects are shared among that many processes, with the same results.
    """
    if not isinstance(workers, int) or workers < 1:
        raise CompassError("workers must be a whole number, 1 or more.")
    subjects, rows = zip(*rows_by_subject(table), strict=True)
    work = partial(_fit_subject, load_model(model), options)
    arguments = subjects, rows, (table.iloc[own] for own in rows)
    if workers == 1:
        return dict(zip(subjects, map(work, *arguments), strict=True))
    with ProcessPoolExecutor(workers) as pool:
        fits = pool.map(work, *arguments, chunksize=1 + len(subjects) // (8 * workers))
        return dict(zip(subjects, fits, strict=True))
