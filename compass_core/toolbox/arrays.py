"""Arguments as a MATLAB script passes them, as arrays of one known shape."""

import math
from typing import Any

import numpy as np

from ..errors import DataError


def numeric(name: str, given: Any) -> np.ndarray:
    """A copy as floats. None is MATLAB's `[]`."""
    try:
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(float), math.nan)
        return np.array([] if given is None else given, float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must hold numbers, in rows of one length.") from None


def shaped(name: str, given: Any, *shape: int, finite: bool = True) -> np.ndarray:
    """Axes of length one may be added or left out, so a row will do for a column."""
    array = numeric(name, given)
    if array.shape != shape:
        same_axes = array.squeeze().shape == tuple(n for n in shape if n != 1)
        if not (same_axes or array.size == 0 == math.prod(shape)):
            expected = " × ".join(map(str, (*shape, 1, 1)[: max(len(shape), 2)]))
            found = " × ".join(map(str, (*array.shape, 1, 1)[: max(array.ndim, 2)]))
            found = found if array.size else "empty"
            raise DataError(f"{name} must be {expected}, shape {shape}, but is {found}.")
        array = array.reshape(shape)
    if finite and not math.isfinite(array.sum()):
        raise DataError(f"{name} must hold finite numbers.")
    return array


def whole(name: str, given: Any, least: int = 0, most: float = math.inf) -> int:
    number = given if type(given) is int else float(shaped(name, given))
    if not (least <= number <= most and number == int(number)):
        limits = f"from {least} to {most}" if most < math.inf else f"{least} or more"
        raise DataError(f"{name} must be a whole number, {limits}, but is {number:g}.")
    return int(number)


def covariance(name: str, given: Any, n: int) -> np.ndarray:
    matrix = shaped(name, given, n, n)
    if n == 1 and matrix[0, 0] >= 0:
        return matrix
    slack = 1e-8 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > 100 * slack or np.linalg.eigvalsh(matrix)[0] < -slack:
        raise DataError(f"{name} must be a covariance: symmetric, with no negative eigenvalue.")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, matrix.diagonal().clip(0))  # rounding can take a 0 below itself
    return matrix


def empty() -> np.ndarray:
    return np.empty(0)
