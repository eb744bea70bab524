"""An objective over unbounded coordinates u, in which a unit step is large for every parameter.

A bounded parameter lies at a distance (root · sinh(z / 2))² from its bound, folded back by a sine
at the other bound if it has one, with z = z₀ + rate · u. Far from the bound that is a log scale,
which suits variances. At the bound it is a square, so an optimum there is an ordinary one that
Newton's method reaches in a few steps, and a bound that is not optimal shows as a saddle.
"""

import math
from collections.abc import Callable

import numpy as np

from ..compiled import kernel

# From θ, and how early EP may stop (see `Engine.score`), to a value and its gradient by θ.
Objective = Callable[[np.ndarray, float], tuple[float, np.ndarray]]

_ORIGIN, _SIGN, _ROOT, _WIDTH, _Z0, _RATE = range(6)


@kernel
def _to_theta(
    u: np.ndarray, maps: np.ndarray, index: np.ndarray, theta: np.ndarray, slope: np.ndarray
) -> None:
    for i in range(len(u)):
        sign, width, rate = maps[i, _SIGN], maps[i, _WIDTH], maps[i, _RATE]
        if sign == 0:
            theta[index[i]], slope[i] = maps[i, _ORIGIN] + rate * u[i], rate
            continue
        half = min(max(0.5 * (maps[i, _Z0] + rate * u[i]), -30.0), 30.0)  # θ stays finite
        root, by_u = maps[i, _ROOT] * math.sinh(half), 0.5 * rate * maps[i, _ROOT] * math.cosh(half)
        if width < math.inf:
            angle = root / math.sqrt(width)
            root, by_u = math.sqrt(width) * math.sin(angle), by_u * math.cos(angle)
        theta[index[i]] = maps[i, _ORIGIN] + sign * min(root * root, width)
        slope[i] = 2 * sign * root * by_u


def _map(value: float, lower: float, upper: float, scale: float) -> tuple[float, ...]:
    if lower == -math.inf and upper == math.inf:
        return value, 0.0, 0.0, math.inf, 0.0, scale if scale < math.inf else 1.0
    origin, sign = (lower, 1.0) if lower > -math.inf else (upper, -1.0)
    width, distance = upper - lower, abs(value - origin)
    margin = 1e-3 * min(width, scale if scale < math.inf else 1.0)  # no slope leads off a bound
    distance = min(distance or margin, width - margin)
    root, slope = math.sqrt(distance), distance
    if width < math.inf:
        angle = math.asin(math.sqrt(distance / width))
        root, slope = math.sqrt(width) * angle, 0.5 * width * angle * math.sin(2 * angle)
    return origin, sign, root / 2, width, 2 * math.asinh(2), min(1.0, scale / slope)


class SearchSpace:
    """`objective` over the free parameters, with u = 0 at `theta`.

    `scale` is a change in each parameter that matters, or infinite if only its ratios do.
    `running_off` says whether the point last visited is on the way to a maximum at infinity.
    """

    def __init__(
        self,
        objective: Objective,
        theta: np.ndarray,
        free: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        scale: np.ndarray,
        running_off: Callable[[], bool] = bool,
    ) -> None:
        self.running_off = running_off
        self.objective, self.lower, self.upper, self.scale = objective, lower, upper, scale
        self.theta = theta.copy()  # the point last visited, fixed parameters included
        self.index = free.nonzero()[0]
        self.size = len(self.index)
        self.slope = np.empty(self.size)  # dθ/du there
        rows = zip(
            free.tolist(),
            theta.tolist(),
            lower.tolist(),
            upper.tolist(),
            scale.tolist(),
            strict=True,
        )
        maps = [_map(*row) for is_free, *row in rows if is_free]
        self._maps = np.array(maps).reshape(-1, 6)
        self.longest_step = np.array([1.5 / m[_RATE] if m[_SIGN] else math.inf for m in maps])

    def visit(self, u: np.ndarray) -> np.ndarray:
        _to_theta(u, self._maps, self.index, self.theta, self.slope)
        return self.theta

    def __call__(self, u: np.ndarray, share: float = 0.0) -> tuple[float, np.ndarray]:
        value, gradient = self.objective(self.visit(u), share)
        return value, gradient[self.index] * self.slope

    def holding(self, theta: np.ndarray, held: np.ndarray | list[int]) -> "SearchSpace":
        """The same objective around `theta`, with the parameters at these indices fixed too."""
        free = np.zeros(len(theta), bool)
        free[self.index] = True
        free[held] = False
        limits = self.lower, self.upper, self.scale
        return SearchSpace(self.objective, theta, free, *limits, self.running_off)
