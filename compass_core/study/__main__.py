"""Run a rule's step: `python -m compass_core.study MODULE:FUNCTION [STUDY [WILDCARD ...]]`.

After `--`, the arguments go to the function as they are, with no study.
"""

import sys

from ..errors import CompassError, UnreadableError
from ..startup import quick_imports
from .functions import load_function
from .study import Study


def main(step: str, study: str = "--", *arguments: str) -> None:
    try:
        with quick_imports():
            function = load_function(step)
        function(*(() if study == "--" else (Study.load(study),)), *arguments)
    except UnreadableError as fault:
        sys.exit(f"Error: {fault} Run again once it is whole, or delete it to have it remade.")
    except CompassError as fault:
        sys.exit(f"Error in study {arguments[0] if study == '--' else study!r}: {fault}")


if __name__ == "__main__":
    main(*sys.argv[1:])
