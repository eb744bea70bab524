"""The subjects that a config asks to have simulated, with the truth kept beside it."""

import zlib

import numpy as np
import pandas as pd

from ...api import simulate
from ...inference.groups.draws import draw_subject
from ...model.model import load_model
from ..config.schema import Simulation, TrueValue


def simulate_study(simulation: Simulation) -> tuple[pd.DataFrame, list[tuple[str, str, float]]]:
    """The trials, and each (subject, parameter, true value)."""
    model, tables, truth = load_model(simulation.model), [], []
    for subject, group in simulation.members().items():
        # A stream for each ID, so that a larger cohort keeps the subjects of a smaller one.
        rng = np.random.default_rng([simulation.seed, zlib.crc32(subject.encode())])
        given = _for_group(simulation, group)
        medians = {name: true.value for name, true in given.items()}
        values = draw_subject(model, medians, {name: true.sd for name, true in given.items()}, rng)
        design = _design(simulation, rng)
        if group is not None:
            design.insert(0, "group", group)
        design.insert(0, "subject", subject)
        tables.append(simulate(model, design, values, seed=rng))
        truth += [(subject, name, value) for name, value in values.items()]
    return pd.concat(tables, ignore_index=True), truth


def _for_group(simulation: Simulation, group: str | None) -> dict[str, TrueValue]:
    """A group's value keeps the cohort's `sd`, unless it gives its own."""
    given = dict(simulation.parameters)
    for name, own in simulation.groups.get(group or "", {}).items():
        given[name] = given.get(name, own).model_copy(update=own.model_dump(exclude_unset=True))
    return given


def _design(simulation: Simulation, rng: np.random.Generator) -> pd.DataFrame:
    order = np.arange(simulation.trials)
    columns = {"trial": order + 1}
    if simulation.shuffle:
        block = len(next(iter(simulation.design.values())))
        order = np.concatenate([rng.permutation(block) for _ in order[::block]])[: len(order)]
    for name, values in simulation.design.items():
        columns[name] = np.array(values)[order % len(values)]
    return pd.DataFrame(columns)
