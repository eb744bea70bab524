"""How functions are compiled. All that we use of numba beyond its public interface is here.

tests/engine/test_compiled.py fails if numba changes any of it.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

njit: Any = numba.njit  # its annotations lack the options below

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__)
_SOURCES = [
    _HERE,
    *sorted([*_HERE.parent.glob("families/*.py"), *_HERE.parent.glob("engine/*.py")]),
]
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

# NaN marks blanks and invalid parameters, so of fast-math only fused multiply-add is safe.
# Without numba's runtime (_nrt) nothing can allocate, and passing arrays costs no reference counts.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function, allocates: bool = False) -> Function:
    """Compile a function that Python calls, and cache it on disk if there is anywhere to write."""
    # numba names the cache after the function, and would miss an edit to a callee in another file.
    function.__qualname__ += f"_{_DIGEST:08x}"
    options = _OPTIONS | {"nogil": True, "_nrt": allocates}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


def direct(compiled: Function) -> Function:
    """A kernel without numba's dispatch, which takes microseconds to type a tuple of arrays.

    Nothing checks the arguments after the first call, so their types must never change.
    """
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = compiled.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
        return entry(*arguments)

    return call  # type: ignore[return-value]


def routine(function: Function, allocates: bool = False) -> Function:
    """Compile a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS | {"_nrt": allocates})(function)


def inlined(function: Function) -> Function:
    """Compile a function into each caller, where its constant arguments fold away."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def named(function: Function, *parts: Any) -> Function:
    """Name a closure after what it closes over. Cached code links its callees by name."""
    function.__qualname__ += "".join(f"_{getattr(p, '__module__', p)}" for p in parts)
    return function
