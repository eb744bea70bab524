"""A fitted population, and the tables that report it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...errors import CompassError, did_you_mean
from ...io.cohort import Terms
from ..links import Links
from ..significance import holm, t_columns, wald_statistic
from ..uncertainty import OK

NO_SPREAD = "no spread found"
WIDEST = "spread at its limit"
COMMON = "common"


class Population(NamedTuple):
    """Each parameter's distribution over subjects, on its link scale."""

    parameters: list[str]
    links: Links
    regressors: Terms
    coefficients: np.ndarray  # by term and parameter
    covariance: np.ndarray  # (term, parameter, term, parameter); NaN unless the status is OK
    status: np.ndarray  # of each coefficient
    sd: np.ndarray
    sd_status: list[str]
    informed: np.ndarray  # by parameter, how many subjects' data bear on it

    @property
    def df(self) -> np.ndarray:
        """A common parameter has no spread to estimate, so its t is the normal."""
        common = np.array(self.sd_status) == COMMON
        return np.where(common, np.inf, self.informed - len(self.coefficients))

    def _combination(self, weights: np.ndarray, j: int) -> dict[str, np.ndarray]:
        used = weights != 0
        variance = weights[used] @ self.covariance[used, j][:, used, j] @ weights[used]
        return t_columns(weights @ self.coefficients[:, j], np.sqrt(variance), self.df[j])

    def _varying(self) -> list[tuple[int, str]]:
        return [(j, name) for j, name in enumerate(self.parameters) if self.sd_status[j] != COMMON]

    def effects(self) -> pd.DataFrame:
        """Each covariate's slope, and the difference between each two levels of a factor."""
        design, contrasts = self.regressors, []
        unit = np.eye(len(self.coefficients))
        for predictor, columns in design.terms.items():
            if levels := design.levels.get(predictor):
                rows = [0 * unit[0], *unit[columns]]
                contrasts += [
                    (f"{predictor}[{levels[b]} − {levels[a]}]", rows[b] - rows[a])
                    for a in range(len(levels))
                    for b in range(a + 1, len(levels))
                ]
            else:
                contrasts.append((predictor, unit[columns[0]]))
        table = pd.DataFrame(
            [
                {"parameter": name, "scale": self.links.names[j], "term": term}
                | {key: float(value) for key, value in self._combination(weights, j).items()}
                | {"status": next((s for s in self.status[weights != 0, j] if s != OK), OK)}
                for j, name in self._varying()
                for term, weights in contrasts
            ],
            columns=["parameter", "scale", "term", *t_columns(0, 1, 1), "status"],
        )
        table.insert(len(table.columns) - 1, "p_holm", holm(table["p"]))
        return table

    def tests(self) -> pd.DataFrame:
        """One F test for each parameter and predictor, of all its levels at once."""
        from scipy import special

        rows = []
        for j, name in self._varying():
            for predictor, columns in self.regressors.terms.items():
                covariance, count = self.covariance[columns, j][:, columns, j], len(columns)
                f = wald_statistic(self.coefficients[columns, j], covariance) / count
                p = special.fdtrc(count, self.df[j], f)
                rows.append((name, predictor, f, count, self.df[j], p))
        table = pd.DataFrame(rows, columns=["parameter", "predictor", "f", "df1", "df2", "p"])
        return table.assign(p_holm=holm(table["p"]))

    def medians(self, by: str | None = None) -> pd.DataFrame:
        """Each parameter's population median on its own scale, with a 95% interval.

        `by` gives one for each level of a factor. Other predictors are held at their means.
        """
        design = self.regressors
        if by is not None and by not in design.levels:
            hint = did_you_mean(by, design.levels)
            raise CompassError(f"{by!r} is not a factor among the predictors.{hint}")
        tables = []
        for k, level in enumerate(["all"] if by is None else design.levels[by]):
            weights = design.matrix[design.known].mean().to_numpy(copy=True)
            if by is not None:
                weights[design.terms[by]] = np.arange(len(design.terms[by])) == k - 1
            linked = pd.DataFrame(self._combination(weights, j) for j in range(len(self.sd)))
            own = {
                key: self.links.invert(linked[key].to_numpy(float, copy=True))[0]
                for key in ("estimate", "lower", "upper")
            }
            tables.append(pd.DataFrame({"parameter": self.parameters, "group": level} | own))
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def spread(self) -> pd.DataFrame:
        """The SD between subjects that the predictors leave, on the link scale."""
        columns = {"scale": self.links.names, "sd": self.sd, "status": self.sd_status}
        return pd.DataFrame({"parameter": self.parameters} | columns)
