"""A group's parameters drawn in blocks: the common ones, then each subject's given those."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...io.columns import rows_by_subject
from ...model.design import Design, build_design
from ..averaging import DRAWS, Normal, draw_parameters
from ..links import Links
from ..starts import automatic_start
from .blocks import Blocks
from .effects import Population

_AT_ONE_GO = 20  # free parameters
_LADDER = np.logspace(-4, 2, 25)  # multiples of a noise's starting value


def _population_priors(population: Population) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's prior mean and SD. The SD is NaN where the population is undetermined."""
    x = population.regressors.filled
    of_mean = np.einsum("ik,kplp,il->ip", x, population.covariance, x)
    # A spread that was not found is not known to be 0: it may be a few standard errors.
    spread = np.where(population.subject_sd > 0, population.subject_sd**2, len(x) ** 0.5 * of_mean)
    return x @ population.coefficients, np.sqrt(spread + of_mean)


class _Subject(NamedTuple):
    design: Design
    places: np.ndarray  # where its parameters lie in the group's θ
    own: np.ndarray  # which of them are its own
    covariance: np.ndarray
    prior: Normal | None


def _subjects(
    whole: Design, common: np.ndarray, blocks: Blocks, population: Population | None
) -> Iterator[_Subject]:
    given, declared, frame = whole.parameters, whole.model.spec.parameters, whole.table.frame
    unset = {name: {"value": None, "start": None} for name, own in declared.items() if own.by}
    model, rows = whole.model.update({"parameters": unset}), dict(rows_by_subject(frame))
    position = {label: i for i, label in enumerate(given.labels)}
    is_own = np.append(given.free, False)  # the last answers for the index -1
    is_own[common] = False
    priors = None if population is None else (population.links, *_population_priors(population))
    for i, subject in enumerate(whole.table.subjects):
        design = build_design(model, frame.iloc[rows[subject]], drop_censored=whole.drop_censored)
        places = np.array([position[label] for label in design.parameters.labels])
        if (own := is_own[blocks.own_index[i]] & np.isin(blocks.own_index[i], places)).any():
            limits = {"lower": given.lower[places], "upper": given.upper[places]}
            yield _Subject(
                design.with_parameters(**limits, free=is_own[places]),
                places,
                np.array([places.tolist().index(place) for place in blocks.own_index[i, own]]),
                blocks.per_subject[i][np.ix_(own, own)],
                priors
                and Normal(Links(*np.array(priors[0])[:, own]), *(p[i, own] for p in priors[1:])),
            )


def _gain_from_offsets(
    whole: Design, theta: np.ndarray, offsets: np.ndarray, steps: np.ndarray, prior: np.ndarray
) -> float:
    """What integrating over each subject's `offsets` adds to the log-likelihood, by Laplace's rule.

    Subjects are independent, so one difference of the score gives a row of every subject's Hessian.
    """
    mean, precision = prior
    slopes, information = whole.engine.score(theta, 1e-3)[1][offsets], []
    for own, step in zip(offsets.T, steps, strict=True):
        moved = theta.copy()
        moved[own] += step
        information.append((slopes - whole.engine.score(moved, 1e-3)[1][offsets]) / step)
    matrices = np.stack(information, axis=1) + precision[:, None] * np.eye(len(steps))
    slopes = (slopes - precision * (theta[offsets] - mean))[:, :, None]
    rises = slopes * np.linalg.solve(matrices, slopes)
    return float(rises.sum() - np.linalg.slogdet(matrices)[1].sum()) / 2


def _noise_adjustment(
    whole: Design,
    theta: np.ndarray,
    common: np.ndarray,
    blocks: Blocks,
    population: Population | None,
) -> Callable[[np.ndarray], np.ndarray] | None:
    """Offsets held at their estimates take up some of a common noise. This gives it back."""
    given, program, index = whole.parameters, whole.program, blocks.own_index
    usable = given.free & np.isinf(given.lower) & np.isinf(given.upper)
    usable[common] = False
    for name in program.shaping_parameters | program.variance_parameters:
        usable[given.spans[name]] = False
    columns = (usable[index] & (index >= 0)).all(axis=0)
    noises = [np.r_[given.spans[name]] for name in program.parameters_of(program.noise[:, 2])]
    noises = [i for own in noises for i in np.intersect1d(own, common) if given.lower[i] >= 0]
    if not noises or not columns.any():
        return None
    start = automatic_start(whole)
    scale = np.minimum(start.scale[index[:, columns]], 1e100)
    prior = np.array([theta[index[:, columns]], (10 * scale) ** -2])
    if population is not None:
        mean, sd = (own[:, columns] for own in _population_priors(population))
        prior = np.where(sd > 0, [mean, sd**-2.0], prior)
    curves = []
    for i in sorted(noises):
        ladder = np.clip(start.theta[i] * _LADDER, given.lower[i], given.upper[i])
        rows = np.where(np.arange(len(theta)) == i, ladder[:, None], theta)
        gains = [
            _gain_from_offsets(whole, row, index[:, columns], 0.01 * scale[0], prior)
            for row in rows
        ]
        curves.append((i, np.log(ladder), np.array(gains)))
    return lambda rows: np.sum([np.interp(np.log(rows[:, i]), x, y) for i, x, y in curves], axis=0)


def draw_in_blocks(
    whole: Design,
    theta: np.ndarray,
    blocks: Blocks,
    population: Population | None,
    rng: np.random.Generator,
) -> np.ndarray:
    free = np.flatnonzero(whole.parameters.free)
    if population is None and len(free) <= _AT_ONE_GO:
        return draw_parameters(whole, theta, free, blocks.dense()[np.ix_(free, free)], rng)
    places, uses = np.unique(blocks.own_index, return_counts=True)
    common, draws = np.setdiff1d(free, places[uses == 1]), np.tile(theta, (DRAWS, 1))
    if len(common):
        adjustment = _noise_adjustment(whole, theta, common, blocks, population)
        errors = np.diag(blocks.diagonal()[common])
        draws = draw_parameters(whole, theta, common, errors, rng, adjustment=adjustment)
    point = np.median(draws, axis=0)
    for design, inside, own, covariance, prior in _subjects(whole, common, blocks, population):
        design = design.with_parameters(start=point[inside])
        drawn = draw_parameters(design, point[inside], own, covariance, rng, prior)
        draws[:, inside[own]] = drawn[:, own]
    return draws
