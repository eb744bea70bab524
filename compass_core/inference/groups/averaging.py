"""A group's parameters drawn in blocks: the common ones, then each subject's given those."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...io.columns import rows_by_subject
from ...model.design import Design, build_design
from ..averaging import DRAWS, Normal, draw_parameters
from ..links import Links
from .blocks import Blocks
from .effects import Population

_AT_ONE_GO = 20  # free parameters
_ROUNDS = 4  # of the two blocks in turn, where a common noise is free


def _population_priors(population: Population) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's prior mean and SD. The SD is NaN where the population is undetermined."""
    matrix, known = population.regressors.matrix, population.regressors.known
    x = np.where(known[:, None], matrix, matrix[known].mean())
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


def draw_in_blocks(
    whole: Design,
    theta: np.ndarray,
    blocks: Blocks,
    population: Population | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Subjects' estimates take up some of a common noise, which Gibbs sampling gives back."""
    given, free = whole.parameters, np.flatnonzero(whole.parameters.free)
    if population is None and len(free) <= _AT_ONE_GO:
        return draw_parameters(whole, theta, free, blocks.dense()[np.ix_(free, free)], rng)
    places, uses = np.unique(blocks.own_index, return_counts=True)
    common = np.setdiff1d(free, places[uses == 1])
    subjects = list(_subjects(whole, common, blocks, population))
    noises = whole.program.parameters_of(whole.program.noise[:, 2])
    noisy = any(np.isin(np.r_[given.spans[name]], common).any() for name in noises)
    draws, errors = np.tile(theta, (DRAWS, 1)), np.diag(blocks.diagonal()[common])
    for _ in range(_ROUNDS if noisy else 1):
        point = theta.copy()
        if len(common):
            draws[0, common] = theta[common]  # where `errors` holds
            draws[:, common] = draw_parameters(whole, draws[0], common, errors, rng)[:, common]
            point[common] = np.median(draws[:, common], axis=0)
        for design, inside, index, covariance, prior in subjects:
            design = design.with_parameters(start=point[inside])
            drawn = draw_parameters(design, point[inside], index, covariance, rng, prior)
            draws[:, inside[index]] = drawn[:, index]
    return draws
