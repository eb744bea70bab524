"""Cohorts with known truth: subjects drawn from a population, then their trials."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..errors import CompassError
from ..fitting.simulate import simulate
from ..model.model import ModelLike, load_model
from ..model.parameters import bounds
from .differences import with_copies
from .links import Links


def simulate_cohort(
    model: ModelLike,
    medians: Mapping[str, Mapping[str, float]],
    sd: Mapping[str, float],
    *,
    subjects: int,
    trials: int,
    seed: int | np.random.Generator | np.random.SeedSequence | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials of `subjects` in each group, and each subject's true parameters.

    medians: for each group, each free parameter's median.
    sd: between subjects, on the log or logit scale if the parameter is bounded; otherwise none.
    """
    model, rng = load_model(model), np.random.default_rng(seed)
    centres = pd.DataFrame(medians).T
    names = list(dict.fromkeys([*centres.columns, *sd]))
    own = with_copies(model, "subject", names)
    links = Links(*np.array([bounds(model)[name] for name in names]).T.copy())
    given = centres.reindex(columns=names).to_numpy(float)
    if not ((links.lower < given) & (given < links.upper)).all() or min(subjects, trials) < 1:
        raise CompassError(
            "every group needs subjects, trials, and a median inside its bounds for each parameter."
        )
    groups = np.repeat(centres.index, subjects)
    z = np.repeat(links.apply(given), subjects, axis=0)
    z += rng.standard_normal(z.shape) * [sd.get(name, 0.0) for name in names]
    ids = [f"s{i:0{max(2, len(str(len(z))))}}" for i in range(1, len(z) + 1)]
    truth = pd.DataFrame(links.invert(z)[0], pd.Index(ids, name="subject"), names)
    design = pd.DataFrame(
        {
            "subject": np.repeat(ids, trials),
            "group": np.repeat(groups, trials),
            "trial": np.tile(np.arange(1, trials + 1), len(ids)),
        }
    )
    values = {name: {"value": truth[name].to_dict()} for name in names}
    return simulate(own.update({"parameters": values}), design, seed=rng), truth
