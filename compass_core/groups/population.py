"""Empirical-Bayes EM for subjects drawn from a population (Huys et al. 2011).

Subject i's parameters, on a scale without bounds, are z_i ~ N(x_i B, T), with T diagonal.
The E-step gives each subject a Gaussian posterior, and averages the likelihood's gradient g and
information L over it (Gaussian variational inference). Taking them at the mode, as Laplace's method
does, drives a state noise towards zero, whose likelihood is far from quadratic on the log scale.
The quadratic around z_i makes the model a linear mixed one, whose marginal likelihood has, by the mean μ_i,

    score r_i = (I + L T)⁻¹ (g + L (z_i − μ_i))    and    information W_i = (I + L T)⁻¹ L.

Plain EM moves B and T by a share of that score which vanishes with T. The M-step here takes the
whole Newton step to the same fixed point, so a variance can reach zero. T is by restricted
likelihood, which allows for B being estimated. B's covariance is the inverse of Σ x_i x_i' ⊗ W_i:
a subject counts for as much as its data tell.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..fitting.optimise import invert, spectrum

# A subject's log-likelihood and gradient at z.
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]

NO_VARIANCE = 1e-10  # stands for zero
_TOLERANCE = 1e-5  # of the squared distance left, in standard errors
_NARROWEST = 0.1  # in standard errors: differences of the gradient stand clear of EP's error
_STALE = 0.04  # how far a posterior may move, in its SDs, before g and L are measured again
_RIDGE = 1e-6  # information that keeps a step finite where the data say nothing


class Solution(NamedTuple):
    coefficients: np.ndarray  # B, by term and parameter
    covariance: np.ndarray  # of B, flattened
    variances: np.ndarray
    z: np.ndarray  # posterior means, by subject and parameter
    information: np.ndarray  # L by subject
    log_likelihood: float  # marginal over the subjects' parameters
    trace: list[float]
    converged: bool


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ipq,iq->ip", matrices, vectors)


def _square_roots(covariances: np.ndarray) -> np.ndarray:
    """C with C C' = S, changing smoothly with S and indifferent to the parameters' order."""
    sd = np.sqrt(covariances.diagonal(axis1=1, axis2=2))[:, :, None]
    values, vectors = np.linalg.eigh(covariances / sd / sd.mT)
    return sd * (vectors * np.sqrt(np.maximum(values, 1e-6))[:, None] @ vectors.mT)


class Subjects:
    """Every subject's likelihood as a quadratic, fitted over a Gaussian that tracks its posterior."""

    def __init__(self, likelihoods: Sequence[Likelihood], start: np.ndarray) -> None:
        self.likelihoods, self.start, (n, size) = likelihoods, start, start.shape
        self.anchors, self.values = start.copy(), np.full(n, -math.inf)
        self.gradients, self.observed = np.zeros((n, size)), np.zeros((n, size, size))
        self.centres, self.spreads = start.copy(), np.tile(0.01 * np.eye(size), (n, 1, 1))
        self.gains, self.last = np.ones(n), np.zeros((n, 2 * size))
        self._measure(np.arange(n))

    def _measure(self, which: np.ndarray) -> None:
        """Average over the 2p points at ±√p along each axis, which is exact for cubics."""
        size = self.centres.shape[1]
        for i, root in zip(which, _square_roots(self.spreads[which]), strict=True):
            centre, axes = self.centres[i], math.sqrt(size) * root.T
            for _ in range(20):
                points = centre + np.concatenate([axes, -axes])
                values, gradients = zip(*map(self.likelihoods[i], points), strict=True)
                if math.isfinite(sum(values)):
                    by_point = np.array(gradients)
                    slopes = np.linalg.solve(axes, by_point[size:] - by_point[:size]) / 2
                    self.anchors[i], self.gradients[i] = centre, by_point.mean(axis=0)
                    self.observed[i] = (slopes + slopes.T) / 2
                    self.values[i] = (sum(values) + (axes @ slopes * axes).sum()) / (2 * size)
                    break
                centre, axes = (centre + self.anchors[i]) / 2, axes / 2  # back from the invalid

    def information(self, variances: np.ndarray) -> np.ndarray:
        """L, raised where a convex likelihood would more than double the prior's variance."""
        sd = np.sqrt(variances)
        values, vectors = np.linalg.eigh(self.observed * sd * sd[:, None])
        excess = vectors * np.maximum(-0.5 - values, 0)[:, None] @ vectors.mT
        return self.observed + excess / sd / sd[:, None]

    def marginal(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """r and W."""
        information = self.information(variances)
        kept = np.linalg.inv(np.eye(len(variances)) + information * variances)
        pull = self.gradients + _times(information, self.anchors - means)
        return _times(kept, pull), kept @ information

    def posterior(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, weights = self.marginal(means, variances)
        covariances = np.diag(variances) - weights * variances * variances[:, None]
        return means + variances * scores, covariances

    def follow(self, means: np.ndarray, variances: np.ndarray) -> bool:
        """The E-step: measure again whoever's posterior has moved. Returns whether none had."""
        centres, spreads = self.posterior(means, variances)
        sharpest = np.maximum(np.abs(self.observed.diagonal(axis1=1, axis2=2)), 10)
        spreads += _NARROWEST**2 / sharpest[:, None] * np.eye(len(variances))
        sd = np.sqrt(self.spreads.diagonal(axis1=1, axis2=2))
        widening = (spreads - self.spreads) / sd[:, None] / sd[:, :, None]
        steps = np.hstack([(centres - self.centres) / sd, widening.diagonal(axis1=1, axis2=2) / 2])
        distance = np.maximum(np.abs(steps).max(axis=1), np.abs(widening).max(axis=(1, 2)) / 2)
        stale = distance > _STALE
        swung = (steps * self.last).sum(axis=1) < -0.5 * (self.last**2).sum(axis=1)
        self.gains = np.where(swung, self.gains / 2, np.minimum(1.2 * self.gains, 1))
        self.last = steps * stale[:, None]
        reach = (np.abs(centres - self.centres) / np.maximum(sd, 1)).max(axis=1)
        shares = stale * self.gains / np.maximum(reach, 1)
        self.centres += shares[:, None] * (centres - self.centres)
        self.spreads += shares[:, None, None] * (spreads - self.spreads)
        self._measure(np.flatnonzero(stale))
        return not stale.any()

    def log_evidence(self, means: np.ndarray, variances: np.ndarray) -> float:
        information, z = self.information(variances), self.posterior(means, variances)[0]
        away = z - self.anchors
        fit = self.values.sum() + (away * (self.gradients - _times(information, away) / 2)).sum()
        narrowing = np.linalg.slogdet(np.eye(len(variances)) + information * variances)[1]
        return float(fit - (((z - means) ** 2 / variances).sum() + narrowing.sum()) / 2)


class _Population:
    """B and T. Subjects with a row of NaN in x take the average row, and do not inform either."""

    def __init__(self, x: np.ndarray, start: np.ndarray, varies: np.ndarray, most: np.ndarray):
        self.known = ~np.isnan(x).any(axis=1)
        self.x = np.where(self.known[:, None], x, x[self.known].mean(axis=0))
        self.coefficients = np.zeros((x.shape[1], start.shape[1]))
        self.coefficients[0] = np.median(start, axis=0)
        self.variances = np.where(varies, np.clip(start.var(axis=0), 0.5, most), NO_VARIANCE)
        self.varies, self.most = varies, most
        self.open = np.flatnonzero(varies | (np.arange(x.shape[1]) == 0)[:, None])

    @property
    def means(self) -> np.ndarray:
        return self.x @ self.coefficients

    def _marginal(self, subjects: Subjects) -> tuple[np.ndarray, np.ndarray]:
        scores, weights = subjects.marginal(self.means, self.variances)
        return scores[self.known], weights[self.known]

    def covariance(self, subjects: Subjects) -> np.ndarray:
        x, size = self.x[self.known], self.coefficients.size
        information = np.einsum("ik,il,ipq->kplq", x, x, self._marginal(subjects)[1])
        block, covariance = np.ix_(self.open, self.open), np.zeros((size, size))
        information = information.reshape(size, size)[block] + _RIDGE * np.eye(len(self.open))
        covariance[block] = invert(*spectrum(information), 1e-10)
        return covariance

    def update(self, subjects: Subjects, gains: np.ndarray) -> tuple[np.ndarray, float]:
        """The M-step, each coordinate's scaled by its gain. Returns the step and its decrement."""
        x, shape = self.x[self.known], self.coefficients.shape
        covariance = self.covariance(subjects)
        score = (x.T @ self._marginal(subjects)[0]).ravel()
        step = covariance @ score
        decrement, step = float(step @ score), step.reshape(shape)
        reach = np.abs(x @ step).max(axis=0) / np.maximum(np.sqrt(self.variances), 1)
        if (firm := covariance.diagonal()[: shape[1]] < 1).any():
            step[:, firm] /= max(reach[firm].max(), 1)
        step[:, ~firm] /= np.maximum(reach[~firm], 1)
        self.coefficients += gains[:-1] * step

        scores, weights = self._marginal(subjects)
        of_means = np.einsum("ik,il,kplq->ipq", x, x, covariance.reshape(shape + shape))
        restricted = weights - weights @ of_means @ weights
        slope = 0.5 * (scores**2 - np.einsum("ipp->ip", restricted)).sum(axis=0)
        pressed = np.where(slope < 0, self.variances <= NO_VARIANCE, self.variances >= self.most)
        moving, change = self.varies & ~pressed, np.zeros(shape[1])
        curvature = 0.5 * (weights**2).sum(axis=0)[np.ix_(moving, moving)]
        ridge = _RIDGE * np.eye(moving.sum()) + 1e-3 * np.diag(curvature.diagonal())
        change[moving] = np.linalg.solve(curvature + ridge, slope[moving])
        decrement += float(change @ slope)
        # The quadratics hold only nearby, so a variance moves by a limited factor.
        change = np.clip(change, -0.75 * self.variances - 0.02, self.variances + 0.2)
        self.variances = np.clip(self.variances + gains[-1] * change, NO_VARIANCE, self.most)
        return np.vstack([step, change]), decrement


def fit_population(
    subjects: Subjects, x: np.ndarray, varies: np.ndarray, most: np.ndarray, iterations: int
) -> Solution:
    """`varies` is False for a parameter that all share; `most` caps each variance."""
    population = _Population(x, subjects.start, varies, most)
    for _ in range(2):
        subjects.follow(population.means, population.variances)
    gains = np.ones((x.shape[1] + 1, len(varies)))
    last, trace, converged = 0 * gains, [], False
    while len(trace) < iterations and not converged:
        step, decrement = population.update(subjects, gains)
        # L changes as the posteriors move, which can make a full step swing to and fro.
        swung = (step * last < 0) & (np.abs(step) > 0.5 * np.abs(last))
        gains, last = np.where(swung, gains / 2, np.minimum(1.2 * gains, 1)), step
        settled = subjects.follow(population.means, population.variances)
        trace.append(subjects.log_evidence(population.means, population.variances))
        converged = settled and decrement < _TOLERANCE
    return Solution(
        population.coefficients,
        population.covariance(subjects),
        population.variances,
        subjects.posterior(population.means, population.variances)[0],
        subjects.information(population.variances),
        trace[-1],
        trace,
        converged,
    )
