"""Whether a table's values suit a model. Each error names the row, the column and the remedy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine import tape
from ..engine.engine import Engine
from ..errors import CellError
from ..families.family import Family
from ..io.columns import label
from ..io.table import Table
from .graph import LEAF
from .linear import Need
from .program import Program
from .timeline import Timeline

_SKIP = "or skip such trials with `when`"


def out_of_support(family: Family, value: float) -> str:
    support = family.support
    return (
        f"{label(value)}, but a {family.name} value must be {support.description}. {support.remedy}"
    )


def lacks_level(need: Need) -> str:
    return f"blank, but {need.place} needs its level. Fill it in, {_SKIP}."


def trace_fault(
    program: Program, read: Callable[[int], np.ndarray], need: Need, index: int, step: int
) -> tuple[int, str, str]:
    """Follow a node that is not finite down to its cell: the step, the column and the problem."""
    nodes = program.layout.nodes
    while (node := nodes[index]).code != LEAF:
        if node.code in (tape.LAG, tape.LEAD) and read(node.arguments[1])[step]:
            step += -1 if node.code == tape.LAG else 1
        arguments = [a for a in node.arguments if nodes[a].by_trial and a != program.real]
        index = min(arguments, key=lambda argument: bool(np.isfinite(read(argument)[step])))
    column = node.key[1]
    problem = f"blank, but {need.place} needs it. Write fill({column}, 0) there, {_SKIP}."
    if not np.isnan(read(index)[step]):
        problem = (
            f"{need.place} is not finite here, as after log(0) or a division by 0. "
            "lag gives 0 on a subject's first trial, so write lag(log(x)), not log(lag(x))."
        )
    return step, column, problem


class Checks(NamedTuple):
    program: Program
    table: Table
    timeline: Timeline
    engine: Engine
    initial_steps: list[int]

    def run(self) -> None:
        for name, nodes in self.program.nodes.items():
            values, family = self.engine.node(nodes.recorded), self.program.spec.family(name)
            if (wrong := ~family.support.holds(values) & (values == values)).any():
                step = int(wrong.argmax())
                raise self._error(step, name, out_of_support(family, values[step]))
        for need in self.program.needs:
            self._check(need)

    def _error(self, step: int, column: str, problem: str) -> CellError:
        rows = self.timeline.rows()[step:]
        return self.table.error(rows[np.argmax(rows >= 0)], column, problem)

    def _needed(self, need: Need) -> np.ndarray:
        condition, system = self.engine.node(need.condition), self.engine.system
        if need.kind == "observed":
            return ~np.isnan(condition)
        needed = np.zeros(len(condition), bool)
        if need.kind == "initial":
            needed[self.initial_steps] = True
        else:  # no step follows a series' last trial, unless some state is carried on
            following = system.restart[1:]
            carried = (following < 0) | ~system.fresh[following].all(axis=1)
            needed[:-1] = (condition[:-1] != 0) & carried
        return needed

    def _check(self, need: Need) -> None:
        for column in need.by_columns:
            blank = self.timeline.spread(self.table.codes[column] < 0, False)
            if blank.any() and (blank := blank & self._needed(need)).any():
                raise self._error(int(blank.argmax()), column, lacks_level(need))
        for node in need.nodes:
            finite = np.isfinite(self.engine.node(node))
            if not finite.all() and (wrong := ~finite & self._needed(need)).any():
                step = int(wrong.argmax())
                raise self._error(*trace_fault(self.program, self.engine.node, need, node, step))
