"""Whether a table suits a model. Each error names the row, the column and the remedy."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..engine import tape
from ..errors import CellError, DataError, did_you_mean
from .columns import cell_error, label
from .graph import LEAF
from .program import Need, Program
from .reserved import RESERVED, refuse_overlooked

if TYPE_CHECKING:
    from .design import Design


def check_columns(program: Program, table: pd.DataFrame) -> None:
    if not isinstance(table, pd.DataFrame):
        raise DataError(
            f"expected a pandas DataFrame, not {type(table).__name__}. See read_trials."
        )
    present = table.columns
    for name, place in program.columns.items():
        if name not in present:
            spec = program.spec
            declared = [] if place.count(".") == 1 else [*spec.states, *spec.parameters]
            raise DataError(
                f"{place}: {name!r} is not a {'state, parameter or ' if declared else ''}column."
                f"{did_you_mean(name, [*present, *declared])} The table has: "
                f"{', '.join(map(str, present))}. "
                "Map other names with `rename` or the model's `columns`."
            )
    if not present.is_unique:
        for name in present[present.duplicated()]:
            if name in program.columns or name in RESERVED:
                raise DataError(f"the table has two columns named {name!r}.")
    if len(table) == 0:
        raise DataError("the table has no rows.")
    refuse_overlooked(table)


def check_values(design: "Design") -> None:
    for name, nodes in design.program.nodes.items():
        values = design.engine.node(nodes.recorded)
        family = design.model.spec.observations[name].family
        if family == "bernoulli":
            wrong = (values != 0) & (values != 1) & (values == values)
            remedy = "must be 0 or 1. Map other codes with `recode`, or list them under `missing`."
        elif family == "normal":
            wrong, remedy = np.isinf(values), "must be finite. List it under `missing`."
        else:
            wrong = (values <= 0) | (values == np.inf)
            remedy = (
                "must be positive and finite. If it means no response, list it under `missing`."
            )
        if wrong.any():
            step = int(wrong.argmax())
            raise _error(
                design, step, name, f"{label(values[step])}, but a {family} value {remedy}"
            )
    for need in design.program.needs:
        _check_need(design, need)


def _error(design: "Design", step: int, column: str, problem: str) -> CellError:
    rows = design.timeline.rows()[step:]
    return cell_error(design.table, rows[np.argmax(rows >= 0)], column, problem)


def _needed(design: "Design", need: Need) -> np.ndarray:
    condition, system = design.engine.node(need.condition), design.engine.system
    if need.kind == "observed":
        return ~np.isnan(condition)
    needed = np.zeros(len(condition), bool)
    if need.kind == "initial":
        needed[design.initial_steps] = True
    else:  # no step follows a series' last trial, unless some state is carried on
        following = system.restart[1:]
        needed[:-1] = (condition[:-1] != 0) & (
            (following < 0) | ~system.fresh[following].all(axis=1)
        )
    return needed


def _check_need(design: "Design", need: Need) -> None:
    skip = "or skip such trials with `when`"
    for column in need.by_columns:
        blank = design.level_codes[column] < 0
        if (
            blank.any()
            and (blank := blank & _needed(design, need) & (design.timeline.rows() >= 0)).any()
        ):
            problem = f"blank, but {need.place} needs its level. Fill it in, {skip}."
            raise _error(design, int(blank.argmax()), column, problem)
    for node in need.nodes:
        finite = np.isfinite(design.engine.node(node))
        if finite.all() or not (wrong := ~finite & _needed(design, need)).any():
            continue
        step, column, is_blank = _origin(design, node, int(wrong.argmax()))
        if is_blank:
            problem = f"blank, but {need.place} needs it. Write fill({column}, 0) there, {skip}."
        else:
            problem = (
                f"{need.place} is not finite here, as after log(0) or a division by 0. "
                "lag gives 0 on a subject's first trial, so write lag(log(x)), not log(lag(x))."
            )
        raise _error(design, step, column, problem)


def _origin(design: "Design", index: int, step: int) -> tuple[int, str, bool]:
    """Follow a value that is not finite down to its cell: step, column, and whether it is blank."""
    nodes, read = design.program.layout.nodes, design.engine.node
    while (node := nodes[index]).code != LEAF:
        if node.code in (tape.LAG, tape.LEAD) and read(node.arguments[1])[step]:
            step += -1 if node.code == tape.LAG else 1
        arguments = [argument for argument in node.arguments if nodes[argument].by_trial]
        arguments = [argument for argument in arguments if argument != design.program.real]
        index = min(arguments, key=lambda argument: bool(np.isfinite(read(argument)[step])))
    return step, node.key[1], bool(np.isnan(read(index)[step]))
