"""Confidence intervals: Wald's on the log or logit scale, or from the profile likelihood."""

import math
from statistics import NormalDist

import numpy as np

from .optimise import Point, ascend, first_metric
from .surface import Surface
from .uncertainty import OK, ON_BOUND, Estimate

_NEAR_BOUND = 4.0  # standard errors from a bound, within which Wald's interval is not trusted


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


def wald_interval(
    value: float, std_error: float, lower: float, upper: float, level: float = 0.95
) -> tuple[float, float]:
    """Symmetric on the scale that has no bounds: the parameter's own, its log or its logit."""
    below, above, reach = value - lower, upper - value, critical_value(level) * std_error
    if math.isinf(below) and math.isinf(above):
        return value - reach, value + reach
    factor = math.exp(min(reach * (1 / below + 1 / above), 700))
    if math.isinf(above):
        return lower + below / factor, lower + below * factor
    if math.isinf(below):
        return upper - above * factor, upper - above / factor
    odds = above / below
    return lower + (upper - lower) / (1 + odds * factor), lower + (upper - lower) / (
        1 + odds / factor
    )


class Profile:
    """The objective's drop from its maximum, with one parameter held and the others refitted."""

    def __init__(self, surface: Surface, estimate: Estimate, index: int) -> None:
        self.estimate, self.index = estimate, index
        self.others = surface.holding(estimate.theta, [index])
        self.u = np.zeros(self.others.size)
        self.inverse: np.ndarray | None = None

    def __call__(self, value: float) -> tuple[float, float]:
        """The square root of twice the drop, and the objective's slope by the parameter."""
        others = self.others
        others.theta[self.index] = value
        point = Point(self.u, *others(self.u, 0.01))
        if point.value == -math.inf:
            return math.inf, math.nan
        if others.size:
            if self.inverse is None:
                self.inverse = first_metric(others, point)
            self.u = ascend(others, point, self.inverse, [], 200, 1e-6).u
        reached, gradient = others.objective(others.visit(self.u), 0.01)
        return math.sqrt(2 * max(self.estimate.value - reached, 0.0)), gradient[self.index]


def _profile_limit(
    profile: Profile, centre: float, bound: float, first_step: float, target: float
) -> float:
    """Where the root of twice the drop reaches `target`, between `centre` and `bound`."""
    sign, room = math.copysign(1, bound - centre), abs(bound - centre)
    inside, outside, distance = 0.0, math.inf, min(first_step, 0.8 * room)
    for _ in range(40):
        root, slope = profile(bound if distance == room else centre + sign * distance)
        if abs(root - target) < 1e-3:
            break
        if root < target and (distance == room or distance > 1e9 * first_step):
            return bound
        inside, outside = (distance, outside) if root < target else (inside, distance)
        falling = -sign * slope
        newton = (
            distance + (target - root) * root / falling if falling > 0 and root > 0.01 else math.inf
        )
        distance = min(newton, 5 * distance, room)
        if not inside < distance < outside:
            distance = (inside + outside) / 2 if inside else outside / 4
    return centre + sign * distance


def profile_interval(
    surface: Surface, estimate: Estimate, index: int, level: float = 0.95
) -> tuple[float, float]:
    """The values at which the profile likelihood is within χ²/2 of its maximum."""
    centre, target = estimate.theta[index], critical_value(level)
    step = target * math.sqrt(estimate.covariance[index, index])
    if not step > 0:  # on a bound, the slope there says how far the interval reaches
        slope = abs(surface.objective(estimate.theta, 0.0)[1][index])
        step = min(0.5 / slope if slope > 0 else 1.0, surface.scale[index])
    lower, upper = (
        bound
        if bound == centre
        else _profile_limit(Profile(surface, estimate, index), centre, bound, step, target)
        for bound in (surface.lower[index], surface.upper[index])
    )
    return float(lower), float(upper)


def default_intervals(surface: Surface, estimate: Estimate, level: float = 0.95) -> np.ndarray:
    """A row of (lower, upper) per parameter: by profile on or near a bound, and otherwise Wald's."""
    limits = np.full((len(estimate.theta), 2), math.nan)
    for i, (value, status) in enumerate(zip(estimate.theta, estimate.status, strict=True)):
        std_error, lower, upper = (
            math.sqrt(estimate.covariance[i, i]),
            surface.lower[i],
            surface.upper[i],
        )
        if status == OK and min(value - lower, upper - value) > _NEAR_BOUND * std_error:
            limits[i] = wald_interval(value, std_error, lower, upper, level)
        elif status in (OK, ON_BOUND):
            limits[i] = profile_interval(surface, estimate, i, level)
    return limits
