"""log y ~ N(η, variance). The engine sees the logarithm, which is normal."""

import math
from dataclasses import replace

import numpy as np

from ..compiled import inlined
from .family import POSITIVE
from .normal import NORMAL, draw_normal, normal_beyond


@inlined
def _draw(eta: float, noise: float, rng: np.random.Generator) -> float:
    return math.exp(draw_normal(eta, noise, rng))


LOGNORMAL = replace(
    NORMAL,
    name="lognormal",
    equation=f"log {NORMAL.equation}",
    support=POSITIVE,
    logged=True,
    draw=_draw,
    mean=lambda law: np.exp(law.mean + (law.variance + law.dispersion) / 2),
    draw_beyond=lambda side, limit, *rest: np.exp(normal_beyond(side, np.log(limit), *rest)),
)
