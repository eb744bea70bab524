"""A model laid over a table: the engine's arrays, built once and used for every evaluation."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..engine import tape
from ..engine.inference import Engine
from ..engine.system import System
from ..engine.tape import Tape
from ..errors import DataError
from . import checks
from .columns import cell_error, label_codes, levels_of, numbers
from .model import Model
from .parameters import expand
from .program import Program
from .timeline import build_timeline

MAX_STATES = 500
MAX_COVARIANCE_ENTRIES = 300_000_000  # trials × states², about 2.4 GB for each stored covariance


class Design:
    """The engine runs over *steps*: the rows by subject, plus inserted trials.

    `levels` fixes the levels of `by:` columns, which are otherwise those in the table.
    """

    def __init__(
        self,
        model: Model,
        table: pd.DataFrame,
        *,
        gap: int | None = None,
        drop_censored: bool = False,
        levels: Mapping[str, list[str]] | None = None,
        program: Program | None = None,
        check: bool = True,
    ) -> None:
        self.model, self.gap, self.drop_censored = model, gap, drop_censored
        self.program = program = program or model.program
        checks.check_columns(program, table)
        self.table = table.copy(deep=False)  # copy-on-write: later edits do not reach it
        states = model.spec.states.values()
        restarts = {state.restart for state in states if state.restart}
        self.timeline = build_timeline(table, restarts, gap, model.spec.initial_at == "before")
        self.levels: dict[str, list[str]] = dict(levels or {})
        self.level_codes = {
            name: self._level_codes(name) for kind, name in program.layout.leaves if kind == "level"
        }
        self.parameters = expand(model, self.levels)
        self.state_labels: list[str] = []
        self.state_spans: list[range] = []  # each declared state's elements
        for name, state in model.spec.states.items():
            first = len(self.state_labels)
            self.state_labels += (
                [f"{name}[{level}]" for level in self.levels[state.by]] if state.by else [name]
            )
            self.state_spans.append(range(first, len(self.state_labels)))
        self._check_size()
        self.engine = self._engine()
        self.refresh()
        if check and not program.simulating:
            checks.check_values(self)
            self._bound_shifts()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled design is built afresh: the engine's arrays are views of one another."""
        build = partial(Design, gap=self.gap, drop_censored=self.drop_censored, levels=self.levels)
        return build, (self.model, self.table)

    def restricted(self, free: np.ndarray, start: np.ndarray) -> "Design":
        """The same engine, with only these parameters free."""
        design = object.__new__(Design)
        vars(design).update(vars(self), parameters=self.parameters._replace(free=free, start=start))
        return design

    def refresh(self) -> None:
        """Recompute what follows from the columns, after a leaf has been written to."""
        tape.evaluate(self.engine.tape, self.parameters.start, True)

    def leaf(self, kind: str, name: str = "") -> np.ndarray:
        return self.engine.node(self.program.layout.leaves[kind, name])

    def by_row(self, by_step: np.ndarray) -> np.ndarray:
        """An array over the engine's steps as one over the table's rows, in their order."""
        return by_step[self.timeline.steps]

    def by_step(self, by_row: np.ndarray) -> np.ndarray:
        """The reverse of `by_row`, with NaN on inserted trials."""
        return self.timeline.spread(by_row, np.nan)

    @cached_property
    def subjects(self) -> list[str]:
        return levels_of(self.table, "subject")[1] if "subject" in self.table.columns else []

    def observation_nodes(self, field: str) -> np.ndarray:
        """A field of `ObservationNodes` by row and observation, for the parameters last set."""
        nodes = [getattr(own, field) for own in self.program.nodes.values()]
        return self.by_row(np.column_stack([self.engine.node(node) for node in nodes]))

    @cached_property
    def log_jacobian(self) -> float:
        """What turns the engine's likelihood of log RT into that of RT as recorded."""
        total = 0.0
        for name, nodes in self.program.nodes.items():
            if self.model.spec.observations[name].family == "lognormal":
                exact = self.engine.node(nodes.side) == 0
                total -= np.nansum(self.engine.node(nodes.value)[exact])
        return float(total)

    def _level_codes(self, column: str) -> np.ndarray:
        """Each step's level, or -1 where it has none."""
        codes, found = levels_of(self.table, column)
        known = self.levels.setdefault(column, found)
        if not known:
            raise cell_error(self.table, 0, column, "blank on every row, so it has no levels.")
        if known is not found:
            for i, level in enumerate(found):
                if level not in known:
                    problem = f"{level!r} is not among the levels {', '.join(known)}."
                    raise cell_error(self.table, int(np.argmax(codes == i)), column, problem)
            codes = np.array([*map(known.index, found), -1])[codes]
        return self.timeline.spread(codes, -1)

    def _carried_levels(self, column: str) -> np.ndarray:
        """A step without a level takes the last one, or at the start of a series the next."""
        codes = self.level_codes[column]
        if codes.min() >= 0:
            return codes
        series = np.searchsorted(self.timeline.firsts, np.arange(len(codes)), side="right")
        known = pd.Series(codes).where(codes >= 0)
        return known.groupby(series).ffill().groupby(series).bfill().fillna(0).to_numpy(np.int64)

    def _leaf_values(self, kind: str, name: str) -> np.ndarray | float:
        timeline = self.timeline
        match kind:
            case "number":
                return timeline.spread(numbers(self.table, name), 0)
            case "label":
                return timeline.spread(label_codes(self.table, name), 0)
            case "level":
                return self._carried_levels(name)
            case "first":
                return self.parameters.spans[name].start
            case "real":
                return 1.0 if isinstance(timeline.steps, slice) else timeline.rows() >= 0
            case "has_previous" | "has_next":
                edges = np.zeros(timeline.n_steps + 1)
                shift = kind == "has_previous"
                np.add.at(edges, timeline.firsts + shift, 1)
                np.add.at(edges, timeline.lasts + shift, -1)
                return edges.cumsum()[:-1]
        return {"drop_censored": self.drop_censored, "imputed": math.nan, "answered": 1.0}[kind]

    def _check_size(self) -> None:
        n, n_steps = len(self.state_labels), self.timeline.n_steps
        if n > MAX_STATES:
            raise DataError(f"{n:,} states, counting each level's copy; the limit is {MAX_STATES}.")
        if n_steps * n * n > MAX_COVARIANCE_ENTRIES:
            raise DataError(
                f"{n_steps:,} trials × {n}² states is over the limit of {MAX_COVARIANCE_ENTRIES:,}."
            )

    def _engine(self) -> Engine:
        program, layout, n_steps = self.program, self.program.layout, self.timeline.n_steps
        values = np.empty(layout.n_scalars + n_steps * layout.width)
        values[: layout.n_scalars] = layout.scalars
        for (kind, name), node in layout.leaves.items():
            where = node if node < layout.n_scalars else slice(node, None, layout.width)
            values[where] = self._leaf_values(kind, name)
        slots = np.empty((n_steps, len(program.states)), np.int32)
        for i, name in enumerate(program.states):
            slots[:, i] = self.state_spans[i].start
            if name in program.level_nodes and not self._is_drawn(name):
                slots[:, i] += values[program.level_nodes[name] :: layout.width].astype(np.int32)
        restart, fresh, links = self._restarts(slots)
        n = fresh.shape[1]
        initial, initial_score = np.zeros((2, len(fresh), 2 * n + 1, n))
        score, sizes = np.zeros(len(values)), (layout.n_scalars, layout.width)
        system = System(
            values, score, *sizes, layout.first_varying, layout.end_varying,
            program.moving, program.transition, program.inputs, program.noise,
            program.observations, program.loadings, slots, restart, fresh, initial, initial_score,
        )  # fmt: skip
        operations = Tape(
            values, score, *sizes, n_steps, layout.of_data, layout.of_parameters,
            layout.n_scalar_operations, links, initial.ravel(), initial_score.ravel(),
        )  # fmt: skip
        return Engine(system, operations, program.has_stationary)

    def _is_drawn(self, state: str) -> bool:
        return self.program.simulating and self.model.spec.states[state].by in self.program.nodes

    def _restarts(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where states start afresh, which ones, and the links that fill in their initial law."""
        timeline, layout, n = self.timeline, self.program.layout, len(self.state_labels)
        afresh, starting = timeline.afresh.tolist(), []
        for state in self.model.spec.states.values():
            own = [0] if state.common else afresh
            starting.append(
                sorted({*own, *timeline.changes[state.restart].tolist()}) if state.restart else own
            )
        index = {step: i for i, step in enumerate(sorted({0}.union(*starting)))}
        restart = np.full(timeline.n_steps, -1, np.int32)
        restart[list(index)] = range(len(index))
        fresh = np.zeros((len(index), n), bool)
        real = None if isinstance(timeline.steps, slice) else timeline.rows() >= 0
        self.initial_steps: list[int] = []  # the steps whose columns an initial law reads
        links = []
        for i, (span, steps) in enumerate(zip(self.state_spans, starting, strict=True)):
            entries = [entry for entry in self.program.starts if entry[1] == i]
            for step, end in zip(steps, [*steps[1:], timeline.n_steps], strict=True):
                fresh[index[step], span.start : span.stop] = True
                first = step if real is None or real[step] else step + 1
                for copy, element in enumerate(span):
                    # A copy's initial law is read from the first trial that shows it.
                    source = first + (
                        int((slots[first:end, i] == element).argmax()) if len(span) > 1 else 0
                    )
                    self.initial_steps.append(source)
                    for kind, _, j, node in entries:
                        row = {"cov": element, "mean": n, "next": n + 1 + element}[kind]
                        target = (index[step] * (2 * n + 1) + row) * n + self.state_spans[j][copy]
                        links.append(
                            (target, node + source * layout.width * (node >= layout.n_scalars))
                        )
        return restart, fresh, np.array(links, np.int64).reshape(-1, 2)

    def _bound_shifts(self) -> None:
        """A gamma's shift lies below the smallest value that it applies to."""
        parameters = self.parameters
        for name, nodes in self.program.nodes.items():
            shift = self.model.spec.observations[name].shift
            if shift not in parameters.spans:
                continue
            by, span = self.model.spec.parameters[shift].by, parameters.spans[shift]
            values = np.where(
                self.engine.node(nodes.side) > 0, np.nan, self.engine.node(nodes.recorded)
            )
            levels = self._carried_levels(by) if by else np.zeros(len(values), int)
            np.fmin.at(parameters.upper[span], levels, values - 1e-7 * np.abs(values))
            if (parameters.free & (parameters.upper <= parameters.lower))[span].any():
                raise DataError(f"parameters.{shift}: its min is not below the smallest {name!r}.")
