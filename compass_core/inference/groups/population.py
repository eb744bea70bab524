"""Empirical-Bayes EM for subjects drawn from a population (Huys et al. 2011).

Subject i's parameters, on a scale without bounds, are z_i ~ N(x_i B, T), with T diagonal.
The E-step (sites.py) makes each likelihood a quadratic, and so the model a linear mixed one, with
a score r_i and an information W_i for each subject's mean.

Plain EM moves B and T by a share of the score that vanishes with T. The M-step here takes the
whole Newton step to the same fixed point, so a variance can reach zero. T is by restricted
likelihood, which allows for B being estimated. B's covariance is the inverse of Σ x_i x_i' ⊗ W_i:
a subject counts for as much as its data tell.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import DataError
from .sites import Expectation, Likelihood, Prior, Sites, diagonals, pinned_at, with_eigenvalues

NO_VARIANCE = 1e-10  # stands for zero
WIDEST_SD = 3.0  # between subjects, on the log or logit scale
_PRIOR_SD = 4.0  # of a group's mean, on that scale
_RIDGE = 1e-5  # information that keeps a step finite where the data say nothing
_TOLERANCE = 1e-3  # of the squared distance left, in standard errors
_LEVEL = 20  # iterations over which a population that only jitters has arrived
_SETBACK = 1.0  # a fall in the bound beyond this undoes an iteration


class Solution(NamedTuple):
    coefficients: np.ndarray  # B, by term and parameter
    covariance: np.ndarray  # of B, flattened
    identified: np.ndarray  # as B
    variances: np.ndarray
    z: np.ndarray  # posterior means, by subject and parameter
    information: np.ndarray  # L by subject
    trace: list[float]  # a lower bound on the log-likelihood, marginal over z
    converged: bool


class _Population:
    """B and T. Subjects with a row of NaN in x take the average row, and do not inform either."""

    def __init__(
        self, x: np.ndarray, start: np.ndarray, varies: np.ndarray, bounded: np.ndarray
    ) -> None:
        self.known = ~np.isnan(x).any(axis=1)
        self.x = np.where(self.known[:, None], x, x[self.known].mean(axis=0))
        self.coefficients = np.zeros((x.shape[1], start.shape[1]))
        self.coefficients[0] = np.median(start, axis=0)
        self.varies, self.most = varies, np.where(bounded, WIDEST_SD**2, math.inf)
        self.variances = np.where(varies, np.clip(start.var(axis=0), 0.5, self.most), NO_VARIANCE)
        self.open = np.flatnonzero(varies | (np.arange(x.shape[1]) == 0)[:, None])
        # Towards a bound the likelihood levels off. A wide prior keeps a group's mean finite.
        self.centre, x = self.coefficients.copy(), x[self.known]
        by_term = x.T @ x * x.shape[1] / len(x)
        self.precision = np.kron(by_term, np.diag(np.where(bounded, _PRIOR_SD**-2, _RIDGE)))

    @property
    def prior(self) -> Prior:
        return Prior(self.x @ self.coefficients, self.variances)

    def _marginal(self, sites: Sites) -> tuple[np.ndarray, np.ndarray]:
        scores, weights = sites.marginal(self.prior)
        return scores[self.known], weights[self.known]

    def _inverse_information(self, weights: np.ndarray) -> np.ndarray:
        x, size, block = self.x[self.known], self.coefficients.size, np.ix_(self.open, self.open)
        information = np.einsum("ik,il,ipq->kplq", x, x, weights).reshape(size, size)[block]
        information = with_eigenvalues(information, lambda values: np.maximum(values, 0))
        covariance = np.zeros((size, size))
        covariance[block] = np.linalg.inv(information + self.precision[block])
        return covariance

    def covariance(self, sites: Sites) -> np.ndarray:
        return self._inverse_information(self._marginal(sites)[1])

    def identified(self, covariance: np.ndarray) -> np.ndarray:
        """Whether the data give a coefficient at least three times its prior's information."""
        unaided = self._inverse_information(np.zeros((self.known.sum(), *2 * self.varies.shape)))
        return (covariance.diagonal() < unaided.diagonal() / 4).reshape(self.coefficients.shape)

    def update(self, sites: Sites, gains: np.ndarray) -> tuple[np.ndarray, float]:
        """The M-step, each coordinate's scaled by its gain. Returns the step and its decrement."""
        x, shape = self.x[self.known], self.coefficients.shape
        scores, weights = self._marginal(sites)
        # A convex likelihood would lengthen the step, and is the one least to be trusted.
        covariance = self._inverse_information(with_eigenvalues(weights, np.abs))
        score = (x.T @ scores).ravel() - self.precision @ (self.coefficients - self.centre).ravel()
        step = covariance @ score
        decrement, step = float(step @ score), step.reshape(shape)
        reach = np.abs(x @ step).max(axis=0) / np.maximum(np.sqrt(self.variances), 1)
        step /= max(reach.max(), 1)
        self.coefficients = self.coefficients + gains[:-1] * step

        scores, weights = self._marginal(sites)
        of_means = np.einsum("ik,il,kplq->ipq", x, x, covariance.reshape(shape + shape))
        restricted = weights - weights @ of_means @ weights
        slope = 0.5 * (scores**2 - diagonals(restricted)).sum(axis=0)
        pressed = np.where(slope < 0, self.variances <= NO_VARIANCE, self.variances >= self.most)
        moving, change = self.varies & ~pressed, np.zeros(shape[1])
        curvature = 0.5 * (weights**2).sum(axis=0)[np.ix_(moving, moving)]
        ridge = _RIDGE**2 * np.eye(moving.sum()) + 1e-3 * np.diag(curvature.diagonal())
        change[moving] = np.linalg.solve(curvature + ridge, slope[moving])
        change *= change * slope > 0
        decrement += float(np.maximum(change, -self.variances) @ slope)
        # The quadratics hold only nearby, so a variance moves by a limited factor.
        change = np.clip(change, -0.75 * self.variances - 0.02, self.variances + 0.2)
        self.variances = np.clip(self.variances + gains[-1] * change, NO_VARIANCE, self.most)
        return np.vstack([step, change]), decrement


def fit_population(
    likelihoods: Sequence[Likelihood],
    start: np.ndarray,
    x: np.ndarray,
    varies: np.ndarray,
    bounded: np.ndarray,
    iterations: int,
) -> Solution:
    """`varies` is False for a parameter that all share; `bounded` marks a log or logit scale."""
    population, expectation = (
        _Population(x, start, varies, bounded),
        Expectation(likelihoods, start),
    )
    subjects = pinned_at(start).under(population.prior, likelihoods, True)
    for _ in range(3):
        subjects = expectation.step(subjects, population.prior)
    if not np.isfinite(subjects.bound).all():
        raise DataError(
            f"for {np.isinf(subjects.bound).sum()} of the subjects, the likelihood cannot be "
            "computed around the starting values. Give the parameters a `start`, `min` or `max`."
        )
    gains = np.ones((x.shape[1] + 1, len(varies)))
    last, trust, trace, converged = 0 * gains, 1.0, [float(subjects.bound.sum())], False
    decrements: list[float] = []
    while len(trace) <= iterations and not converged:
        proposal = copy.copy(population)
        step, decrement = proposal.update(
            expectation.proposed(subjects, population.prior), trust * gains
        )
        moved = expectation.step(subjects, proposal.prior)
        if (moved.bound - subjects.bound)[population.known].sum() > -_SETBACK:
            # The sites change as the posteriors move, which can make full steps swing to and fro.
            swung = (step * last < 0) & (np.abs(step) > 0.5 * np.abs(last))
            gains = np.clip(np.where(swung, 0.5, 1.3) * gains, 0.1, 1)
            population, subjects, last, trust = proposal, moved, step, min(1.5 * trust, 1)
        else:
            subjects, trust = expectation.step(subjects, population.prior), max(trust / 3, 0.01)
        trace.append(float(subjects.bound.sum()))
        decrements.append(decrement)
        settled = not expectation.unsettled(subjects, population.prior).any()
        level = len(trace) > _LEVEL and np.ptp(trace[-_LEVEL:]) < 0.5
        converged = bool(
            (settled and max(decrements[-2:]) < _TOLERANCE)
            or (level and np.mean(decrements[-_LEVEL:]) < 0.05)
        )
    prior, covariance = population.prior, population.covariance(subjects.sites)
    return Solution(
        population.coefficients,
        covariance,
        population.identified(covariance),
        population.variances,
        subjects.sites.posterior(prior)[0],
        subjects.sites.proper(prior).information,
        trace,
        converged,
    )
