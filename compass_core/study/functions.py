"""Steps and report sections are named as "module:function", or as "path/to/file.py:function"."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any

from ..errors import CompassError, did_you_mean


def script_of(name: str) -> Path | None:
    place = name.rpartition(":")[0]
    return Path(place) if place.endswith(".py") else None


def load_function(name: str) -> Callable[..., Any]:
    """A module is one of this package. A file may import the files beside it."""
    place, _, function = name.rpartition(":")
    if script := script_of(name):
        sys.path.append(str(script.parent))
        names = run_path(place)
    else:
        names = vars(import_module(f"{__package__}.{place}"))
    if function not in names:
        raise CompassError(f"{place} has no function {function!r}.{did_you_mean(function, names)}")
    return names[function]
