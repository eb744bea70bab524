"""What a group file holds beyond a fit's: the covariance in blocks, and any population."""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..io.netcdf import to_dataset
from .blocks import BlockFit, Blocks
from .cohort import Regressors
from .effects import Population
from .joint import JointFit
from .links import Links
from .pooling import PooledFit

_COMMON, _OWN, _SUBJECT = "common_parameter", "own_parameter", "subject_id"


def _text(values: Any) -> np.ndarray:
    return np.array(values, str).astype(object) if len(values) else np.array([], str)


def group_dataset(fit: BlockFit) -> xr.Dataset:
    blocks = fit.blocks
    place = {"long_name": "position along `parameter`, or -1"}
    variables: dict[str, tuple] = {
        "common_cov": ((_COMMON, f"{_COMMON}_bis"), blocks.common),
        "subject_cov": ((_SUBJECT, _OWN, f"{_OWN}_bis"), blocks.per_subject),
        "cross_cov": ((_SUBJECT, _OWN, _COMMON), blocks.cross),
        "common_index": (_COMMON, blocks.common_index, place),
        "own_index": ((_SUBJECT, _OWN), blocks.own_index, place),
    }
    labels = {_SUBJECT: fit.design.subjects}
    labels |= dict.fromkeys([_COMMON, f"{_COMMON}_bis"], blocks.common_labels)
    labels |= dict.fromkeys([_OWN, f"{_OWN}_bis"], blocks.own_labels)
    if isinstance(fit, PooledFit):
        population, x = fit.population, fit.population.regressors
        labels |= dict.fromkeys(["term", "term_bis"], x.matrix.columns.tolist())
        layout = {"terms": json.dumps(x.terms), "levels": json.dumps(x.levels)}
        linked = {"long_name": "on the link scale"}
        variables |= {
            "regressor": ((_SUBJECT, "term"), x.matrix.to_numpy(), layout),
            "link": (_OWN, _text(population.links.names)),
            "link_lower": (_OWN, population.links.lower),
            "link_upper": (_OWN, population.links.upper),
            "coefficient": (("term", _OWN), population.coefficients, linked),
            "coefficient_cov": (("term", _OWN, "term_bis", f"{_OWN}_bis"), population.covariance),
            "coefficient_status": (("term", _OWN), _text(population.status)),
            "population_sd": (_OWN, population.sd, linked),
            "population_sd_status": (_OWN, _text(population.sd_status)),
            "informed_subjects": (_OWN, population.informed),
        }
    coordinates = {name: _text(values) for name, values in labels.items()}
    return to_dataset(fit).assign_coords(coordinates).assign(variables)


def stored_blocks(dataset: xr.Dataset) -> Blocks:
    return Blocks(
        dataset.sizes["parameter"],
        dataset[_COMMON].values.tolist(),
        dataset["common_index"].values,
        dataset[_OWN].values.tolist(),
        *(dataset[n].values for n in ("own_index", "common_cov", "subject_cov", "cross_cov")),
    )


def stored_population(dataset: xr.Dataset) -> Population:
    x = dataset["regressor"]
    matrix = pd.DataFrame(x.values, x[_SUBJECT].values.tolist(), x["term"].values.tolist())
    return Population(
        dataset[_OWN].values.tolist(),
        Links(dataset["link_lower"].values, dataset["link_upper"].values),
        Regressors(matrix, json.loads(x.attrs["terms"]), json.loads(x.attrs["levels"])),
        dataset["coefficient"].values,
        dataset["coefficient_cov"].values,
        dataset["coefficient_status"].values.astype(object),
        dataset["population_sd"].values,
        dataset["population_sd_status"].values.tolist(),
        dataset["informed_subjects"].values,
    )


def stored_group(dataset: xr.Dataset) -> tuple[Any, Any]:
    """What makes the stored kind of Fit, and its covariance."""
    if "coefficient" in dataset:
        return partial(PooledFit, population=stored_population(dataset)), stored_blocks(dataset)
    return JointFit, stored_blocks(dataset)
