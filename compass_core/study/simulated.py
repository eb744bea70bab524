"""A cohort drawn from a model, with the truth kept beside it."""

import math
import zlib

import numpy as np
import pandas as pd

from ..errors import CompassError, did_you_mean
from ..fitting.simulate import simulate
from ..io.files import write_csv
from ..model.model import Model, load_model
from ..model.parameters import bounds
from .config import Simulation, TrueValue
from .stamps import write_json
from .store import store_trials
from .study import Study


def simulate_cohort(simulation: Simulation) -> tuple[pd.DataFrame, list[tuple[str, str, float]]]:
    """The trials, and each (subject, parameter, true value)."""
    model, tables, truth = load_model(simulation.model), [], []
    for subject, group in simulation.members().items():
        # A stream for each ID, so that a larger cohort keeps the subjects of a smaller one.
        rng = np.random.default_rng([simulation.seed, zlib.crc32(subject.encode())])
        given = _for_group(simulation, group)
        values = {name: _draw(model, name, true, rng) for name, true in given.items()}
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


def _draw(model: Model, label: str, true: TrueValue, rng: np.random.Generator) -> float:
    name, limits = label.partition("[")[0], bounds(model)
    if name not in limits:
        raise CompassError(f"simulate: {name!r} is not a parameter.{did_you_mean(name, limits)}")
    (lower, upper), value, step = limits[name], true.value, true.sd * rng.standard_normal()
    if true.sd == 0:
        return value
    if not lower < value < upper:
        raise CompassError(f"simulate: {label} has an `sd`, so it must lie inside its bounds.")
    if math.isinf(lower):
        return value + step if math.isinf(upper) else upper - (upper - value) * math.exp(-step)
    if math.isinf(upper):
        return lower + (value - lower) * math.exp(step)
    return lower + (upper - lower) / (1 + (upper - value) / (value - lower) * math.exp(-step))


def _design(simulation: Simulation, rng: np.random.Generator) -> pd.DataFrame:
    order = np.arange(simulation.trials)
    columns = {"trial": order + 1}
    if simulation.shuffle:
        block = len(next(iter(simulation.design.values())))
        order = np.concatenate([rng.permutation(block) for _ in order[::block]])[: len(order)]
    for name, values in simulation.design.items():
        columns[name] = np.array(values)[order % len(values)]
    return pd.DataFrame(columns)


def simulate_study(study: Study) -> None:
    assert study.config.data.simulate is not None
    table, truth = simulate_cohort(study.config.data.simulate)
    store_trials(table, study.work / "trials.arrow")
    write_json(truth, study.work / "truth.json")
    write_csv(table, study.folder / "data" / "trials.csv")
    write_csv(study.truth(), study.folder / "data" / "truth.csv")
