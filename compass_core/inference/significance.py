"""Tests and intervals that the group statistics share."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def t_columns(estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike) -> dict[str, np.ndarray]:
    """An estimate with its 95% interval and two-sided p, by Student's t."""
    from scipy import special

    estimate, std_error, df = np.broadcast_arrays(estimate, std_error, np.asarray(df, float))
    std_error = np.where(std_error > 0, std_error, np.nan)
    reach = special.stdtrit(df, 0.975) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "lower": estimate - reach,
        "upper": estimate + reach,
        "df": df,
        "p": 2 * special.stdtr(df, -np.abs(estimate / std_error)),
    }


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction, over the tests that have a p.

    statsmodels' collects the garbage on every call, which costs more than most fits.
    """
    given = p.astype(float).dropna().sort_values()
    return (given * np.arange(len(given), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def wald_statistic(contrasts: np.ndarray, covariance: np.ndarray) -> float:
    if not np.isfinite(covariance).all():
        return np.nan
    return float(contrasts @ np.linalg.solve(covariance, contrasts))
