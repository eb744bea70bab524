"""A coefficient's t, referred to its distribution over shuffles of the subjects.

Estimates that pile up on a bound are so skewed that Student's distribution does not hold for them.
Shuffling the residuals that the other terms leave (Freedman and Lane) is exact for two groups that
are alike. With a robust error in every t, it also holds in large groups of unequal spread.
"""

import numpy as np

_SHUFFLES, _BATCHES = 1000, 10  # in a batch, and how many; the data's own order is the first


def by_permutation(x: np.ndarray, y: np.ndarray, j: int, power: int) -> tuple[float, float]:
    """Column j's two-sided p, and the |t| at which that would be 0.05.

    Each squared residual is divided by (1 − leverage) to this `power`: 1 is HC2, and 2 is HC3.
    """
    x, rng = x / np.abs(x).max(axis=0), np.random.default_rng(0)
    solver, others = np.linalg.pinv(x), np.delete(x, j, axis=1)
    weights = solver[j] ** 2 / np.maximum(1 - np.vecdot(x, solver.T), 1e-9) ** power
    left = y - others @ np.linalg.lstsq(others, y)[0]

    def size_of_t(rows: np.ndarray) -> np.ndarray:
        coefficients = rows @ solver.T
        variances = (rows - coefficients @ x.T) ** 2 @ weights
        return np.abs(coefficients[:, j]) / np.sqrt(np.maximum(variances, 1e-300))

    shuffles = (rng.permuted(np.tile(left, (_SHUFFLES, 1)), axis=1) for _ in range(_BATCHES))
    sizes = np.concatenate(list(map(size_of_t, shuffles)))
    sizes[0] = size_of_t(left[None])[0]
    p = np.mean(sizes >= sizes[0] * (1 - 1e-9))
    return float(p), float(np.quantile(sizes, 0.95, method="higher"))
