"""Signs that a model and its table do not mean what their author thinks."""

import numpy as np
import pandas as pd

from ..errors import did_you_mean
from .columns import label, label_code, label_codes
from .design import Design
from .expressions import Tree, parse
from .spec import ModelSpec, expressions_of


def gives_away(column: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether a column tells too much of its own trial's outcome to be a cause of it.

    For a choice: some value of the column always comes with the same choice, beyond chance, or
    the column explains 30% of the variance. For a continuous outcome it must explain 80%.
    """
    known = ~np.isnan(column + outcome)
    column, outcome = column[known], outcome[known]
    if len(column) < 8 or np.ptp(column) == 0 or np.ptp(outcome) == 0:
        return False
    binary = np.isin(outcome, (0, 1)).all()
    explained = np.corrcoef(column, outcome)[0, 1] ** 2
    if explained > (0.3 if binary else 0.8) and explained * len(column) > 10:
        return True
    if not binary:
        return False
    _, value, counts = np.unique(column.astype(np.float32), return_inverse=True, return_counts=True)
    ones, rate = np.bincount(value, outcome), outcome.mean()
    by_chance = np.where(ones == 0, (1 - rate) ** counts, np.where(ones == counts, rate**counts, 1))
    return bool(by_chance.min() * len(counts) < 2e-3)


def closed_loop(spec: ModelSpec) -> set[str]:
    """The task columns that depend on a state or an observation, however indirectly."""
    dependent = {*spec.states, *spec.observations}
    for _ in spec.task:
        for name, column in spec.task.items():
            if any(
                dependent.intersection(parse(text).names()) for _, text in expressions_of(column)
            ):
                dependent.add(name)
    return dependent & set(spec.task)


def _text_comparisons(tree: Tree) -> list[tuple[str, str]]:
    texts = [argument.value for argument in tree.arguments if argument.kind == "text"]
    own = (
        [(name, text) for text in texts for name in tree.names()]
        if tree.kind in ("==", "!=")
        else []
    )
    return own + [pair for argument in tree.arguments for pair in _text_comparisons(argument)]


def data_flags(design: Design) -> list[str]:
    flags, table, spec = [], design.table, design.model.spec
    for column in sorted(design.program.led):
        values, recorded = label_codes(table, column), design.observation_nodes("recorded")
        for name, outcome in zip(design.model.observations, recorded.T, strict=True):
            if gives_away(values, outcome):
                flags.append(
                    f"lead({column}) gives {name!r} away: a trial's outcome reaches its own "
                    f"prediction. Unless {column!r} comes before the response, drop the lead"
                )
    if any(kind == "label" for kind, _ in design.program.layout.leaves):
        pairs = {pair for _, text in spec.expressions() for pair in _text_comparisons(parse(text))}
        for column, text in sorted(pairs):
            if column in design.program.columns and label_code(text) not in label_codes(
                table, column
            ):
                hint = did_you_mean(text, map(label, pd.unique(table[column].dropna())), 0.7)
                flags.append(f"{column!r} never equals {text!r}.{hint}".rstrip("."))
    return flags
