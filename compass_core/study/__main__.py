"""Run a rule's step: `python -m compass_core.study MODULE:FUNCTION [STUDY [WILDCARD ...]]`."""

import sys
from pkgutil import resolve_name

from ..errors import CompassError
from ..startup import quick_imports
from .study import Study


def main(step: str, study: str | None = None, *wildcards: str) -> None:
    with quick_imports():
        function = resolve_name(f"{__package__}.{step}")
    try:
        function(*(() if study is None else (Study.load(study), *wildcards)))
    except CompassError as fault:
        sys.exit(f"Error in study {study!r}: {fault}")


if __name__ == "__main__":
    main(*sys.argv[1:])
