"""Trial-wise regressors for fMRI and EEG."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ..engine.states import States
from ..errors import CompassError
from ..model.design import build_design
from ..model.expressions import Tree, parse
from ..model.spec import ModelSpec
from ..results.bands import averaged
from ..results.fit import Fit
from ..results.variables import KINDS
from .forecasts import forecaster
from .scores import one_ahead_scores

_PROBE = "the signal to read"

Reader = Callable[[np.ndarray, States], np.ndarray]  # from θ and the posterior, by step


def _error_in(tree: Tree, state: str, spec: ModelSpec) -> Tree | None:
    """The innermost sum that takes the state from something with a column in it."""
    for argument in tree.arguments:
        if inner := _error_in(argument, state, spec):
            return inner
    taken = any(term.text() == parse(f"-`{state}`").text() for term in tree.terms())
    columns = set(tree.names()) - {*spec.states, *spec.parameters}
    return tree if taken and columns else None


def _error_of(spec: ModelSpec, state: str) -> str | None:
    """A learner's outcome less its value, from either way of writing the delta rule."""
    tree = parse(spec.states[state].next)
    if error := _error_in(tree, state, spec):
        return error.text()
    terms = [term.arguments for term in tree.terms()]
    if len(terms) != 2 or any(term.kind != "*" for term in tree.terms()):
        return None
    for (kept, own), (rate, outcome) in (terms, terms[::-1]):
        both = kept.kind == rate.kind == "number" and np.isclose(kept.value + rate.value, 1)
        if own.value == state and (both or kept.text() == f"(1.0 - {rate.text()})"):
            return f"{outcome.text()} - {own.text()}"
    return None


def _signal(fit: Fit, expression: str) -> Reader:
    """An expression at the predicted states: the predictor of an observation that is never seen."""
    probe = {"family": "normal", "predictor": expression, "variance": 1}
    model = fit.model.update({"observations": {_PROBE: probe}})
    design = build_design(model, fit.table.assign(**{_PROBE: np.nan}), gap=fit.settings.gap)
    j = model.observations.index(_PROBE)
    return lambda theta, posterior: design.engine.predictors(theta, posterior.predicted)[:, j, 0]


def _signals(fit: Fit, given: Mapping[str, str]) -> dict[str, Reader]:
    spec, readers = fit.model.spec, {}
    for name, state in spec.states.items():
        if error := _error_of(spec, name):
            # 0 / 0 is blank, as the error is on a trial without an update.
            applies = f"(({state.when}) != 0)"
            gated = f"({error}) * {applies} / {applies}" if state.when else error
            readers[f"{name}_prediction_error"] = _signal(fit, gated)
    for name, expression in given.items():
        try:
            readers[name] = _signal(fit, expression)
        except CompassError as fault:
            problem = str(fault).removeprefix(f"observations.{_PROBE}.predictor: ")
            problem = problem.replace(f", {_PROBE}", "")
            raise CompassError(f"signals.{name}: {problem}") from None
    return readers


def _state_columns(fit: Fit, updates: np.ndarray, hold_parameters: bool) -> dict[str, np.ndarray]:
    design, labels = fit.design, fit.state_labels
    rows, slots = np.arange(len(updates)), design.by_row(design.engine.system.slots)
    elements: dict[str, np.ndarray | int] = {}
    for i, (name, state) in enumerate(fit.model.spec.states.items()):
        if state.by:  # as in the equations, the bare name is this trial's copy
            elements[name] = np.where(design.table.codes[state.by] < 0, -1, slots[:, i])
        elements |= {labels[e]: e for e in design.state_spans[i]}
    arrays: dict[str, np.ndarray] = {}
    for kind in KINDS:
        band = fit.states(kind, hold_parameters=hold_parameters).to_numpy()  # type: ignore[arg-type]
        arrays[kind], arrays[f"{kind}_sd"] = np.split(band, 4, axis=1)[:2]
    return {
        f"{name}_{what}": np.where(element < 0, np.nan, values[rows, element])
        for name, element in elements.items()
        for what, values in (arrays | {"update": updates}).items()
    }


def model_regressors(
    fit: Fit, signals: Mapping[str, str] | None = None, hold_parameters: bool = False
) -> pd.DataFrame:
    """`regressors` without the table's own columns."""
    design, observations, readers = fit.design, fit.model.observations, _signals(fit, signals or {})
    forecasts = [forecaster(design, j) for j in range(len(observations))]

    def read(theta: np.ndarray, posterior: States) -> tuple[np.ndarray, np.ndarray]:
        updates = design.engine.stepped(posterior.filtered.mean) - posterior.predicted.mean
        expected = [forecast(theta, posterior.predicted) for forecast in forecasts]
        others = [reader(theta, posterior) for reader in readers.values()]
        return np.column_stack([updates, *expected, *others]), np.zeros(())

    with np.errstate(over="ignore", invalid="ignore"):
        means = design.by_row(averaged(fit.data, read, hold_parameters)[0])
    updates, expected, others = np.split(
        means, np.cumsum([len(fit.state_labels), len(forecasts)]), 1
    )
    columns = _state_columns(fit, updates, hold_parameters)
    errors = np.where(fit.censored == 0, fit.observed - expected, np.nan)
    for j, name in enumerate(observations):
        columns |= {f"{name}_expected": expected[:, j], f"{name}_prediction_error": errors[:, j]}
    columns["surprise"] = -one_ahead_scores(fit)
    for name in readers.keys() & columns.keys():
        raise CompassError(f"signals: {name!r} is already a regressor. Choose another name.")
    return pd.DataFrame(columns | dict(zip(readers, others.T, strict=True)), fit.table.index)


def regressors(
    fit: Fit, signals: Mapping[str, str] | None = None, *, hold_parameters: bool = False
) -> pd.DataFrame:
    """The fit's table, with each trial's states, their SDs and the prediction errors beside it.

    `signals` names further expressions, read before the trial's update: {"rpe": "reward - value"}.
    All but `surprise` are averaged over the parameters' uncertainty, unless `hold_parameters`.
    """
    if not isinstance(signals or {}, Mapping):
        raise CompassError('signals maps names to expressions: {"rpe": "reward - value"}.')
    added = model_regressors(fit, signals, hold_parameters)
    if clashes := [name for name in added if name in fit.table]:
        raise CompassError(f"the table already has a column {clashes[0]!r}. Rename it.")
    return pd.concat([fit.table, added], axis=1)
