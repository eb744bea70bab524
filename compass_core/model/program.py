"""A model's equations as the engine's tables. Nothing here depends on the data."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..documents import Strict
from ..engine import tape
from ..engine.sampling import CHANCE
from ..engine.system import END_LOADING, FIRST_LOADING
from ..errors import ModelError, did_you_mean
from ..families.dispatch import CODES
from ..families.family import POSITIVE
from ..families.normal import NORMAL
from ..io.table import Wanted, check_columns
from . import dynamics
from .expressions import parse
from .graph import Layout
from .linear import Form, Translator, state_terms
from .spec import ModelSpec, Observation, Parameter, State, TaskColumn, expressions_of

COLUMN_LEAVES = ("number", "label", "level")  # the ways in which a column is read


class ObservationNodes(NamedTuple):
    raw: int  # the cell
    counted: int  # whether the observation applies to this trial
    side: int  # +1 or −1 if censored above or below
    recorded: int  # the cell, or the threshold if censored; NaN if missing
    value: int  # as the engine takes it: less any shift, and logged if the family is
    offset: int
    dispersion: int
    shift: int
    outliers: int = 0  # their share; node 0 is the constant 0
    stray_value: int = 0
    stray_variance: int = 0


def draw_order(spec: ModelSpec, task: Mapping[str, TaskColumn]) -> list[str]:
    """Observations and task columns, each after those of its own trial that it uses."""
    sections: dict[str, Strict] = {**task, **spec.observations}
    declared: dict[str, Parameter | State] = {**spec.parameters, **spec.states}
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for name, section in sections.items():
        sorter.add(name)
        for key, text in expressions_of(section):
            used = set(parse(text).names(skip=("lag", "lead")))
            used |= {by for n in used if n in declared and (by := declared[n].by)}
            used -= {name} if key.endswith("when") else set()
            if key != "censor.when":
                sorter.add(name, *(other for other in sections if other in used))
    try:
        sorter.prepare()
    except CycleError as cycle:
        path = " → ".join(cycle.args[1])
        raise ModelError(f"a column depends on itself within a trial: {path}. Use lag().") from None
    order: list[str] = []
    gaussian = {name for name in spec.observations if spec.family(name).gaussian}
    gaussian |= {name for name, column in task.items() if column.variance is not None}
    while ready := sorter.get_ready():
        # The causal filter is more accurate when exact, Gaussian updates come first.
        order += sorted(ready, key=lambda name: name not in gaussian)
        sorter.done(*ready)
    return order


class Program:
    """With `task`, the program for simulation, in which those columns are drawn as well."""

    def __init__(self, spec: ModelSpec, task: Mapping[str, TaskColumn] | None = None) -> None:
        self.spec, self.simulating = spec, task is not None
        self._words = words = Translator(
            spec, [*task, *spec.observations] if task is not None else ()
        )
        self._graph = words.graph
        self.states = list(spec.states)
        steps = {name: dynamics.step(words, name, state) for name, state in spec.states.items()}
        noise = dynamics.noise(words, {name: when for name, (_, when) in steps.items()})
        starts = dynamics.starts(words)
        sections: dict[str, Observation | TaskColumn] = {**spec.observations, **(task or {})}
        rows = {name: self._column(name, section) for name, section in sections.items()}
        self.observed = [name for name in draw_order(spec, task or spec.task) if name in rows]
        level_nodes = {
            name: words.column(state.by, f"states.{name}.by", "level")
            for name, state in spec.states.items()
            if state.by
        }
        for name, state in spec.states.items():
            if state.restart:
                words.columns.setdefault(state.restart, f"states.{name}.restart")
        for name, summary in spec.summaries.items():
            words.column(summary.column, f"parameters.{name}.value")
        self._check_parameters_used()

        self.layout = Layout(self._graph)
        at, index = self.layout.position, {name: i for i, name in enumerate(self.states)}
        one = self._graph.one
        moving = [n for n, (form, _) in steps.items() if state_terms(form) != [(n, one)]]
        self.moving = np.array([index[name] for name in moving], np.int64)
        self.transition = _table(
            [
                (index[n], index[s], at[node])
                for n in moving
                for s, node in state_terms(steps[n][0])
            ],
            3,
        )
        inputs = [(index[name], form[None]) for name, (form, _) in steps.items()]
        self.inputs = _table([(i, at[node]) for i, node in inputs if node != self._graph.zero], 2)
        self.noise = _table([(index[a], index[b], at[node]) for (a, b), node in noise.items()], 3)
        self.starts = [(kind, index[a], index[b], at[node]) for kind, a, b, node in starts]
        self.has_stationary = any(state.initial == "stationary" for state in spec.states.values())
        self.nodes: dict[str, ObservationNodes] = {}
        observations = []
        loadings: list[tuple[int, int]] = []
        for name in self.observed:
            family, nodes, side, form = rows[name]
            self.nodes[name] = placed = ObservationNodes(*(at[node] for node in nodes))
            first = len(loadings)
            loadings += [(index[state], at[node]) for state, node in state_terms(form)]
            row = (family, placed.value, at[side], placed.offset, placed.dispersion)
            strays = placed.outliers or -1, placed.stray_value, placed.stray_variance
            observations.append((*row, first, len(loadings), *strays))
        self.observations, self.loadings = _table(observations, 10), _table(loadings, 2)
        self.has_outliers = any(nodes.outliers for nodes in self.nodes.values())
        self.loading_parameters = sorted(self.parameters_of(self.loadings[:, 1]))
        self.level_nodes = {name: at[node] for name, node in level_nodes.items()}
        self.needs = [
            need._replace(condition=at[need.condition], nodes=[at[node] for node in need.nodes])
            for need in words.needs
            if need.nodes or need.by_columns
        ]
        self.columns, self.led, self.real = words.columns, words.led, at[words.real]
        read = [tuple(n for k, n in self.layout.leaves if k == kind) for kind in COLUMN_LEAVES]
        restarts = dict.fromkeys(state.restart for state in spec.states.values() if state.restart)
        self.wanted = Wanted(read[0], read[1], read[2], tuple(restarts))

    def check_columns(self, frame: pd.DataFrame) -> None:
        check_columns(frame, self.columns, [*self.spec.states, *self.spec.parameters])

    def parameters_of(self, nodes: Iterable[int]) -> frozenset[str]:
        return frozenset().union(*(self.layout.nodes[node].parameters for node in nodes))

    @cached_property
    def variance_parameters(self) -> frozenset[str]:
        """Those that set a noise, an initial variance, a dispersion or a share of outliers."""
        nodes = [*self.noise[:, 2], *(node for kind, _, _, node in self.starts if kind == "cov")]
        nodes += [node for own in self.nodes.values() for node in (own.dispersion, own.outliers)]
        return self.parameters_of(nodes)

    @cached_property
    def shaping_parameters(self) -> frozenset[str]:
        """Those that do more than add to a mean or set a variance, and so can make other maxima."""
        nodes, declared = self.layout.nodes, self.spec.parameters
        free = {name for name in declared if declared[name].value is None}
        curved = [own.shift for own in self.nodes.values()]
        for node in nodes:
            is_product = node.code == tape.MULTIPLY and all(
                free & nodes[argument].parameters for argument in node.arguments
            )
            if is_product or node.code in (tape.POWER, tape.LOG, tape.EXP, tape.DIVIDE):
                curved += node.arguments[node.code == tape.DIVIDE :]
        weights = self.parameters_of([*self.transition[:, 2], *self.loadings[:, 1]])
        return weights | self.parameters_of(curved) - self.variance_parameters

    def loadings_of(self, j: int) -> list[list[int]]:
        """An observation's (state, node) for each state that it reads."""
        return self.loadings[slice(*self.observations[j, [FIRST_LOADING, END_LOADING]])].tolist()

    def _column(
        self, name: str, section: Observation | TaskColumn
    ) -> tuple[int, ObservationNodes, int, Form]:
        """A drawn or observed column's family, nodes, side as the engine sees it, and predictor."""
        if isinstance(section, Observation):
            return self._observation(name, section)
        words, zero, place = self._words, self._graph.zero, f"task.{name}"
        form = words.form(section.probability or section.value or section.mean or "", place)
        variance = words.variance(section.variance or "0", place)
        raw = words.column(name, place)
        family = CHANCE if section.probability else CODES[NORMAL.name]
        return (
            family,
            ObservationNodes(raw, words.real, zero, raw, raw, form[None], variance, zero),
            zero,
            form,
        )

    def _observation(
        self, name: str, section: Observation
    ) -> tuple[int, ObservationNodes, int, Form]:
        words, graph, place = self._words, self._graph, f"observations.{name}"
        raw, counted = words.column(name, place), words.real
        if section.when is not None:
            counted = graph.apply(tape.AND, counted, words.data(section.when, f"{place}.when"))
        if self.simulating:
            counted = graph.apply(tape.AND, counted, graph.leaf("answered", name))
        side, cell, thresholds = self._censoring(name, section, raw)
        recorded = value = graph.apply(tape.SELECT, counted, cell, graph.blank)
        engine_side = side
        if section.censor:  # a fit may drop censored trials, or fill them in
            dropped = graph.apply(tape.AND, side, graph.leaf("drop_censored", by_trial=False))
            imputed = graph.leaf("imputed", name)
            value = graph.apply(
                tape.FILL, imputed, graph.apply(tape.SELECT, dropped, graph.blank, value)
            )
            engine_side = graph.apply(tape.MULTIPLY, side, graph.apply(tape.BLANK, imputed))
            present = graph.apply(
                tape.SELECT, counted, graph.apply(tape.SELECT, side, side, raw), graph.blank
            )
            words.need(f"{place}.censor", "observed", present, thresholds)
        if section.when is not None:
            words.need(f"{place}.when", "observed", cell, [counted])
        form = words.known_terms(section.predictor, f"{place}.predictor", on_real=True)
        family = self.spec.family(name)
        dispersion = words.variance(section.dispersion or "0", f"{place}.{family.dispersion}")
        shift = words.node(section.shift or "0", f"{place}.shift")
        words.need(f"{place}.predictor", "observed", recorded, list(form.values()), form)
        words.need(place, "observed", recorded, [dispersion, shift])
        if family.logged:
            value = graph.apply(tape.LOG, value)
        unshifted, value = value, graph.apply(tape.SUBTRACT, value, shift)
        nodes = ObservationNodes(raw, counted, side, recorded, value, form[None], dispersion, shift)
        if share := words.variance(section.outliers or "0", f"{place}.outliers"):
            words.need(f"{place}.outliers", "observed", recorded, [share])
            if family.support is POSITIVE and not family.logged:
                value = graph.apply(tape.LOG, unshifted)
            width = words.node(self.spec.stray_variance(name), place)
            nodes = nodes._replace(outliers=share, stray_value=value, stray_variance=width)
        return CODES[section.family], nodes, engine_side, form

    def _censoring(self, name: str, section: Observation, raw: int) -> tuple[int, int, list[int]]:
        """A trial's censored side, its cell or else its threshold, and the thresholds."""
        words, graph, place = self._words, self._graph, f"observations.{name}.censor"
        side, cell = graph.zero, raw
        thresholds: list[int] = []
        if (censor := section.censor) is None:
            return side, cell, thresholds
        for sign, text in ((1, censor.above), (-1, censor.below)):
            if text is not None:
                thresholds.append(threshold := words.data(text, place))
                past = graph.apply(tape.LESS_EQUAL, *(threshold, raw)[::sign])
                if censor.when is not None and not self.simulating:
                    past = graph.apply(tape.OR, past, words.data(censor.when, f"{place}.when"))
                past = graph.apply(tape.FILL, past, graph.zero)
                if sign > 0 and censor.blank == "timeout" and not self.simulating:
                    # Live, a response that is yet to come is blank too, but not `answered`.
                    late = graph.apply(
                        tape.AND, graph.apply(tape.BLANK, raw), graph.leaf("answered", name)
                    )
                    past = graph.apply(tape.OR, past, late)
                side = graph.apply(tape.SELECT, past, graph.constant(sign), side)
                cell = graph.apply(tape.SELECT, past, threshold, cell)
        return side, cell, thresholds

    def _check_parameters_used(self) -> None:
        used = {name for node in self._graph.nodes for name in node.parameters}
        used |= {
            n
            for column in self.spec.task.values()
            for _, text in expressions_of(column)
            for n in parse(text).names()
        }
        for name, parameter in self.spec.parameters.items():
            if name not in used and parameter.value is None:
                for column, place in self._words.columns.items():
                    if column not in self.spec.observations and did_you_mean(column, [name], 0.75):
                        raise ModelError(
                            f"{place}: unknown name {column!r}. Did you mean {name!r}?"
                        )
                raise ModelError(f"parameters.{name}: no equation uses it.")


def _table(rows: list, width: int) -> np.ndarray:
    return np.array(rows, np.int64).reshape(-1, width)
