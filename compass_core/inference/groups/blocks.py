"""The covariance of a fit with parameters for each subject, kept in blocks."""

from typing import NamedTuple

import numpy as np


class Blocks(NamedTuple):
    """Given what is common, subjects are independent; so these blocks imply every covariance.

    An entry is NaN where a parameter has no standard error.
    """

    size: int  # of θ
    common_labels: list[str]
    common_index: np.ndarray  # into θ, or -1 for a population's coefficient
    own_labels: list[str]
    own_index: np.ndarray  # by subject, into θ, or -1 where the subject has no such copy
    common: np.ndarray
    per_subject: np.ndarray  # (subject, own, own), the common parameters' uncertainty included
    cross: np.ndarray  # (subject, own, common)

    def diagonal(self) -> np.ndarray:
        variances = np.full(self.size + 1, np.nan)  # the last takes what has no place in θ
        variances[self.common_index] = self.common.diagonal()
        variances[self.own_index] = self.per_subject.diagonal(axis1=1, axis2=2)
        return variances[:-1]

    def dense(self) -> np.ndarray:
        known = self.common.diagonal() > 0
        cross = np.full((self.size + 1, known.sum()), np.nan)
        common = self.common[np.ix_(known, known)]
        cross[self.common_index[known]], cross[self.own_index] = common, self.cross[:, :, known]
        matrix = cross @ np.linalg.solve(common, cross.T)
        matrix[self.own_index[:, :, None], self.own_index[:, None]] = self.per_subject
        unknown = np.isnan(self.diagonal())
        return np.where(unknown | unknown[:, None], np.nan, matrix[:-1, :-1])


def own_blocks(
    conditional: np.ndarray, response: np.ndarray, common: np.ndarray, sound: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`per_subject` and `cross`, from each subject's covariance given the common parameters and
    the derivative of its estimates by them. `sound` marks the estimates that have an error."""
    cross = response @ np.nan_to_num(common)
    per_subject = conditional + cross @ response.mT
    per_subject[~(sound[:, :, None] & sound[:, None])] = np.nan
    cross[~sound], cross[:, :, np.isnan(common.diagonal())] = np.nan, np.nan
    return per_subject, cross
