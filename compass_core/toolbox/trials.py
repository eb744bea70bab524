"""A script's data arrays, checked against its `Param`."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError
from .arrays import empty, numeric, shaped, whole
from .param import Parameters

MISSING, OBSERVED, CENSORED = range(3)
NORMAL, GAMMA = 1, 2
_OUT_OF_REACH = 1e300  # the threshold of a trial that `obs_valid` does not call censored


class Trials(NamedTuple):
    """Unused arrays are empty. `Yn` and `Yb` are NaN where they do not count."""

    continuous: int
    binary: int
    Uk: np.ndarray
    In: np.ndarray
    Ib: np.ndarray
    Yn: np.ndarray  # the threshold, on a censored trial
    Yb: np.ndarray
    censored: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        """The table of the translated model."""
        columns = {
            f"{name}{i + 1}": matrix[:, i]
            for name, matrix in (("Uk", self.Uk), ("In", self.In), ("Ib", self.Ib))
            for i in range(matrix.shape[1])
        }
        if self.continuous:
            columns["Yn"] = self.Yn
            columns["censor_time"] = np.where(self.censored, self.Yn, _OUT_OF_REACH)
        if self.binary:
            columns["Yb"] = self.Yb
        return columns


def distributions(DISTR: Any) -> tuple[int, int]:
    first, second = shaped("DISTR", DISTR, 2).tolist()
    if first not in (0, NORMAL, GAMMA) or second not in (0, 1) or first == second == 0:
        raise DataError(
            "DISTR must be [c, d], not both 0: c is 0 none, 1 normal or 2 gamma; "
            "d is 0 none or 1 Bernoulli."
        )
    return int(first), int(second)


def _refuse(wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise DataError(f"trial {wrong.argmax() + 1}: {problem}")


def _inputs(name: str, given: Any, width: int, needed: np.ndarray) -> np.ndarray:
    matrix = shaped(name, given, len(needed), width, finite=False)
    _refuse(needed & ~np.isfinite(matrix.sum(axis=1)), f"{name} must hold finite numbers.")
    return matrix


def _continuous(
    Yn: Any, param: Parameters, status: np.ndarray, is_gamma: bool, shift_is_learnt: bool
) -> np.ndarray:
    if not param.Vk > 0:
        raise DataError("Param.Vk must be positive.")
    observed, censored = status == OBSERVED, status == CENSORED
    values = _response("Yn", Yn, observed)
    if censored.any():
        if param.censor_time is None:
            raise DataError(
                "obs_valid marks censored trials, but Param has no threshold. "
                "Call compass_set_censor_threshold_proc_mode."
            )
        limit = param.censor_time
        limit = shaped("censor_thr", limit, len(status), finite=False) if np.ndim(limit) else limit
        _refuse(censored & ~np.isfinite(limit), "censor_thr must be finite.")
        values = np.where(censored, limit, values)
    _refuse(np.isinf(values), "Yn must be finite. Mark a missing trial with 0 in obs_valid.")
    if is_gamma:
        _refuse(values <= 0, "a gamma's Yn, or its threshold, must be positive.")
        if not shift_is_learnt:
            _refuse(observed & (values <= param.S), "Yn must exceed the shift, Param.S.")
    return values


def _response(name: str, given: Any, observed: np.ndarray) -> np.ndarray:
    values = numeric(name, given)
    if values.size == 0 and not observed.any():
        return np.full(len(observed), np.nan)
    return np.where(observed, shaped(name, values, len(observed), finite=False), np.nan)


def read(
    DISTR: Any, Uk: Any, In: Any, Ib: Any, Yn: Any, Yb: Any, param: Parameters, obs_valid: Any,
    learning: bool = False,
) -> Trials:  # fmt: skip
    """A single `obs_valid` holds for every trial. A NaN response is missing."""
    continuous, binary = distributions(DISTR)
    status = numeric("obs_valid", obs_valid)
    name, response = ("Yn", Yn) if continuous else ("Yb", Yb)
    n = max(numeric(name, response).shape, default=1)
    if status.size == 1:
        status = np.full(max(n, 1), whole("obs_valid", status, MISSING, CENSORED))
    else:
        status = shaped(f"to match {name}, obs_valid", status, n or max(status.size, 1))
        _refuse(
            ~np.isin(status, (MISSING, OBSERVED, CENSORED)),
            "obs_valid must be 0 (missing), 1 (observed) or 2 (censored).",
        )
    n, Uk = len(status), numeric("Uk", Uk)
    if not Uk.any() and not param.Bk.any() and 0 in (Uk.size, param.Bk.size):
        Uk = np.zeros((n, param.Bk.shape[1]))  # no input, whichever way the script says so
    Uk, none = _inputs("Uk", Uk, param.Bk.shape[1], np.ones(n, bool)), np.empty((n, 0))
    if continuous:
        shift_is_learnt = learning and bool(param.UpdateCModelShift)
        Yn = _continuous(Yn, param, status, continuous == GAMMA, shift_is_learnt)
        In = _inputs("In", In, param.nIn, ~np.isnan(Yn))
    else:
        In, Yn = none, empty()
    if binary:
        Yb = _response("Yb", Yb, status == OBSERVED)
        _refuse((Yb != 0) & (Yb != 1) & ~np.isnan(Yb), "Yb must be 0 or 1.")
        Ib = _inputs("Ib", Ib, param.nIb, ~np.isnan(Yb))
    else:
        Ib, Yb = none, empty()
    return Trials(continuous, binary, Uk, In, Ib, Yn, Yb, (status == CENSORED) & (continuous > 0))
