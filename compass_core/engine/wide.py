"""Filtering and smoothing after an initial variance that dwarfs everything else.

Adding a noise of 1e-3 to a variance of 1e12 loses it to rounding. So the covariance is held in two
parts, P + B B', where B is what is left of the initial law. An observation that sees B takes
one direction out of it. This is exact algebra, in which nothing large is ever subtracted.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled import inlined, kernel
from .filtering import GAIN, KEPT, PULL, Pass, add_log, choose_update, predict
from .observations import observed
from .smoothing import Smoothed
from .system import (
    END_LOADING,
    FIRST_LOADING,
    System,
    carries_over,
    copy,
    multiply,
    project,
    read,
    restarts,
    symmetrise,
)


class Split(NamedTuple):
    root: np.ndarray  # the running B
    parts: np.ndarray  # (trial, (P, B), n, n), filtered


@inlined
def _add_square(root: np.ndarray, out: np.ndarray, n: int) -> None:
    for i in range(n):
        for j in range(n):
            for p in range(n):
                out[i, j] += root[i, p] * root[j, p]


@inlined
def _restart(system: System, work: Pass, root: np.ndarray, n: int, trial: int) -> None:
    """Move the fresh states' covariance from P into B, by Cholesky's method."""
    wide = work.scratch[0]
    for i in range(n):
        for j in range(n):
            fresh = restarts(system, trial, i) or restarts(system, trial, j)
            wide[i, j] = work.moments[i, j] if fresh else 0.0
            work.moments[i, j] -= wide[i, j]
            root[i, j] = 0.0 if restarts(system, trial, i) else root[i, j]
    _add_square(root, wide, n)
    for p in range(n):
        wide[n, p] = 1e-13 * wide[p, p]  # a pivot below this is rounding
    for p in range(n):
        sd = math.sqrt(wide[p, p]) if wide[p, p] > wide[n, p] else math.inf
        for i in range(n):
            root[i, p] = wide[i, p] / sd if i >= p else 0.0
        for i in range(p + 1, n):
            for j in range(p + 1, n):
                wide[i, j] -= root[i, p] * root[j, p]


@inlined
def _update(
    system: System, work: Pass, root: np.ndarray, n: int, trial: int, j: int, match: bool
) -> tuple[float, float]:
    moments, cross, update = work.moments, work.cross[trial, j], work.updates[trial, j]
    near, far, seen = (
        work.scratch[1, 0],
        work.scratch[1, 1],
        work.scratch[2, 0],
    )  # P c, B B' c, B' c
    mean, narrow = project(system, n, trial, j, moments, near)
    row, wide = system.observations[j], 0.0
    for p in range(n):
        seen[p] = 0.0
        for entry in range(row[FIRST_LOADING], row[END_LOADING]):
            loading = read(system, system.loadings[entry, 1], trial)
            seen[p] += loading * root[system.slots[trial, system.loadings[entry, 0]], p]
        wide += seen[p] ** 2
    wide = wide if wide > 1e-12 * abs(narrow) else 0.0  # all that rounding leaves of a direction
    for i in range(n):
        far[i] = 0.0
        for p in range(n if wide else 0):
            far[i] += root[i, p] * seen[p]
        cross[i] = near[i] + far[i]
    likelihood = choose_update(system, work, trial, j, mean, narrow + wide, match)
    gain = update[GAIN]
    left = (update[KEPT] + gain * narrow) / wide if wide else 0.0
    for a in range(n):
        moments[n, a] += update[PULL] * cross[a]
        for b in range(n):
            mixed = near[a] * far[b] + far[a] * near[b] + near[a] * near[b]
            moments[a, b] += left * (far[a] * far[b]) - gain * mixed
            if wide:
                root[a, b] -= far[a] * seen[b] / wide
    return likelihood


@kernel
def forward_wide(system: System, work: Pass, split: Split, match: bool) -> float:
    """As `forward`, over all trials."""
    n, root, total, product = work.moments.shape[1], split.root, 0.0, 1.0
    for trial in range(len(work.filtered)):
        predict(system, work, n, trial)
        if len(system.moving) and carries_over(system, n, trial):
            multiply(system, n, trial - 1, root, n, work.scratch[0], False)
        if system.restart[trial] >= 0:
            _restart(system, work, root, n, trial)
        symmetrise(work.moments, n)
        if len(work.predicted):
            copy(work.moments, work.predicted[trial], n + 1, n)
            _add_square(root, work.predicted[trial], n)
        for j in range(len(system.observations)):
            if not math.isnan(observed(system, trial, j)[2]):
                exponent, factor = _update(system, work, root, n, trial, j, match)
                total, product = add_log(total + exponent, product, factor)
        symmetrise(work.moments, n)
        copy(work.moments, split.parts[trial, 0], n, n)
        copy(root, split.parts[trial, 1], n, n)
        copy(work.moments, work.filtered[trial], n + 1, n)
        _add_square(root, work.filtered[trial], n)
    return total + 0.5 * math.log(product)


def _root(covariance: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
    return sd[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def _step(system: System, n: int, trial: int) -> tuple[np.ndarray, np.ndarray]:
    """A and Q, as matrices."""
    a, q, slots = np.eye(n), np.zeros((n, n)), system.slots[trial]
    a[slots[system.moving]] = 0
    for matrix, (i, j, nodes) in ((a, system.transition.T), (q, system.noise.T)):
        places = nodes + trial * system.width * (nodes >= system.n_scalars)
        matrix[slots[i], slots[j]] = system.values[places]
    return a, q


def smooth_wide(system: System, work: Pass, split: Split, out: Smoothed) -> None:
    """Redo the trials whose filtered law is still wide, by regression on the next trial's state."""
    n, narrow, roots = len(split.root), split.parts[:, 0], split.parts[:, 1]
    floor = np.abs(narrow + 1e-14 * work.predicted[:, :-1]).diagonal(axis1=1, axis2=2)
    wide = (roots**2).sum(axis=2) > floor
    for k in np.flatnonzero(wide[:-1].any(axis=1))[::-1]:
        restart = system.restart[k + 1]
        carried = np.ones(n, bool) if restart < 0 else ~system.fresh[restart]
        if not carried.any():
            continue
        a, q = _step(system, n, k)
        now = np.hstack([_root(narrow[k]), roots[k], np.zeros((n, n))])
        after = np.hstack([a @ now[:, :-n], _root(q)])[carried]
        size = np.linalg.norm(after, axis=1) + 1e-150
        left, values, right = np.linalg.svd(after / size[:, None])
        rank = (values > 1e-13).sum()
        gain = (now @ right[:rank].T / values[:rank]) @ left[:, :rank].T / size
        unexplained, later = now @ right[rank:].T, out.moments[k + 1][:, carried]
        lag_one = later[:-1] @ gain.T
        covariance = unexplained @ unexplained.T + gain @ lag_one[carried]
        out.moments[k, :-1] = (covariance + covariance.T) / 2
        surprise = later[-1] - work.predicted[k + 1, -1, carried]
        out.moments[k, -1], out.lag_one[k + 1] = work.filtered[k, -1] + gain @ surprise, lag_one
