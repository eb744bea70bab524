"""The ways of getting from a starting point to an estimate."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import CompassError, ModelError
from ..model.design import Design
from .em import EM, forget_imputed
from .objective import priors_of, search_space
from .optimise import Optimum, examine, invert, maximise, spectrum
from .options import Settings
from .space import SearchSpace
from .starts import Start
from .uncertainty import FIXED, NOT_CONVERGED, OK, Estimate, assess, without_errors

NO_ERROR = "no standard error"  # a status: the estimate is not a maximum of the likelihood
_SURE_SIGN = 1.5  # standard errors from 0, within which a loading's other sign is tried too
_RETRIES = 3  # random starts after a fit that is flagged


class Search(NamedTuple):
    """Values lack the design's `log_jacobian`."""

    estimate: Estimate
    trace: list[float]  # the objective at the start and after each iteration
    reached: list[float]  # the objective reached from each start


def _accelerated(design: Design, start: Start, settings: Settings) -> tuple[Estimate, list[float]]:
    space = search_space(design, *start)
    optimum = maximise(space, settings.iterations)
    return assess(space, optimum), optimum.trace


def _plain(design: Design, start: Start, settings: Settings) -> tuple[Estimate, list[float]]:
    em, space = EM(design, start, settings.update), search_space(design, *start)
    trace, moved, settled = [space(em.u)[0]], math.inf, False
    while len(trace) <= settings.iterations and not settled and trace[-1] > -math.inf:
        before, last_move = em.u, moved
        em.step()
        trace.append(space(em.u, 1e-3)[0])
        moved = np.abs(em.u - before).max()
        # EM closes in geometrically, so the distance left is the sum of a series.
        settled = moved == 0 or (
            moved < last_move < math.inf and moved / (1 - moved / last_move) < 1e-5
        )
    if not settings.maximises_likelihood:
        return without_errors(
            em.theta, trace[-1], space.index, NO_ERROR if settled else NOT_CONVERGED
        ), trace
    point, information = examine(space, em.u)
    values, vectors = spectrum(information)
    converged = (
        values[0] > -1e-4 and point.gradient @ invert(values, vectors, 1e-5) @ point.gradient < 1e-3
    )
    return assess(space, Optimum(point, information, values[0], converged, trace)), trace


def _imputing(design: Design, start: Start, settings: Settings) -> tuple[Estimate, list[float]]:
    """Stochastic EM never settles, so the estimate is the average over the run's second half."""
    em, path = (
        EM(design, start, settings.update, imputing=np.random.default_rng(settings.seed)),
        [start.theta],
    )
    for _ in range(settings.iterations):
        em.step()
        path.append(em.theta.copy())
    forget_imputed(design)
    trace = [design.engine.score(theta, 1e-3)[0] for theta in path]
    free, half = design.parameters.free, len(path) // 2
    theta = np.where(free, np.mean(path[half:], axis=0), start.theta)
    value = design.engine.score(theta)[0]
    third, fourth = np.array_split(trace[half:], 2)
    climbing = len(fourth) < 10 or fourth.mean() - third.mean() > max(0.5, 2 * fourth.std())
    return without_errors(
        theta, value, np.flatnonzero(free), NOT_CONVERGED if climbing else NO_ERROR
    ), trace


def _invalid(design: Design, theta: np.ndarray) -> ModelError:
    design.engine.set_parameters(theta)
    values = ", ".join(
        f"{name} = {value:.4g}" for name, value in zip(design.parameters.labels, theta, strict=True)
    )
    cause = (
        "Look for a negative variance, an observation with no variance at all, "
        "a gamma shift above a value, or a state that explodes."
    )
    if design.program.has_stationary and np.isnan(design.engine.system.initial).any():
        cause = "A state is `stationary`, but its transition is unstable."
    return ModelError(
        f"the likelihood cannot be computed{' at ' + values[:300] if values else ''}. {cause}"
    )


def _scattered(around: SearchSpace, rng: np.random.Generator) -> np.ndarray:
    """A valid random start: large steps, and now and then the opposite sign."""
    u, flip = rng.normal(0, 1.5, around.size), around.index[rng.random(around.size) < 0.25]
    while True:
        theta = around.visit(u).copy()
        flip = flip[(around.lower[flip] < -theta[flip]) & (-theta[flip] < around.upper[flip])]
        theta[flip] *= -1
        if around.objective(theta, 1.0)[0] > -math.inf or not u.any():
            return theta
        u, flip = np.trunc(500 * u) / 1000, flip[:0]


def _further_starts(
    design: Design, start: Start, first: Estimate, settings: Settings
) -> list[np.ndarray]:
    """The starts to try after the first: those asked for, or else those its result calls for."""
    starts, count = [], (settings.starts or 1) - 1
    if settings.starts is None and settings.method == "accelerated":
        parameters = design.parameters
        # A loading's two signs are separate optima, and one near 0 says little about the other.
        for name in design.program.loading_parameters:
            i, end = parameters.spans[name].start, parameters.spans[name].stop
            weak = first.theta[i] ** 2 < _SURE_SIGN**2 * first.covariance[i, i] and end == i + 1
            if weak and parameters.lower[i] < -start.theta[i] < parameters.upper[i]:
                starts.append(start.theta.copy())
                starts[-1][i] *= -1
        if design.program.states and not set(first.status) <= {OK, FIXED}:
            count = _RETRIES
    if count:
        rng, around = np.random.default_rng(settings.seed), search_space(design, *start)
        starts += [_scattered(around, rng) for _ in range(count)]
    return starts


def search(design: Design, start: Start, settings: Settings) -> Search:
    """The best estimate from the given start and any further ones."""
    if not design.parameters.free.any():
        value = design.engine.log_likelihood(start.theta)
        if value == -math.inf:
            raise _invalid(design, start.theta)
        return Search(without_errors(start.theta, value, np.empty(0, int), ""), [value], [value])
    if not settings.maximises_likelihood and (priors_of(design) or len(design.table.subjects) > 1):
        raise CompassError(
            "priors and group fits need the default update, and censoring without imputation."
        )
    plain = _imputing if settings.censoring == "impute" else _plain
    run = _accelerated if settings.method == "accelerated" else plain
    best, trace = run(design, start, settings)
    if trace[0] == -math.inf:
        raise _invalid(design, start.theta)
    reached = [best.value]
    for theta in _further_starts(design, start, best, settings):
        other, other_trace = run(design, Start(theta, start.scale), settings)
        reached.append(other.value)
        # Ties go to the earlier start, and near-ties to the one that converged.
        margin = (NOT_CONVERGED in other.status) - (NOT_CONVERGED in best.status)
        if other.value > best.value + 1e-6 + 1e-3 * margin:
            best, trace = other, other_trace
    return Search(best, trace, reached)
