"""Reading the config. Snakemake's own parser would take the ID 010 for 8, and `no` for false."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...documents import merge, parse_yaml, validate
from ...errors import CompassError
from .schema import Config


def _merged(
    paths: Iterable[str | Path], overrides: Mapping[str, Any], parse: Callable[[bytes], Any]
) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for path in dict.fromkeys(map(Path, paths)):
        if not path.is_file():
            raise CompassError(f"{path}: no such file. `compass init DIR` makes a study folder.")
        try:
            document = merge(document, parse(path.read_bytes()), removing=False)
        except CompassError as fault:
            raise CompassError(f"{path}: {fault}") from None
    return merge(document, overrides, removing=False)


def _as_typed(given: Any, parsed: Any, typed: Any) -> Any:
    """The part of `typed` that stands where `given` does in `parsed`, or None."""
    if parsed == given:
        return typed
    if not (isinstance(parsed, dict) and isinstance(typed, dict)):
        return None
    found = (_as_typed(given, *pair) for pair in zip(parsed.values(), typed.values(), strict=False))
    return next((own for own in found if own is not None), None)


def read_config(
    paths: Iterable[str | Path],
    overrides: Mapping[str, Any] | None = None,
    given: Mapping[str, Any] | None = None,
) -> Config:
    """Merge config files in order, as Snakemake does.

    `given` is the config that Snakemake hands the workflow, which a `module` may have replaced.
    Each of its studies that came from the files is taken as it was typed there.
    """
    paths = list(paths)
    document = typed = _merged(paths, overrides or {}, parse_yaml)
    if given is not None:
        document, parsed = dict(given), _merged(paths, overrides or {}, yaml.safe_load)
        if isinstance(studies := given.get("studies"), Mapping):
            document["studies"] = _as_typed(studies, parsed, typed) or {
                name: _as_typed(own, parsed, typed) or own for name, own in studies.items()
            }
    try:
        return validate(Config, document)
    except CompassError as fault:
        raise CompassError(f"{', '.join(map(str, paths)) or 'config'}: {fault}") from None
