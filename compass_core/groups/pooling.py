"""Partial pooling: subjects' parameters drawn from a population that the group itself describes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import CompassError, ModelError, did_you_mean
from ..fitting.intervals import wald_interval
from ..fitting.methods import Search, Settings
from ..fitting.starts import starting_values
from ..fitting.surface import Surface
from ..fitting.uncertainty import FIXED, NOT_CONVERGED, NOT_IDENTIFIED, OK, Estimate
from ..model.columns import levels_of
from ..model.design import Design
from ..model.model import Model, ModelLike, load_model
from ..model.parameters import bounds
from .blocks import BlockFit, Blocks, own_blocks
from .cohort import Regressors, cohort, listed, regressors
from .effects import COMMON, NO_SPREAD, WIDEST, Population
from .links import Links
from .members import members_of
from .population import NO_VARIANCE, WIDEST_SD, Solution, fit_population
from .sites import Likelihood

NO_DATA = "population only"  # a status: the subject's own trials say nothing of the parameter
_LAG = 0.03  # how early EP may stop (see `Engine.score`)


class PooledFit(BlockFit):
    """`estimates` are the shrunken ones, and the states are those at them.

    `log_likelihood` is marginal over the subjects' parameters too, and `n_free` counts the
    population's.
    """

    def __init__(
        self, design: Design, settings: Settings, found: Search, population: Population
    ) -> None:
        super().__init__(design, settings, found)
        self.population = population
        self.n_free_by_subject = {}  # the subjects' own are integrated out

    @property
    def effects(self) -> pd.DataFrame:
        """Group differences and covariates' slopes, on each parameter's link scale."""
        return self.population.effects()

    @property
    def n_free(self) -> int:
        population = self.population
        return int(
            (population.status != FIXED).sum() + sum(s != COMMON for s in population.sd_status)
        )

    @cached_property
    def limits(self) -> np.ndarray:
        given, errors = self.design.parameters, self.std_errors.to_numpy()
        declared = np.empty((len(errors), 2))
        for name, span in given.spans.items():
            declared[span] = bounds(self.model)[name]
        limits = np.full_like(declared, np.nan)
        for i in np.flatnonzero(errors > 0):
            limits[i] = wald_interval(self.theta[i], errors[i], *declared[i])
        return limits

    def surface(self) -> Surface:
        raise CompassError("a pooled fit has no profile likelihood. Read `intervals` or `effects`.")

    def __repr__(self) -> str:
        population, outcome = self.population, "converged" if self.converged else "stopped"
        outcome += f" after {len(self.trace) - 1} iterations"
        spread = population.spread().drop(columns="parameter")
        tables = [population.medians().drop(columns="group").join(spread), self.effects]
        lines = [
            f"{self.model.name}, partially pooled over {len(self.design.subjects)} subjects",
            f"log-likelihood {self.log_likelihood:.3f}, {outcome}",
            *(
                "\n" + table.to_string(index=False, float_format="{:.4g}".format, na_rep="")
                for table in tables
                if len(table)
            ),
            *(["", *(f"! {flag}" for flag in self.flags)] if self.flags else []),
        ]
        return "\n".join(lines)


def _with_own_copies(
    model: Model, table: pd.DataFrame, pooled: list[str]
) -> tuple[Model, pd.DataFrame]:
    """The model with a copy of each pooled parameter for each subject, and level if it has any."""
    changes: dict[str, dict[str, Any]] = {}
    for name in pooled:
        parameter, (lower, upper) = model.spec.parameters[name], bounds(model)[name]
        changes[name] = {"by": "subject", "prior": None, "min": lower, "max": upper}
        if parameter.by in (None, "subject") or parameter.by not in table.columns:
            changes[name]["by"] = parameter.by or "subject"
            continue
        (i, subjects), (j, levels) = (levels_of(table, c) for c in ("subject", parameter.by))
        if pd.Series(j[j >= 0]).groupby(i[j >= 0]).nunique().max() == 1 < len(levels):
            raise ModelError(
                f"parameters.{name}: each subject has one {parameter.by}, so for partial pooling "
                f"remove `by: {parameter.by}` and list {parameter.by!r} among the predictors."
            )
        copies = np.array([[f"{s}, {level}" for level in levels] + [None] for s in subjects])
        changes[name]["by"] = column = f"subject, {parameter.by}"
        table = table.assign(**{column: copies[i, j]})
        for key in ("value", "start"):
            if isinstance(given := getattr(parameter, key), dict):
                by_copy = {f"{s}, {level}": given[level] for level in given for s in subjects}
                changes[name][key] = dict.fromkeys(given) | by_copy
    return model.update({"parameters": changes}), table


class _Problem:
    """The subjects' likelihoods over z: the pooled parameters' links, in units that matter."""

    def __init__(self, whole: Design, model: Model, common: Sequence[str]) -> None:
        self.members = members = members_of(whole, model)
        local = members[0].design.parameters
        names = [name for name, span in local.spans.items() for _ in local.labels[span]]
        uses = np.array([m.design.parameters.free & m.present for m in members])
        self.columns = np.flatnonzero(uses.any(axis=0))
        self.uses, names = uses[:, self.columns], [names[j] for j in self.columns]
        self.labels = [local.labels[j] for j in self.columns]
        self.varies = ~np.isin(names, common)
        self.links = Links(*np.array([bounds(model)[name] for name in names]).T.copy())
        starts = np.array([starting_values(member.design) for member in members])
        self.thetas = starts[:, 0].copy()
        own, scales = np.where(self.uses[:, None], starts[:, :, self.columns], np.nan).swapaxes(
            0, 1
        )
        scale = np.nanmedian(scales, axis=0)
        self.unit = np.where(self.links.bounded | np.isinf(scale), 1.0, scale)
        z = self.links.apply(np.where(self.uses, own, np.nanmedian(own, axis=0))) / self.unit
        self.start = np.where(self.links.bounded & (np.abs(z) > 100), np.sign(z) * 5, z)
        # A step of 1 is to be large but not wild: at most three of a subject's standard errors.
        sharpness = np.where(self.uses, [self._sharpness(i) for i in range(len(z))], np.nan)
        shrink = np.fmax(np.sqrt(np.nanmedian(sharpness, axis=0)) / 3, 1) ** ~self.links.bounded
        self.unit, self.start = self.unit / shrink, self.start * shrink

    def _sharpness(self, i: int) -> np.ndarray:
        """The diagonal of a subject's information at the start, roughly."""
        likelihood, z = self.likelihood(i), self.start[i]
        before = likelihood(z)[1]
        after = [
            before[j] if self.links.bounded[j] else likelihood(z + step)[1][j]
            for j, step in enumerate(1e-3 * np.eye(len(z)))
        ]
        return np.nan_to_num(np.abs(after - before) / 1e-3)

    def likelihood(self, i: int) -> Likelihood:
        score, theta, invert = (
            self.members[i].design.engine.score,
            self.thetas[i],
            self.links.invert,
        )
        uses, columns, unit = self.uses[i], self.columns, self.unit
        places, weights = columns[uses], unit * uses

        def at(z: np.ndarray) -> tuple[float, np.ndarray]:
            values, slope = invert(z * unit)
            theta[places] = values[uses]
            value, gradient = score(theta, _LAG)
            return value, gradient[columns] * slope * weights

        return at


def fit_pooled(
    model: ModelLike,
    table: pd.DataFrame,
    participants: pd.DataFrame | None = None,
    *,
    predictors: Sequence[str] | None = None,
    factors: Sequence[str] = (),
    common: Sequence[str] = (),
    iterations: int = 300,
) -> PooledFit:
    """Fit all subjects at once, with each one's parameters drawn from a population.

    predictors: the columns of `table` or `participants` on which the population's mean depends.
        The default is `group`, if there is such a column.
    factors: predictors whose numbers are labels. Text and `group` always are.
    common: parameters that are the same for everyone.
    """
    settings, model = Settings(iterations=iterations), load_model(model)
    settings.check()
    subjects = cohort(table, participants)
    if any(isinstance(names, str) for names in (predictors, factors, common)):
        raise CompassError('predictors, factors and common are lists of names, such as ["group"].')
    if predictors is None:
        predictors = ["group"] if "group" in {*subjects.table, *subjects.varying} else []
    pooled = _pooled_names(model, common)
    design = Design(*_with_own_copies(model, table, pooled))
    ordered = subjects._replace(table=subjects.table.loc[design.subjects])
    x = regressors(ordered, predictors, factors)
    problem = _Problem(design, model, common)
    likelihoods = [problem.likelihood(i) for i in range(len(problem.members))]
    sizes = np.abs(x.matrix[x.known]).max().to_numpy()
    solution = fit_population(
        likelihoods,
        problem.start,
        x.matrix.to_numpy() / sizes,
        problem.varies,
        problem.links.bounded,
        iterations,
    )
    population = _population(problem, solution, x, sizes)
    fit = PooledFit(design, settings, _found(design, problem, solution, population), population)
    settled = all(member.design.engine.settled for member in problem.members)
    fit.evaluated = solution.trace[-1] + design.log_jacobian, settled
    fit.flags = [*fit.flags, *subjects.notes, *_flags(model, population)]
    return fit


def _pooled_names(model: Model, common: Sequence[str]) -> list[str]:
    parameters = model.spec.parameters
    for name in common:
        if name not in parameters:
            raise ModelError(
                f"common: {name!r} is not a parameter.{did_you_mean(name, parameters)}"
            )
        if parameters[name].by == "subject" or parameters[name].prior:
            raise ModelError(f"common: {name!r} cannot have `by: subject` or a prior.")
    if shared := [name for name, state in model.spec.states.items() if state.common]:
        raise ModelError(f"states.{shared[0]}: partial pooling needs each subject's own states.")
    free = [name for name, given in parameters.items() if not isinstance(given.value, float)]
    if not (pooled := [name for name in free if name not in common]):
        raise ModelError("partial pooling needs a free parameter that is not common.")
    return pooled


def _informed(problem: _Problem, solution: Solution) -> np.ndarray:
    return problem.uses & (solution.information.diagonal(axis1=1, axis2=2) != 0)


def _population(
    problem: _Problem, solution: Solution, x: Regressors, sizes: np.ndarray
) -> Population:
    shape, units = solution.coefficients.shape, problem.unit / sizes[:, None]
    errors = np.sqrt(solution.covariance.diagonal()).reshape(shape)
    status = np.where(solution.identified, OK, NOT_IDENTIFIED)
    status = np.where(errors > 0, status if solution.converged else NOT_CONVERGED, FIXED)
    sound = np.where(status == OK, units, np.where(status == FIXED, 0, np.nan)).ravel()
    sd = np.sqrt(solution.variances) * (solution.variances > NO_VARIANCE)
    sd_status = np.select(
        [~problem.varies, sd == 0, problem.links.bounded & (sd >= WIDEST_SD)],
        [COMMON, NO_SPREAD, WIDEST],
        OK,
    )
    return Population(
        problem.labels,
        problem.links,
        x,
        solution.coefficients * units,
        (solution.covariance * sound * sound[:, None]).reshape(shape + shape),
        status.astype(object),
        sd * problem.unit,
        sd_status.tolist(),
        _informed(problem, solution)[x.known].sum(axis=0),
    )


def _found(design: Design, problem: _Problem, solution: Solution, population: Population) -> Search:
    """The subjects' posteriors, with the uncertainty of the population's mean added."""
    matrix = population.regressors.matrix
    known = population.regressors.known
    x = np.where(known[:, None], matrix, matrix[known].mean())
    (n, size), unit = solution.z.shape, problem.unit
    z = np.where(problem.varies, solution.z * unit, population.coefficients[0])
    values, slope = problem.links.invert(z)
    # How far each estimate follows its prior mean; and from that, its variance given that mean.
    follows = np.linalg.inv(np.eye(size) + solution.variances[:, None] * solution.information)
    rate = slope * unit
    conditional = follows * solution.variances * problem.varies * rate[:, None] * rate[:, :, None]
    response = np.einsum("ip,ipq,ik->ipkq", rate, follows / unit, x).reshape(n, size, -1)
    estimated = population.status.ravel() != FIXED
    common = population.covariance.reshape(len(estimated), -1)[np.ix_(estimated, estimated)]

    status = np.where(_informed(problem, solution) | ~problem.varies, OK, NO_DATA).astype(object)
    for k, j in np.argwhere((population.status != OK) & (population.status != FIXED)):
        status[x[:, k] != 0, j] = population.status[k, j]
    index = np.array([member.places[problem.columns] for member in problem.members])
    index = np.where(problem.uses, index, -1)
    theta, statuses = (
        design.parameters.start.copy(),
        np.full(len(design.parameters.start), FIXED, object),
    )
    theta[index[problem.uses]], statuses[index[problem.uses]] = (
        values[problem.uses],
        status[problem.uses],
    )
    terms = [f"{name}: {term}" for term in matrix.columns for name in problem.labels]
    sound = problem.uses & ((status == OK) | (status == NO_DATA))
    blocks: Any = Blocks(
        len(theta),
        [term for term, kept in zip(terms, estimated, strict=True) if kept],
        np.full(len(common), -1),
        problem.labels,
        index,
        common,
        *own_blocks(conditional, response[:, :, estimated], common, sound),
    )
    value = solution.trace[-1]
    return Search(Estimate(theta, value, blocks, statuses.tolist()), solution.trace, [value])


def _flags(model: Model, population: Population) -> list[str]:
    x, spread = population.regressors, population.spread()
    found = {
        "fitted, but left out of the population's estimate for a blank predictor": (
            x.matrix.index[~x.known]
        ),
        "the population takes the place of the prior on": [
            name for name, given in model.spec.parameters.items() if given.prior
        ],
        "no spread between subjects was found, so each has the population's value of": (
            spread["parameter"][spread["status"] == NO_SPREAD]
        ),
        "subjects lie at the bounds, and a normal population describes them badly, in": (
            spread["parameter"][spread["status"] == WIDEST]
        ),
    }
    return [f"{text}: {listed(names)}" for text, names in found.items() if len(names)]
