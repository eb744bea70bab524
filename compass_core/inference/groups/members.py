"""A group's design cut into one small design for each subject."""

from typing import NamedTuple

import numpy as np

from ...io.columns import levels_of, rows_by_subject
from ...model.design import Design, build_design
from ...model.model import Model


class Member(NamedTuple):
    subject: str
    design: Design
    places: np.ndarray  # where each of its parameters lies in the group's θ, or -1
    present: np.ndarray  # whether its trials show each parameter's level


def copy_label(name: str, subject: str, level: str | None = None) -> str:
    return f"{name}[{subject}]" if level is None else f"{name}[{subject}, {level}]"


def members_of(whole: Design, model: Model) -> list[Member]:
    """Each subject under `model`, with the bounds and given values that it has in `whole`.

    A parameter stands for the subject's own copy where `whole` has one. Subjects come sorted.
    """
    plain = {"by": None, "value": None, "start": None}
    by = {name: parameter.by for name, parameter in model.spec.parameters.items()}
    model = model.update({"parameters": {name: plain for name in by if by[name] == "subject"}})
    columns = {column for column in by.values() if column not in (None, "subject")}
    used = [
        name for name in ("subject", "visit", "trial", *model.columns) if name in whole.table.frame
    ]
    table = whole.table.frame[list(dict.fromkeys(used))]
    levels = {column: levels_of(table, column)[1] for column in columns}
    copies = [
        (name, level)
        for name, column in by.items()
        for level in (levels[column] if column in columns else [None])
    ]
    given, rows = whole.parameters, dict(rows_by_subject(table))
    position = {label: i for i, label in enumerate(given.labels)}
    # One pass puts each subject's rows together, so that cutting them out costs nothing.
    table, end, members = table.take(np.concatenate([rows[s] for s in whole.table.subjects])), 0, []
    for subject in whole.table.subjects:
        first, end = end, end + len(rows[subject])
        design = build_design(
            model, table.iloc[first:end], drop_censored=whole.drop_censored, levels=levels
        )
        own = design.parameters
        index = np.array(
            [
                position.get(copy_label(name, subject, level), position.get(label, -1))
                for (name, level), label in zip(copies, own.labels, strict=True)
            ],
            int,
        )
        present = np.ones(len(index), bool)
        for name, column in by.items():
            if column in columns:
                shown = design.table.codes[column]
                present[own.spans[name]] = np.isin(np.arange(len(levels[column])), shown)
        known = index >= 0
        design = design.with_parameters(
            **{
                field: np.where(known, getattr(given, field)[index], getattr(own, field))
                for field in ("lower", "upper", "start", "free")
            }
        )
        members.append(Member(subject, design, index, present))
    return members
