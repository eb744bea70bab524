"""Means and bands that allow for the uncertainty of the parameters."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..engine.states import States
from ..families.predictive import Predictive
from ..families.special import critical_value
from ..inference.averaging import draw_parameters
from ..inference.groups.averaging import draw_in_blocks
from .groups import stored_blocks, stored_population
from .variables import KINDS, Part, axis, described

if TYPE_CHECKING:
    from .contents import Contents

STATISTICS = ["mean", "sd", "lower", "upper"]
_ENOUGH = 0.03  # the share at which EP stops, for one draw among many

# From θ and the posterior by step, to the mean and variance of something.
Quantity = Callable[[np.ndarray, States], tuple[np.ndarray, np.ndarray]]


def draw_variables(data: "Contents") -> Part:
    design, theta, rng = data.design, data.theta, np.random.default_rng(data.settings.seed)
    if not len(free := np.flatnonzero(design.parameters.free)):
        draws = theta[None]
    elif "own_index" in data:
        population = stored_population(data) if "coefficient" in data else None
        draws = draw_in_blocks(design, theta, stored_blocks(data), population, rng)
    else:
        draws = draw_parameters(design, theta, free, data["parameter_cov"][np.ix_(free, free)], rng)
    meaning = "draws under weak priors, over which the bands are averaged"
    return {"parameter_draws": described(("draw", "parameter"), draws, meaning)}


def parameter_rows(data: "Contents", hold_parameters: bool) -> np.ndarray:
    return data.theta[None] if hold_parameters else data["parameter_draws"].copy()


def averaged(
    data: "Contents", quantity: Quantity, hold_parameters: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the mixture over the draws of the parameters."""
    engine, draws = data.design.engine, parameter_rows(data, hold_parameters)
    engine.warm, share = False, _ENOUGH if len(draws) > 1 else 0.0
    mean = squares = np.zeros(())
    count = 0
    for left, theta in zip(range(len(draws) - 1, -1, -1), draws, strict=True):
        posterior = engine.posterior(theta, data.settings.update, None, share)
        if not np.isfinite(posterior.smoothed.mean).all() and (count or left):
            continue  # the smoother can fail at an extreme that the filter passed
        own, variance = quantity(theta, posterior)
        change, count = own - mean, count + 1
        mean = mean + change / count
        squares = squares + variance + change * (own - mean)
    return mean, squares / count


def normal_band(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """STATISTICS along a last axis."""
    sd = np.sqrt(np.maximum(variance, 0))
    reach = critical_value(0.95) * sd
    return np.stack([mean, sd, mean - reach, mean + reach], axis=-1)


def band_variables(data: "Contents") -> Part:
    design, n = data.design, len(data.design.state_labels)
    engine, observations = design.engine, list(design.program.nodes.values())

    def states_and_predictors(theta: np.ndarray, states: States) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = np.moveaxis(engine.predictors(theta, states.smoothed), 2, 0)
        for j, nodes in enumerate(observations):
            if nodes.shift:  # it trades off against the predictor, so the two are taken together
                total = np.log(np.abs(engine.node(nodes.shift) + np.exp(mean[:, j])))
                mean[:, j], variance[:, j] = (
                    total,
                    variance[:, j] * np.exp(2 * (mean[:, j] - total)),
                )
        kinds = [getattr(states, kind) for kind in KINDS]
        return (
            np.hstack([*(own.mean for own in kinds), mean]),
            np.hstack([*(own.cov.diagonal(axis1=1, axis2=2) for own in kinds), variance]),
        )

    with np.errstate(over="ignore", invalid="ignore"):
        bands = design.by_row(normal_band(*averaged(data, states_and_predictors)))
    part = axis("statistic", STATISTICS)
    for i, (kind, given) in enumerate(KINDS.items()):
        meaning = f"95% band given {given}, averaged over the parameters"
        own = bands[:, i * n : (i + 1) * n]
        part[f"{kind}_band"] = described(("trial", "state", "statistic"), own, meaning)
    eta, expected = bands[:, len(KINDS) * n :], []
    for j, dispersion in enumerate(data.observation_nodes("dispersion").T):
        law = Predictive(data.model.families[j], eta[:, j, 0], eta[:, j, 1] ** 2, dispersion)
        centre, lower, upper = law.band()
        with np.errstate(invalid="ignore"):
            expected.append([centre, (upper - lower) / 2 / critical_value(0.95), lower, upper])
    meaning = "95% band of the expected value given all trials, averaged over the parameters"
    by_observation = ("trial", "observation", "statistic")
    part["expected_band"] = described(by_observation, np.transpose(expected, (2, 0, 1)), meaning)
    return part
