"""The Fit: estimates, uncertainty and states. What is costly is computed when first read."""

import math
import os
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from ..engine.inference import Moments, Posterior
from ..errors import CompassError, did_you_mean
from ..model.design import Design
from ..model.leaks import data_flags
from ..model.model import Model
from .expected import expected_values
from .intervals import default_intervals, profile_interval
from .methods import NO_ERROR, Search, Settings
from .objective import priors_of, surface_of
from .starts import starting_values
from .surface import Surface
from .uncertainty import FIXED, NOT_CONVERGED, NOT_IDENTIFIED, OK, ON_BOUND

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

Kind = Literal["predicted", "filtered", "smoothed"]

_EXPLANATIONS = {
    NOT_CONVERGED: "not converged: the estimates are where the search stopped",
    ON_BOUND: "on a bound: {}",
    NOT_IDENTIFIED: "not identified by these data: {}",
    NO_ERROR: "no standard errors: this method does not maximise the likelihood",
}


class Fit:
    """A model fitted to a table. Arrays by trial follow the table's rows."""

    def __init__(self, design: Design, settings: Settings, found: Search) -> None:
        self.design, self.settings, self.found = design, settings, found
        self.theta = found.estimate.theta

    @property
    def model(self) -> Model:
        return self.design.model

    @property
    def table(self) -> pd.DataFrame:
        return self.design.table

    def _by_parameter(self, values: np.ndarray | list[str], name: str) -> pd.Series:
        return pd.Series(values, self._labels, name=name)

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.design.parameters.labels, dtype=object, name="parameter")

    @property
    def estimates(self) -> pd.Series:
        return self._by_parameter(self.theta, "estimate")

    @property
    def std_errors(self) -> pd.Series:
        """NaN for a parameter whose status is not "ok"."""
        return self._by_parameter(np.sqrt(self.found.estimate.covariance.diagonal()), "std_error")

    @property
    def covariance(self) -> pd.DataFrame:
        return pd.DataFrame(self.found.estimate.covariance, self._labels, self._labels)

    @property
    def status(self) -> pd.Series:
        return self._by_parameter(self.found.estimate.status, "status")

    @property
    def n_free(self) -> int:
        return int(self.design.parameters.free.sum())

    @cached_property
    def n_free_by_subject(self) -> dict[str, int]:
        """How many of the free parameters each subject has to itself."""
        given, declared = self.design.parameters, self.model.spec.parameters
        own = [given.free[span] for n, span in given.spans.items() if declared[n].by == "subject"]
        counts = np.sum(own, axis=0).tolist() if own else []
        return dict(zip(self.design.levels.get("subject", []), counts, strict=False))

    @property
    def converged(self) -> bool:
        return NOT_CONVERGED not in self.found.estimate.status and self.evaluated[1]

    @cached_property
    def evaluated(self) -> tuple[float, bool]:
        """The log-likelihood without any prior, and whether EP settled."""
        engine = self.design.engine
        return engine.log_likelihood(self.theta) + self.design.log_jacobian, engine.settled

    @property
    def log_likelihood(self) -> float:
        """Marginal over the states, and of the columns as recorded."""
        return self.evaluated[0]

    @property
    def trace(self) -> np.ndarray:
        """The log-likelihood, plus any log prior, at the start and after each iteration."""
        return np.array(self.found.trace) + self.design.log_jacobian

    @property
    def start_log_likelihoods(self) -> np.ndarray:
        return np.array(self.found.reached) + self.design.log_jacobian

    @cached_property
    def flags(self) -> list[str]:
        """Reasons to look twice before using the fit."""
        labels, statuses = self.design.parameters.labels, self.found.estimate.status
        flags = [
            explanation.format(
                ", ".join(n for n, s in zip(labels, statuses, strict=True) if s == status)
            )
            for status, explanation in _EXPLANATIONS.items()
            if status in statuses
        ]
        if not self.evaluated[1]:
            flags.append("not converged: expectation propagation did not settle")
        for name, missing in zip(
            self.model.observations, np.isnan(self.observed).all(axis=0), strict=True
        ):
            if missing:
                flags.append(f"{name!r} is missing on every trial")
        for name, censored, observed in zip(
            self.model.observations, self.censored.T, self.observed.T, strict=True
        ):
            if censored.any() and (np.isnan(observed) | (censored != 0)).all():
                flags.append(f"{name!r} is censored on every trial: is the threshold in its units?")
        return flags + data_flags(self.design)

    @cached_property
    def scale(self) -> np.ndarray:
        return starting_values(self.design).scale

    def surface(self) -> Surface:
        """The objective around the estimates, for profiles and refits."""
        return surface_of(self.design, self.theta, self.scale)

    @cached_property
    def limits(self) -> np.ndarray:
        return default_intervals(self.surface(), self.found.estimate)

    @property
    def intervals(self) -> pd.DataFrame:
        """95% intervals: Wald's where the likelihood agrees with it, or else the profile's."""
        return pd.DataFrame(self.limits, self._labels, ["lower", "upper"])

    def profile_interval(self, parameter: str, level: float = 0.95) -> tuple[float, float]:
        labels = self.design.parameters.labels
        if parameter not in labels:
            raise CompassError(
                f"{parameter!r} is not a parameter.{did_you_mean(parameter, labels)}"
            )
        if not 0 < level < 1:
            raise CompassError("level must lie between 0 and 1, as 0.95 does.")
        status = self.found.estimate.status[labels.index(parameter)]
        if status not in (OK, ON_BOUND, NOT_IDENTIFIED):
            raise CompassError(f"{parameter!r} has no profile: its status is {status!r}.")
        return self._profile(labels.index(parameter), level)

    def _profile(self, index: int, level: float) -> tuple[float, float]:
        return profile_interval(self.surface(), self.found.estimate, index, level)

    def summary(self) -> pd.DataFrame:
        return pd.concat([self.estimates, self.std_errors, self.intervals, self.status], axis=1)

    @cached_property
    def posterior(self) -> Posterior:
        """The states at the estimates, as arrays by row."""
        by_row = self.design.by_row
        *moments, lag_one, one_ahead, left_out = self.design.engine.posterior(
            self.theta, self.settings.update
        )
        predicted, filtered, smoothed = (Moments(by_row(own.packed)) for own in moments)
        return Posterior(
            predicted, filtered, smoothed, by_row(lag_one), by_row(one_ahead), by_row(left_out)
        )

    def states(self, kind: Kind = "smoothed") -> pd.DataFrame:
        """Each state's mean, and its SD as `<state>_sd`, on the table's index."""
        if kind not in Posterior._fields[:3]:
            raise CompassError("kind must be predicted, filtered or smoothed.")
        moments, labels = getattr(self.posterior, kind), self.design.state_labels
        columns = [*labels, *(f"{label}_sd" for label in labels)]
        return pd.DataFrame(np.hstack([moments.mean, moments.sd]), self.table.index, columns)

    def predictors(self, kind: Kind = "smoothed") -> np.ndarray:
        """Each predictor's (mean, variance), by row and observation, missing trials included."""
        packed = getattr(self.posterior, kind).packed
        return self.design.by_row(
            self.design.engine.predictors(self.theta, Moments(self.design.by_step(packed)))
        )

    def observation_nodes(self, field: str) -> np.ndarray:
        """By row and observation: "dispersion", "shift", "side" or "recorded"."""
        self.design.engine.set_parameters(self.theta)
        return self.design.observation_nodes(field)

    @cached_property
    def observed(self) -> np.ndarray:
        """By row and observation: the value, the threshold if censored, or NaN if missing."""
        recorded = self.observation_nodes("recorded")
        return np.where(np.isnan(self.observation_nodes("value")), np.nan, recorded)

    @cached_property
    def censored(self) -> np.ndarray:
        """By row and observation: +1 if censored above, −1 if below, and otherwise 0."""
        return np.where(np.isnan(self.observed), 0, self.observation_nodes("side")).astype(np.int8)

    def expected(self, kind: Kind = "smoothed") -> np.ndarray:
        """(3, row, observation): the expected value before any censoring, and its 95% band."""
        families = [self.model.spec.observations[name].family for name in self.model.observations]
        nodes = self.observation_nodes("dispersion"), self.observation_nodes("shift")
        return expected_values(families, self.predictors(kind), *nodes)

    def to_xarray(self) -> "xr.Dataset":
        """What the NetCDF file holds."""
        from ..io.netcdf import to_dataset

        return to_dataset(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the NetCDF file, atomically."""
        from ..io.netcdf import write_dataset

        write_dataset(self.to_xarray(), path)

    def plot(self) -> "Figure":
        """The data, the fit and the states with their bands."""
        from ..plots.fit import plot_fit

        return plot_fit(self.to_xarray())

    def __repr__(self) -> str:
        def shown(value: float) -> str:
            return "" if math.isnan(value) else f"{value:.4g}"

        rows = [("parameter", "estimate", "std error", "95% interval", "")]
        for name, estimate, std_error, lower, upper, status in self.summary().itertuples():
            unsound = status in (NOT_CONVERGED, NOT_IDENTIFIED)
            interval = "" if math.isnan(lower) else f"{shown(lower)} to {shown(upper)}"
            estimate = f"({shown(estimate)})" if unsound else shown(estimate)
            rows.append(
                (name, estimate, shown(std_error), interval, "" if status == OK else status)
            )
        widths = [max(len(row[i]) for row in rows) for i in range(4)]
        table = [
            "  ".join(
                [row[0].ljust(widths[0]), *map(str.rjust, row[1:4], widths[1:]), row[4]]
            ).rstrip()
            for row in rows
        ]
        counts = [
            f"{name}: {seen} observed" + (f", {censored} of them censored" if censored else "")
            for name, seen, censored in zip(
                self.model.observations,
                (~np.isnan(self.observed)).sum(axis=0),
                (self.censored != 0).sum(axis=0),
                strict=True,
            )
        ]
        outcome = "converged" if self.converged else "stopped"
        outcome += f" after {len(self.found.trace) - 1} iterations"
        if set(self.found.estimate.status) <= {FIXED}:
            outcome = "every parameter fixed"
        subjects = f" of {n} subjects" if (n := len(self.design.subjects)) > 1 else ""
        prior = ", at the posterior mode" if priors_of(self.design) else ""
        lines = [
            f"{self.model.name}, {len(self.table)} trials{subjects} ({'; '.join(counts)})",
            f"log-likelihood {self.log_likelihood:.3f}, {outcome}{prior}",
            *(["", *table] if len(table) > 1 else []),
            *(["", *(f"! {flag}" for flag in self.flags)] if self.flags else []),
        ]
        return "\n".join(lines)
