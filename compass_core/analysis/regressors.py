"""Trial-wise regressors for fMRI and EEG."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..engine.engine import Moments
from ..errors import CompassError
from ..model.design import build_design
from ..results.fit import Fit
from ..results.variables import KINDS
from .scores import one_ahead_scores

_PROBE = "the signal to read"


def _state_columns(fit: Fit) -> dict[str, np.ndarray]:
    design = fit.design
    rows, slots = np.arange(len(fit.table)), design.by_row(design.engine.system.slots)
    elements: dict[str, np.ndarray | int] = {}
    for i, (name, state) in enumerate(fit.model.spec.states.items()):
        if state.by:  # as in the equations, the bare name is this trial's copy
            elements[name] = np.where(design.table.codes[state.by] < 0, -1, slots[:, i])
        elements |= {design.state_labels[e]: e for e in design.state_spans[i]}
    moments = {kind: fit.data.moments(kind) for kind in KINDS}
    arrays: dict[str, np.ndarray] = {}
    for kind, own in moments.items():
        arrays |= {kind: own.mean, f"{kind}_sd": own.sd}
    arrays["update"] = arrays["filtered"] - arrays["predicted"]
    return {
        f"{name}_{what}": np.where(element < 0, np.nan, values[rows, element])
        for name, element in elements.items()
        for what, values in arrays.items()
    }


def _signal(fit: Fit, expression: str) -> np.ndarray:
    """An expression at the predicted states: the predictor of an observation that is never seen."""
    probe = {"family": "normal", "predictor": expression, "variance": 1}
    model = fit.model.update({"observations": {_PROBE: probe}})
    design = build_design(model, fit.table.assign(**{_PROBE: np.nan}), gap=fit.settings.gap)
    predicted = Moments(design.by_step(fit.data.moments("predicted").packed))
    eta = design.by_row(design.engine.predictors(fit.theta, predicted))
    return eta[:, model.observations.index(_PROBE), 0]


def model_regressors(fit: Fit, signals: Mapping[str, str] | None = None) -> pd.DataFrame:
    """`regressors` without the table's own columns."""
    columns, expected = _state_columns(fit), fit.data.expected(fit.data.predictors("predicted"))
    errors = np.where(fit.censored == 0, fit.observed - expected, np.nan)
    for j, name in enumerate(fit.model.observations):
        columns |= {f"{name}_expected": expected[:, j], f"{name}_prediction_error": errors[:, j]}
    columns["surprise"] = -one_ahead_scores(fit)
    for name, expression in (signals or {}).items():
        if name in columns:
            raise CompassError(f"signals: {name!r} is already a regressor. Choose another name.")
        try:
            columns[name] = _signal(fit, expression)
        except CompassError as fault:
            problem = str(fault).removeprefix(f"observations.{_PROBE}.predictor: ")
            raise CompassError(f"signals.{name}: {problem}") from None
    return pd.DataFrame(columns, fit.table.index)


def regressors(fit: Fit, signals: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The fit's table, with each trial's states, their SDs and the prediction errors beside it.

    `signals` names further expressions, read before the trial's update: {"rpe": "reward - value"}.
    """
    added = model_regressors(fit, signals)
    if clashes := [name for name in added if name in fit.table]:
        raise CompassError(f"the table already has a column {clashes[0]!r}. Rename it.")
    return pd.concat([fit.table, added], axis=1)
