"""A model's arrays for its three latest trials. A trial is tried first, and kept only if sound."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..engine.engine import Engine
from ..engine.filtering import forward, forward_linearised
from ..engine.predictors import predictor_moments
from ..engine.rivals import forward_with_rivals
from ..engine.window import NOW, slide
from ..errors import ModelError
from ..families.predictive import Predictive
from ..inference.options import Update
from ..model.checks import trace_fault
from ..model.design import Design, build_design
from ..model.expressions import parse
from ..model.linear import Need
from ..model.model import Model
from ..model.program import COLUMN_LEAVES


def _refuse_foresight(model: Model) -> None:
    spec = model.spec
    for place, text in spec.expressions():
        tree, (group, name, *keys) = parse(text), place.split(".")
        steps = "noise" in group or (group == "states" and "initial" not in keys)
        if group != "task" and tree.depth("lead") > steps:
            raise ModelError(f"{place}: needs a later trial's column, so it cannot run live.")
        copied = (
            group == "states" and "initial" in keys and name in spec.states and spec.states[name].by
        )
        if copied and set(tree.names()) - {*spec.parameters, copied}:
            raise ModelError(f"{place}: reads each copy's first trial, so it cannot run live.")


def _outcomes(model: Model) -> set[str]:
    """The columns that a trial's prediction can do without, since they only move later states."""
    spec, inputs = model.spec, set(model.program.led)
    for place, text in spec.expressions():
        if place.endswith(
            (".predictor", ".variance", ".shape", ".shift", ".mean", ".above", ".below")
        ) and not place.startswith("task"):
            inputs.update(parse(text).names(skip=("lag",)))
    inputs |= {section.by for section in (*spec.states.values(), *spec.parameters.values())}  # type: ignore[attr-defined]
    return set(model.columns) - inputs | set(spec.observations)


class Window:
    def __init__(
        self,
        model: Model,
        theta: np.ndarray,
        levels: dict[str, list[str]],
        update: Update,
        drop_censored: bool,
    ) -> None:
        _refuse_foresight(model)
        self.model, self.theta, self.levels = model, theta, levels
        self.update, self.drop_censored = update, drop_censored
        self.design = design = self._design({})
        program, layout, n = model.program, model.program.layout, len(design.state_labels)
        # One array holds all that a trial changes: the window, the state's moments and rivals.
        size = layout.n_scalars + (NOW + 1) * layout.width
        self.values = np.zeros((end := size + (n + 1) * n) + 5 * (n + 2) * n)
        self.values[: layout.n_scalars] = design.engine.system.values[: layout.n_scalars]
        self.kept = self.values.copy()
        self.moments = self.values[size:end].reshape(n + 1, n)
        self.kept_moments = self.kept[size:end].reshape(n + 1, n)
        self.kept_rivals = self.kept[end:].reshape(5, n + 2, n)[:2]
        self.system = design.engine.system._replace(
            values=self.values,
            slots=np.zeros((NOW + 1, len(program.states)), np.int32),
            restart=np.full(NOW + 1, -1, np.int32),
            fresh=np.zeros((1, n), bool),
            initial=np.zeros((1, 2 * n + 1, n)),
        )
        self.tape = design.engine.tape._replace(
            values=self.values, of_data=design.engine.operations_by_trial()
        )
        self.work = Engine(self.system, self.tape, False).work._replace(
            moments=self.moments, rivals=self.values[end:].reshape(5, n + 2, n)
        )
        self.inputs = [key for key in layout.leaves if key[0] in COLUMN_LEAVES]
        keys = [*self.inputs, ("real", ""), ("has_previous", ""), ("has_next", "")]
        self._leaves = np.array([layout.leaves.get(key, 0) for key in keys])
        self.row_names = [":".join(key) for key in keys]
        self.outcomes = _outcomes(model)
        self._row = np.zeros(len(keys))
        for (kind, _), node in layout.leaves.items():
            if kind in ("imputed", "answered"):
                self.kept[node : size : layout.width] = math.nan if kind == "imputed" else 1
        self._copies = np.array(
            [
                (span.start, program.level_nodes.get(name, 0))
                for name, span in zip(program.states, design.state_spans, strict=True)
            ],
            np.int64,
        ).reshape(-1, 2)
        needs = [
            (need, node) for need in program.needs if need.kind != "initial" for node in need.nodes
        ]
        needs.sort(key=lambda pair: pair[0].kind != "observed")
        self.needs = needs
        self._needs = np.array(
            [(node, n.condition, n.kind == "observed") for n, node in needs], np.int64
        ).reshape(-1, 3)
        self.memory = 1 + max(
            (parse(text).depth("lag") for _, text in model.spec.expressions()), default=0
        )

    def _design(self, trial: Mapping[str, Any]) -> Design:
        """A design that begins with `trial`, and goes on to show every level."""
        length = 1 + max(map(len, self.levels.values()), default=0)
        columns: dict[str, Any] = {
            name: [trial.get(name, 0)] * length for name in self.model.columns
        }
        for name, levels in self.levels.items():
            first = trial.get(name)
            columns[name] = [levels[0] if pd.isna(first) else first, *np.resize(levels, length - 1)]
        if "trial" in columns:
            columns["trial"] = columns["trial"][0] + np.arange(length)
        design = build_design(
            self.model,
            pd.DataFrame(columns),
            drop_censored=self.drop_censored,
            levels=self.levels,
            check=False,
        )
        design.engine.set_parameters(self.theta)
        return design

    def restart(self, states: list[str], trial: Mapping[str, Any]) -> None:
        """Have these states start afresh on the trials tried from now on; none, to stop."""
        system = self.system
        system.restart[NOW], system.fresh[:] = 0 if states else -1, False
        for name in states:
            system.fresh[0, self.design.state_spans[self.model.program.states.index(name)]] = True
        if states:
            system.initial[0] = self._design(trial).engine.system.initial[0] * system.fresh

    def await_responses(self) -> None:
        """Until `kept` is restored, a blank is a response still to come, and not a timeout."""
        layout = self.model.program.layout
        for (kind, _), node in layout.leaves.items():
            if kind == "answered":
                self.kept[node : layout.n_scalars + (NOW + 1) * layout.width : layout.width] = 0

    def load(self, row: list[float]) -> int:
        """Put in a trial: its inputs, whether it is real, and twice whether it follows the last.

        Returns the index of an unmet need, or -1.
        """
        self._row[:] = row
        return slide(
            self.tape,
            self.kept,
            self.theta,
            self._leaves,
            self._row,
            self.system.slots,
            self._copies,
            self._needs,
        )

    def explain(self, unmet: int) -> tuple[str, str]:
        """The column and the problem behind a need that the loaded trial does not meet."""
        system = self.system
        end = system.n_scalars + (NOW + 1) * system.width

        def by_trial(node: int) -> np.ndarray:
            return self.values[node : end : system.width]

        return trace_fault(self.model.program, by_trial, *self.needs[unmet], NOW)[1:]

    def needs_level(self, column: str) -> Need | None:
        """What, on the loaded trial, uses a copy that this column picks."""
        for need in self.model.program.needs:
            value = self.read(need.condition)
            applies = not math.isnan(value) if need.kind == "observed" else value != 0
            if applies and column in need.by_columns:
                return need
        return None

    def can_step(self) -> bool:
        """Whether the step to the loaded trial has every value that it needs."""
        system = self.system
        nodes = np.concatenate([system.transition[:, 2], system.inputs[:, 1], system.noise[:, 2]])
        step = self.values[nodes + (NOW - 1) * system.width * (nodes >= system.n_scalars)]
        return bool(np.isfinite(step).all() or (system.restart[NOW] >= 0 and system.fresh.all()))

    def filter(self) -> bool:
        """Predict and update for the trial just loaded. False if the result is not finite."""
        if self.update == "ep" and self.system.signed and self.moments.size:
            return math.isfinite(forward_with_rivals(self.system, self.work, NOW, NOW + 1))
        if self.update == "ep":
            return math.isfinite(forward(self.system, self.work, NOW, NOW + 1, True))
        forward_linearised(
            self.system, self.work, NOW, NOW + 1, self.update == "mode", self.update == "mode"
        )
        return bool(np.isfinite(self.moments).all())

    def read(self, node: int) -> float:
        return float(
            self.values[node + (NOW * self.system.width if node >= self.system.n_scalars else 0)]
        )

    def laws(self, moments: np.ndarray) -> list[Predictive]:
        """Each observation's distribution on the loaded trial, given the state's moments."""
        out = np.empty((NOW + 1, len(self.system.observations), 2))
        by_trial = np.array([moments] * (NOW + 1))
        predictor_moments(self.system, by_trial, self.work.scratch[0, 0], out)
        each = zip(self.model.families, out[NOW], self.model.program.nodes.values(), strict=True)
        return [
            Predictive(family, mean, variance, self.read(nodes.dispersion), self.read(nodes.shift))
            for family, (mean, variance), nodes in each
        ]
