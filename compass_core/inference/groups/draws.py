"""Subjects drawn from a population."""

from collections.abc import Mapping

import numpy as np

from ...errors import CompassError, ModelError, did_you_mean
from ...model.model import Model
from ...model.parameters import bounds
from ..links import moved


def draw_subject(
    model: Model, medians: Mapping[str, float], sd: Mapping[str, float], rng: np.random.Generator
) -> dict[str, float]:
    """Each parameter or copy is normal around its median, on its link scale."""
    values, limits = {}, bounds(model)
    for label, median in medians.items():
        if (name := label.partition("[")[0]) not in limits:
            raise ModelError(f"{name!r} is not a parameter.{did_you_mean(name, limits)}")
        (lower, upper), spread, shock = limits[name], sd.get(label, 0), rng.standard_normal()
        if spread and not lower < median < upper:
            raise CompassError(f"{label} has an `sd`, so its median must lie inside its bounds.")
        values[label] = moved(median, spread * shock, lower, upper) if spread else median
    return values
