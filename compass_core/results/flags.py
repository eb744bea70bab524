"""Reasons to look twice before using a fit, as sentences."""

from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np

from ..inference.search import NO_ERROR
from ..inference.uncertainty import NOT_CONVERGED, NOT_IDENTIFIED, ON_BOUND
from ..model.leaks import data_flags

if TYPE_CHECKING:
    from .contents import Contents

_EXPLANATIONS = {
    NOT_CONVERGED: "not converged: the estimates are where the search stopped",
    ON_BOUND: "on a bound: {}",
    NOT_IDENTIFIED: "not identified by these data: {}",
    NO_ERROR: "no standard errors: this method does not maximise the likelihood",
}


def flags_of(data: "Contents") -> list[str]:
    labels, statuses = data["parameter"], data["status"]
    flags = [
        explanation.format(", ".join(labels[statuses == status]))
        for status, explanation in _EXPLANATIONS.items()
        if status in statuses
    ]
    if not data["converged"] and NOT_CONVERGED not in statuses:
        flags.append("not converged: expectation propagation did not settle")
    missing, names = np.isnan(data["observed"]), data["observation"]
    censored = data["censored"] != 0
    flags += [f"{name!r} is missing on every trial" for name in names[missing.all(axis=0)]]
    flags += [
        f"{name!r} is censored on every trial: is the threshold in its units?"
        for name in names[censored.any(axis=0) & (missing | censored).all(axis=0)]
    ]
    flags += data_flags(data.design)
    if "common_cov" in data:  # a flag may otherwise name a copy for every subject
        return [shorten(flag, 400, placeholder=" ... (see `status`)") for flag in flags]
    return flags
