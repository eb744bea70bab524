"""Does a parameter differ between groups, in one joint fit? By likelihood ratio and by Wald.

Both tests take a group's members to share one value exactly, so they speak of these subjects'
trials and not of the populations that the subjects came from. For that, see `fit_pooled`.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...api import fit_again
from ...errors import CompassError, DataError, ModelError
from ...inference.links import Links
from ...inference.objective import priors_of
from ...inference.significance import holm, wald_statistic
from ...inference.uncertainty import OK
from ...model.model import with_copies
from ...results.fit import Fit, JointFit


def _wald(full: Fit, name: str) -> float:
    """On the log or logit scale, where the estimates are nearer to normal."""
    given = full.design.parameters
    span, labels = given.spans[name], given.labels[given.spans[name]]
    if (full.status[labels] != OK).any():
        return np.nan
    if isinstance(full, JointFit):
        common = full.blocks.common_labels
        covariance = pd.DataFrame(full.blocks.common, common, common)
    else:
        covariance = full.covariance
    links = Links.of(full.model, [name] * len(labels))
    z = links.apply(full.theta[span])
    contrasts = np.diff(np.eye(len(z)), axis=0)
    by_theta = contrasts / links.invert(z)[1]
    return wald_statistic(
        contrasts @ z, by_theta @ covariance.loc[labels, labels].to_numpy() @ by_theta.T
    )


def _test(full: Fit, name: str) -> dict[str, Any]:
    given = full.design.parameters
    labels = given.labels[given.spans[name]]
    if len(labels) < 2:
        raise DataError(f"{labels[0]} is the only copy of {name!r}: there is nothing to compare.")
    null = fit_again(with_copies(full.model, None, [name]), full.table, full.settings)
    statistic = 2 * (full.log_likelihood - null.log_likelihood)
    notes = [f"{label} {status}" for label, status in full.status[labels].items() if status != OK]
    if not (full.converged and null.converged):
        statistic, notes = np.nan, [*notes, "no likelihood ratio: a fit did not converge"]
    elif statistic < -1e-3:
        problem = "no likelihood ratio: the fit by group is at a local maximum. Try more `starts`"
        statistic, notes = np.nan, [*notes, problem]
    elif priors_of(full.design):
        statistic, notes = np.nan, [*notes, "no likelihood ratio: the model has priors"]
    df, statistic, wald = len(labels) - 1, np.maximum(statistic, 0), _wald(full, name)
    return {
        "parameter": name,
        "df": df,
        "likelihood_ratio": statistic,
        "p_likelihood_ratio": special.chdtrc(df, statistic),
        "wald": wald,
        "p_wald": special.chdtrc(df, wald),
        "note": "; ".join(notes),
    }


def difference_tests(full: Fit, by: str = "group") -> pd.DataFrame:
    """For each `by: group` parameter of a fit: does it differ? Each test refits without it.

    This is evidence about the subjects at hand, and not about populations.
    """
    if by == "subject":
        raise CompassError("by: name a column of groups. To compare subjects, use `compare`.")
    names = [
        name
        for name, given in full.model.spec.parameters.items()
        if given.by == by and given.value is None
    ]
    if not names:
        raise ModelError(f"the model has no free parameter with `by: {by}`.")
    table = pd.DataFrame([_test(full, name) for name in names])
    for test in ("likelihood_ratio", "wald"):
        table.insert(len(table.columns) - 1, f"p_{test}_holm", holm(table[f"p_{test}"]))
    return table
