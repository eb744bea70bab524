"""Compiling the engine once, before jobs that would each compile it for themselves."""

import numpy as np
import pandas as pd

from ...api import fit, simulate


def compile_for(use: str) -> None:
    if use == "simulation":
        values = {"drift": 0.1, "rt_variance": 0.1, "b0": 0, "b1": 0, "c0": 0}
        simulate("learning", parameters=values, trials=2, seed=0)
    else:
        trials = np.arange(20)
        table = pd.DataFrame({"rt": np.exp(np.sin(trials)), "correct": trials % 3 > 0}, dtype=float)
        fit("learning", table).to_xarray()
