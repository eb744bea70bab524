"""Tests that take subjects as the units of chance, whatever the model says of their spread.

Estimates solve Σ score_i = 0. Subject i moves them by its *influence* A⁻¹ score_i, where A is the
total information, and their covariance is the sum of the influences' squares. Two corrections make
that right for few subjects. A subject pulls the estimates towards itself, so its score is scaled
up for its leverage (Bell and McCaffrey's CR2). And the covariance is itself noisy, so it is given
the degrees of freedom of a Wishart that is as noisy (Satterthwaite's; Hotelling's T² for several
contrasts). For two groups' means, all this is Welch's test.
"""

from typing import NamedTuple, Self

import numpy as np

from .sites import with_eigenvalues

_ALONE = 0.999  # a leverage at which a subject has no residual left


class Test(NamedTuple):
    """Of one or more contrasts at once."""

    covariance: np.ndarray
    df: float  # of the covariance

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full((count, count), np.nan), np.nan)

    @property
    def df2(self) -> float:
        return self.df - len(self.covariance) + 1

    def f(self, statistic: float) -> float:
        """From a statistic that would be χ², were the covariance known."""
        count = len(self.covariance)
        return statistic / count * (1 - (count - 1) / self.df)

    def p(self, statistic: float) -> float:
        from scipy import special

        if self.df == np.inf:
            return special.chdtrc(len(self.covariance), statistic)
        return special.fdtrc(len(self.covariance), self.df2, self.f(statistic))


class Sandwich(NamedTuple):
    """Each array is by subject."""

    influence: np.ndarray
    expected: np.ndarray  # the influence's square, as the model has it
    leverage: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, information: np.ndarray, covariance: np.ndarray) -> Self:
        """From each subject's score and information, and the model's own covariance A⁻¹."""
        estimated = np.ix_(*2 * [covariance.diagonal() > 0])
        root = np.zeros_like(covariance)
        root[estimated] = np.linalg.cholesky(covariance[estimated])
        hats = with_eigenvalues(root.T @ information @ root, lambda h: np.clip(h, 0, _ALONE))
        widening = with_eigenvalues(hats, lambda h: (1 - h) ** -0.5)
        influence = np.einsum("ikl,il->ik", widening, scores @ root) @ root.T
        return cls(influence, root @ hats @ root.T, np.linalg.eigvalsh(hats)[:, -1])

    def scaled(self, units: np.ndarray) -> "Sandwich":
        """That of the estimates times `units`."""
        expected = self.expected * units * units[:, None]
        return Sandwich(self.influence * units, expected, self.leverage)

    def test(self, weights: np.ndarray, groups: np.ndarray | None = None) -> Test:
        """For the contrasts in the rows of `weights`. NaN if the subjects are too few for them.

        `groups` numbers the subjects, where the model does not know that groups differ in spread.
        """
        influence, expected = self.influence @ weights.T, weights @ self.expected @ weights.T
        covariance, count = influence.T @ influence, len(weights)
        unit = np.linalg.pinv(expected.sum(axis=0), hermitian=True)
        shares = np.einsum("kl,ilk->i", unit, expected)
        alone = shares[self.leverage > _ALONE - 1e-9].sum() > 1e-3
        if alone or np.linalg.matrix_rank(unit @ covariance, 1e-12) < count:
            return Test.none(count)
        if groups is not None:
            seen = np.bincount(groups, np.vecdot(influence @ unit, influence))
            ratios = seen / np.maximum(np.bincount(groups, shares), 1e-12)
            expected = expected * ratios[groups, None, None]
        parts = np.linalg.solve(expected.sum(axis=0), expected)
        noise = np.einsum("ikl,ilk->i", parts, parts) + np.einsum("ikk->i", parts) ** 2
        return Test(covariance, count * (count + 1) / (noise / (1 - self.leverage)).sum())
