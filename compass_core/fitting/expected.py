"""An observation's mean and distribution, when its predictor η is Gaussian."""

import numpy as np
from numpy.typing import ArrayLike

from ..engine.predictors import log_masses
from ..model.program import FAMILY_CODES
from .intervals import critical_value


def log_probability(
    family: str,
    side: ArrayLike,
    y: ArrayLike,
    dispersion: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
) -> np.ndarray:
    """log E p(y | η), or with `side` ±1 the log probability of lying above or below y.

    Arguments broadcast. y is on the engine's scale: logged if lognormal, less the shift if gamma.
    """
    arguments = np.stack(np.broadcast_arrays(side, y, dispersion, mean, variance), axis=-1).astype(
        float
    )
    out = np.empty(arguments.shape[:-1])
    log_masses(FAMILY_CODES[family], arguments.reshape(-1, 5), out.reshape(-1))
    return out


def mean_of(
    family: str,
    mean: np.ndarray,
    variance: np.ndarray | float,
    dispersion: np.ndarray,
    shift: np.ndarray,
) -> np.ndarray:
    if family == "normal":
        return mean
    if family == "bernoulli":
        return np.exp(log_probability(family, 0, 1, 0, mean, variance))
    with np.errstate(over="ignore"):
        return shift + np.exp(mean + (variance + (dispersion if family == "lognormal" else 0)) / 2)


def expected_values(
    families: list[str], eta: np.ndarray, dispersion: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """(3, row, observation): the mean, and the limits that η's 95% interval puts on it."""
    out = np.empty((3, *eta.shape[:2]))
    for j, family in enumerate(families):
        mean, variance, others = eta[:, j, 0], eta[:, j, 1], (dispersion[:, j], shift[:, j])
        reach = critical_value(0.95) * np.sqrt(variance)
        out[0, :, j] = mean_of(family, mean, variance, *others)
        out[1, :, j] = mean_of(family, mean - reach, 0.0, *others)
        out[2, :, j] = mean_of(family, mean + reach, 0.0, *others)
    return out
