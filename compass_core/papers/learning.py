"""Appendices A and B: how the learning model's likelihood is climbed, and from where."""

import numpy as np
import pandas as pd
import xarray as xr

from ..fitting.fit import fit
from ..fitting.methods import Method
from ..model.model import Model

METHODS: tuple[Method, ...] = ("em", "accelerated")
SCRIPT_ITERATIONS = 250  # as in script A.1


def searches(model: Model, table: pd.DataFrame, starts: int, seed: int) -> xr.Dataset:
    """Each method's trace, and what it reaches from `starts` levels of state noise.

    The other parameters start from the GLM, or without it at unit variance and random coefficients.
    """
    traces = [fit(model, table, method=method).trace for method in METHODS]
    rng, drifts, reached = np.random.default_rng(seed), np.geomspace(1e-3, 10, starts), []
    for drift in drifts:
        blind = dict(zip(("b0", "b1", "c0"), rng.standard_normal(3), strict=True), rt_variance=1)
        reached.append(
            [
                [
                    fit(
                        model, table, method=method, iterations=SCRIPT_ITERATIONS, start=start
                    ).log_likelihood
                    for method in METHODS
                ]
                for start in ({"drift": drift}, {"drift": drift} | blind)
            ]
        )
    return xr.Dataset(
        {
            "trace": (("method", "iteration"), pd.DataFrame(traces).to_numpy()),
            "reached": (("first_drift", "start", "method"), reached),
        },
        {"method": list(METHODS), "first_drift": drifts, "start": ["GLM", "random"]},
        {"iterations": SCRIPT_ITERATIONS},
    )
