"""What the length of the gap between concatenated subjects does to a fit."""

from collections.abc import Iterable

import pandas as pd

from ...api import fit
from ...inference.uncertainty import FIXED
from ...model.model import ModelLike, load_model


def gap_effects(model: ModelLike, table: pd.DataFrame, gaps: Iterable[int]) -> pd.DataFrame:
    """The estimates and log-likelihood at each gap. The restart's rows have a blank `gap`."""
    model, tables = load_model(model), []
    for gap in (None, *sorted(set(gaps))):
        joined = fit(model, table, gap=gap)
        rows = pd.concat([joined.estimates, joined.std_errors, joined.status], axis=1)
        rows = rows[joined.status != FIXED].reset_index()
        tables.append(rows.assign(gap=gap, log_likelihood=joined.log_likelihood))
    return pd.concat(tables, ignore_index=True).astype({"gap": float})
