"""A fit as an xarray Dataset, and back. docs/outputs.md describes the format."""

import hashlib
import json
import os
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..engine.inference import Moments, Posterior
from ..errors import DataError
from ..fitting.methods import Search, Settings
from ..fitting.result import Fit
from ..fitting.uncertainty import Estimate
from ..model.columns import label, numbers
from ..model.design import Design
from ..model.model import Model, model_from_text
from ..model.reserved import RESERVED
from .files import atomic_path

FORMAT_VERSION = 1
KINDS = ("predicted", "filtered", "smoothed")

_GIVEN = {
    "predicted": "earlier trials",
    "filtered": "trials up to this one",
    "smoothed": "all trials",
}


@cache
def package_versions() -> str:
    packages = ("compass-core", "numpy", "scipy", "pandas", "numba", "xarray")
    return ", ".join(f"{name} {version(name)}" for name in packages)


def _labels(names: Any) -> np.ndarray:
    return (
        np.array(list(names), dtype=str).astype(object) if len(names) else np.array([], dtype=str)
    )


def stored_columns(model: Model, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that a fit reads: as floats, or as text with "" for a blank."""
    columns = {}
    for name in dict.fromkeys([*RESERVED, *model.columns]):
        if name in table.columns:
            if name != "subject" and pd.api.types.is_numeric_dtype(table[name]):
                columns[name] = numbers(table, name) + 0.0
            else:
                codes, distinct = pd.factorize(table[name])
                columns[name] = np.array([*map(label, distinct), ""], object)[codes]
    return columns


def data_digest(columns: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(columns.items()):
        digest.update(
            json.dumps([name, values.tolist() if values.dtype == object else len(values)]).encode()
        )
        if values.dtype != object:
            digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())
    return digest.hexdigest()


def trial_variables(fit: Fit) -> dict[str, tuple]:
    """The states, observations and columns, as the arguments of Dataset variables."""
    posterior, by_state = fit.posterior, ("trial", "state", "state_bis")
    variables: dict[str, tuple] = {}
    for kind in KINDS:
        moments, given = getattr(posterior, kind), _GIVEN[kind]
        variables[f"{kind}_mean"] = (
            by_state[:2],
            moments.mean,
            {"long_name": f"mean given {given}"},
        )
        variables[f"{kind}_cov"] = (
            by_state,
            moments.cov,
            {"long_name": f"covariance given {given}"},
        )
    lag_one = "covariance of state on this trial with state_bis one trial earlier, given all trials"
    variables["lag_one_cov"] = (by_state, posterior.lag_one, {"long_name": lag_one})
    by_observation = ("trial", "observation")
    variables["observed"] = (
        by_observation,
        fit.observed,
        {"long_name": "value, or threshold if censored"},
    )
    variables["censored"] = (
        by_observation,
        fit.censored,
        {"long_name": "+1 above, -1 below, else 0"},
    )
    for name, values in zip(
        ("expected", "expected_lower", "expected_upper"), fit.expected(), strict=True
    ):
        variables[name] = (by_observation, values)
    by_moment = (*by_observation, "moment")
    variables["predictor_one_ahead"] = (
        by_moment,
        posterior.one_ahead,
        {"long_name": "given earlier observations"},
    )
    variables["predictor_left_out"] = (
        by_moment,
        posterior.left_out,
        {"long_name": "given all other observations"},
    )
    return variables


def to_dataset(fit: Fit) -> xr.Dataset:
    design, estimate, spec = fit.design, fit.found.estimate, fit.model.spec
    columns = stored_columns(fit.model, fit.table)
    digest = data_digest(columns)
    lower, upper = fit.intervals.to_numpy().T
    variables = trial_variables(fit) | {
        "estimate": ("parameter", fit.theta),
        "std_error": ("parameter", np.sqrt(estimate.covariance.diagonal())),
        "lower": ("parameter", lower, {"long_name": "lower limit of the 95% interval"}),
        "upper": ("parameter", upper, {"long_name": "upper limit of the 95% interval"}),
        "status": ("parameter", _labels(estimate.status)),
        "log_likelihood": ((), fit.log_likelihood),
        "trace": ("iteration", fit.trace),
        "start_log_likelihood": ("start", fit.start_log_likelihoods),
    }
    trials = (
        numbers(fit.table, "trial").astype(np.int64)
        if "trial" in columns
        else np.arange(1, len(fit.table) + 1)
    )
    coordinates: dict[str, Any] = {
        "trial": trials,
        "state": _labels(design.state_labels),
        "state_bis": _labels(design.state_labels),
        "parameter": _labels(design.parameters.labels),
        "observation": _labels(fit.model.observations),
        "moment": _labels(["mean", "variance"]),
        "iteration": np.arange(len(fit.trace)),
    }
    if isinstance(estimate.covariance, np.ndarray):  # otherwise groups/netcdf.py adds its blocks
        variables["parameter_cov"] = (("parameter", "parameter_bis"), estimate.covariance)
        coordinates["parameter_bis"] = coordinates["parameter"]
    coordinates |= {
        name: ("trial", columns[name]) for name in ("subject", "visit") if name in columns
    }
    for kind, dtype in (("number", float), ("text", object)):
        names = [n for n, values in columns.items() if values.dtype == dtype and n not in RESERVED]
        if names:
            coordinates[f"{kind}_column"] = _labels(names)
            variables[f"{kind}_columns"] = (
                ("trial", f"{kind}_column"),
                np.column_stack([columns[n] for n in names]),
            )
    observations = [spec.observations[name] for name in fit.model.observations]
    attributes = {
        "format_version": FORMAT_VERSION,
        "model_name": fit.model.name,
        "model": fit.model.text,
        "families": json.dumps([section.family for section in observations]),
        "observation_units": json.dumps([section.unit for section in observations]),
        "data_digest": digest,
        "numbered": int("trial" in columns),
        "converged": int(fit.converged),
        "flags": "\n".join(fit.flags),
        "settings": json.dumps(fit.settings._asdict(), default=int),
        "versions": package_versions(),
    }
    return xr.Dataset(variables, coordinates, attributes)


def write_dataset(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    with atomic_path(os.fspath(path)) as temporary:
        dataset.to_netcdf(temporary, engine="netcdf4")


def read_dataset(path: str | os.PathLike[str]) -> xr.Dataset:
    try:
        dataset = xr.load_dataset(path, engine="netcdf4")
    except OSError as fault:
        raise DataError(f"{path}: cannot be read as NetCDF ({fault.strerror}).") from None
    if "format_version" not in dataset.attrs or "model" not in dataset.attrs:
        raise DataError(f"{path}: not a fit stored by compass-core.")
    if dataset.attrs["format_version"] > FORMAT_VERSION:
        raise DataError(f"{path}: written by a newer compass-core. Upgrade to read it.")
    return dataset


def stored_table(dataset: xr.Dataset) -> pd.DataFrame:
    """The columns that the fit read."""
    columns = {
        name: dataset[name].values for name in ("subject", "visit") if name in dataset.coords
    }
    if dataset.attrs["numbered"]:
        columns["trial"] = dataset["trial"].values
    for kind in ("number", "text"):
        if f"{kind}_columns" in dataset:
            columns |= zip(
                dataset[f"{kind}_column"].values.tolist(),
                dataset[f"{kind}_columns"].values.T,
                strict=True,
            )
    return pd.DataFrame(
        {
            name: values if values.dtype.kind in "fi" else pd.Series(values).mask(values == "")
            for name, values in columns.items()
        }
    )


def from_dataset(dataset: xr.Dataset) -> Fit:
    """The Fit that a dataset stores. Its estimates, intervals and states are not recomputed."""
    attributes = dataset.attrs
    model = model_from_text(attributes["model"], attributes["model_name"])
    settings = Settings(**json.loads(attributes["settings"]))
    design = Design(
        model,
        stored_table(dataset),
        gap=settings.gap,
        drop_censored=settings.censoring == "missing",
    )
    theta = dataset["estimate"].values.astype(float)
    trace, reached = (
        values - design.log_jacobian
        for values in (dataset["trace"].values, dataset["start_log_likelihood"].values)
    )
    if "parameter_cov" in dataset:
        make, covariance = Fit, dataset["parameter_cov"].values
    else:
        from ..groups.netcdf import stored_group

        make, covariance = stored_group(dataset)
    estimate = Estimate(theta, reached.max(), covariance, dataset["status"].values.tolist())
    fit = make(design, settings, Search(estimate, trace.tolist(), reached.tolist()))
    # What was stored stands in for what a Fit would otherwise compute when first read.
    fit.evaluated = float(dataset["log_likelihood"]), bool(attributes["converged"])
    fit.flags = attributes["flags"].splitlines()
    fit.limits = np.column_stack([dataset["lower"].values, dataset["upper"].values])
    predicted, filtered, smoothed = (
        Moments(
            np.concatenate(
                [dataset[f"{kind}_cov"].values, dataset[f"{kind}_mean"].values[:, None]], axis=1
            )
        )
        for kind in KINDS
    )
    eta = [dataset[name].values for name in ("predictor_one_ahead", "predictor_left_out")]
    fit.posterior = Posterior(predicted, filtered, smoothed, dataset["lag_one_cov"].values, *eta)
    return fit


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Read a stored fit, ready for analysis, figures or live filtering."""
    return from_dataset(read_dataset(path))
