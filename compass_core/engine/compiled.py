"""The ways in which the engine's functions are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

njit: Any = numba.njit  # its annotations lack the options below

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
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
    """Compile a function that Python calls, and cache it on disk."""
    # numba names the cache after the function, and would miss an edit to a callee in another file.
    function.__qualname__ += f"_{_DIGEST:08x}"
    return njit(cache=True, nogil=True, **_OPTIONS | {"_nrt": allocates})(function)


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


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a function into each caller, where its constant arguments fold away."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
