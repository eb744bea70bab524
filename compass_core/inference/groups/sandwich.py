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

_LEAST_DF = 0.5  # below it, a contrast rests on a subject who has no residual left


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
    widened: np.ndarray  # that, over 1 − leverage

    @classmethod
    def of(cls, scores: np.ndarray, information: np.ndarray, covariance: np.ndarray) -> Self:
        """From each subject's score and information, and the model's own covariance A⁻¹."""
        estimated = np.ix_(*2 * [covariance.diagonal() > 0])
        root = np.zeros_like(covariance)
        root[estimated] = np.linalg.cholesky(covariance[estimated])
        # Where one subject's likelihood is convex, the others' shares would add up to over 1.
        shares = root.T @ information @ root
        concave = with_eigenvalues(shares, lambda values: np.maximum(values, 0))
        total = np.eye(len(root)) + (concave - shares).sum(axis=0)
        shrink = with_eigenvalues(total, lambda values: values**-0.5)
        hats = shrink @ concave @ shrink
        widening = with_eigenvalues(hats, lambda h: np.maximum(1 - h, 1e-6) ** -0.5)
        influence = np.einsum("ikl,il->ik", widening, scores @ root) @ root.T
        return cls(influence, root @ hats @ root.T, root @ widening @ hats @ widening @ root.T)

    def scaled(self, units: np.ndarray) -> "Sandwich":
        """That of the estimates times `units`."""
        square = units * units[:, None]
        return Sandwich(self.influence * units, self.expected * square, self.widened * square)

    def test(self, weights: np.ndarray, groups: np.ndarray | None = None) -> Test:
        """For the contrasts in the rows of `weights`. NaN if the subjects are too few for them.

        `groups` numbers the subjects, where the model does not know that groups differ in spread.
        """
        influence, count = self.influence @ weights.T, len(weights)
        expected, widened = (weights @ own @ weights.T for own in (self.expected, self.widened))
        covariance, unit = influence.T @ influence, np.linalg.pinv(expected.sum(axis=0))
        if np.linalg.matrix_rank(unit @ covariance, 1e-12) < count:
            return Test.none(count)
        test = Test(covariance, _degrees_of_freedom(expected, widened))
        if test.df2 < _LEAST_DF:
            return Test.none(count)
        if groups is None:
            return test
        seen = np.bincount(groups, np.vecdot(influence @ unit, influence))
        foreseen = np.bincount(groups, np.einsum("kl,ilk->i", unit, expected))
        ratios = (seen / np.maximum(foreseen, 1e-12))[groups, None, None]
        return Test(covariance, _degrees_of_freedom(ratios * expected, ratios * widened))


def _degrees_of_freedom(expected: np.ndarray, widened: np.ndarray) -> float:
    count, total = expected.shape[1], expected.sum(axis=0)
    shares, wide = np.linalg.solve(total, expected), np.linalg.solve(total, widened)
    noise = np.einsum("ikl,ilk->", shares, wide) + np.einsum("ikk,ill->", shares, wide)
    return count * (count + 1) / noise
