"""Appendices A and B: how the learning model's likelihood is climbed, and from where."""

import numpy as np
import pandas as pd
import xarray as xr

from compass_core import fit
from compass_core.inference.options import Method
from compass_core.model.model import Model

METHODS: tuple[Method, ...] = ("em", "accelerated")
SCRIPT_ITERATIONS = 250  # as in script A.1


def searches(model: Model, table: pd.DataFrame, starts: int, seed: int) -> xr.Dataset:
    """Each method's trace, and what it reaches from `starts` levels of state noise.

    The other parameters start from the GLM, or without it at unit variance and random coefficients.
    """

    def climb(start: dict[str, float]) -> list[float]:
        return [
            fit(
                model, table, method=method, iterations=SCRIPT_ITERATIONS, start=start, starts=1
            ).log_likelihood
            for method in METHODS
        ]

    traces = [fit(model, table, method=method, starts=1).trace for method in METHODS]
    rng, drifts, reached = np.random.default_rng(seed), np.geomspace(1e-3, 10, starts), []
    for drift in drifts:
        blind = dict(zip(("b0", "b1", "c0"), rng.standard_normal(3), strict=True), rt_variance=1)
        reached.append([climb({"drift": drift}), climb({"drift": drift} | blind)])
    return xr.Dataset(
        {
            "trace": (("algorithm", "iteration"), pd.DataFrame(map(pd.Series, traces)).to_numpy()),
            "reached": (("first_drift", "start", "algorithm"), reached),
        },
        {"algorithm": list(METHODS), "first_drift": drifts, "start": ["GLM", "random"]},
        {"iterations": SCRIPT_ITERATIONS},
    )
