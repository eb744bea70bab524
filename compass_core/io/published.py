"""The data published with the COMPASS toolbox (github.com/Eden-Kramer-Lab/COMPASS, MIT licence).

The files are read from a folder named by argument or by COMPASS_DATA, or else downloaded once into
the user's cache. Either way they must match their SHA-256.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from .matlab import load_mat

Folder = str | Path | None


class Source(NamedTuple):
    location: str
    sha256: str


BASE_URL = "https://raw.githubusercontent.com/Eden-Kramer-Lab/COMPASS"
_TOOLBOX = "cd094da1d2b09c318794866d87e2ed0efeaf30c6/COMPASS_StateSpaceToolbox"
_HYBRID = f"{_TOOLBOX}/ExtraFilesHybridModel"
_EARLIER = "fc7acfd0dbd986298f72f270e76281f620b83db9/COMPASS_StateSpaceToolbox"
SOURCES = {
    "example_a.mat": Source(
        _TOOLBOX, "6bb3fa9f3ffe17460e86cbccb524e624362626bc2314d15c9812ff98a57826e1"
    ),
    "em_set100.mat": Source(
        _TOOLBOX, "b5a885040fcc27d105b6fbe0daab000dffe81349249d3d89055207274bd00084"
    ),
    "MSIT_1.mat": Source(
        _EARLIER, "2308fb529b036f28062ad7c6b93b6b2ecc31268d86e682959bfbae302881a088"
    ),
    "NC_data.mat": Source(
        _HYBRID, "b6f410c6691d897eab384e914896fddba10c8d3982f2dace44de84d89c8ced0c"
    ),
    "LNS_data.mat": Source(
        _HYBRID, "a9fada2aefe0e79204cf14689727e224f1acb373e23b4703f18536ea59376f1b"
    ),
    "HNS_data.mat": Source(
        _HYBRID, "a83c8c2a0e0a16bebacfac90380aa30efe1067fe25bcbc99a15bee88d10a03bc"
    ),
}


def fetch(names: list[str], folder: Folder = None) -> list[Path]:
    """The checked paths of published files. A named folder is only read, and stops any download."""
    if folder := folder or os.environ.get("COMPASS_DATA"):
        return _in_folder(names, Path(folder).expanduser())
    import pooch

    cache = pooch.os_cache("compass-core")
    try:
        return [
            Path(pooch.retrieve(_url(name), SOURCES[name].sha256, fname=name, path=cache))
            for name in names
        ]
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
        raise DataError(
            f"The published data could not be downloaded ({error}).\nPut these files in {cache}, "
            f"or in a folder named by the environment variable COMPASS_DATA:{_listing(names)}"
        ) from error


def macaque(folder: Folder = None) -> pd.DataFrame:
    """A macaque learning an association over 61 trials; unanswered ones are blank."""
    data = load_mat(*fetch(["example_a.mat"], folder))
    return _trials("macaque", rt=data["Yn"] / 1000, correct=data["Yb"])


def gold(folder: Folder = None) -> pd.DataFrame:
    """Gold et al. (2012): controls, and patients with low and high negative symptoms."""
    groups = ["NC", "LNS", "HNS"]
    paths = fetch([f"{group}_data.mat" for group in groups], folder)
    people = []
    for group, path in zip(groups, paths, strict=True):
        for number, matrix in enumerate(load_mat(path)[group], 1):
            rewarded_side, _, correct, chosen_side, rt, stimulus, valence, reward = matrix.T
            person = _trials(
                f"{group.lower()}{number:02}",
                stimulus=stimulus.astype(int),
                valence=valence.astype(int),
                correct=correct,
                reward=np.rint(reward / 0.05).astype(int),  # five cents, with rounding noise
                rt=rt / 1000,
                rewarded_side=rewarded_side.astype(int),
                chosen_side=chosen_side.astype(int),
            )
            person.insert(1, "group", group)
            people.append(person)
    return pd.concat(people, ignore_index=True)


def msit(folder: Folder = None) -> pd.DataFrame:
    """One run of the multi-source interference task, with the switches between trial types."""
    data = load_mat(*fetch(["MSIT_1.mat"], folder))
    return _trials(
        "msit",
        rt=data["Yk"],
        previous_rt=data["Yk_1"],
        interference=data["Ii"].astype(int),
        to_interference=data["Ini"].astype(int),
        from_interference=data["Iin"].astype(int),
    )


def censoring_example(folder: Folder = None) -> pd.DataFrame:
    """The manual's simulated series, uncensored. `attrs["thresholds"]` lists its thresholds."""
    data = load_mat(*fetch(["em_set100.mat"], folder))
    table = _trials("simulated", y=data["y"], true_state=data["x"])
    table.attrs["thresholds"] = data["th_s"].tolist()
    return table


PUBLISHED: dict[str, Callable[..., pd.DataFrame]] = {
    loader.__name__: loader for loader in (macaque, gold, msit, censoring_example)
}


def _trials(subject: str, **columns: np.ndarray) -> pd.DataFrame:
    length = len(next(iter(columns.values())))
    return pd.DataFrame({"subject": subject, "trial": np.arange(1, length + 1), **columns})


def _in_folder(names: list[str], folder: Path) -> list[Path]:
    if absent := [name for name in names if not (folder / name).is_file()]:
        raise DataError(f"Put these files of the published data in {folder}:{_listing(absent)}")
    for name in names:
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != SOURCES[name].sha256:
            raise DataError(
                f"{folder / name} is not the published file: its SHA-256 differs. "
                f"Replace it with {_url(name)}"
            )
    return [folder / name for name in names]


def _url(name: str) -> str:
    return f"{BASE_URL}/{SOURCES[name].location}/{name}"


def _listing(names: list[str]) -> str:
    return "".join(f"\n  {name} from {_url(name)}" for name in names)
