"""For short-lived processes: the command line and the workflow's jobs."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Spare the garbage collector from searching what is imported, now or at exit.

    None of it is garbage, and the search takes about a third of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)
