"""MAT files, v5 and v7.3, as NumPy arrays."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError


def load_mat(path: Path) -> dict[str, Any]:
    """The variables, without axes of length one: structs as dicts, cells as sequences."""
    from scipy.io import matlab

    if matlab.matfile_version(str(path))[0] < 2:
        variables = matlab.loadmat(str(path), simplify_cells=True)
        return {
            name: value
            for name, value in variables.items()
            if not name.startswith("__") and not isinstance(value, matlab.MatlabOpaque)
        }
    import h5py

    with h5py.File(path, "r") as file:
        return {name: _from_hdf5(node) for name, node in file.items() if not name.startswith("#")}


def read_vectors(path: Path, needed: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of one length, also from inside structs. A single value fills its column."""
    leaves = list(_leaves(load_mat(path)))
    short = [name.rpartition(".")[2] for name, _ in leaves]
    arrays = {
        brief if short.count(brief) == 1 else name: array
        for brief, (name, array) in zip(short, leaves, strict=True)
    }
    lengths = {name: len(a) for name, a in arrays.items() if a.ndim == 1 and len(a) > 1}
    if not lengths:
        raise DataError(
            f"{path} holds no vectors. Save each column as a variable or a struct's field; "
            "export a matrix or a MATLAB table with writetable."
        )
    folded = {name.casefold() for name in needed}
    deciding = {name: n for name, n in lengths.items() if name.casefold() in folded} or lengths
    if len(set(deciding.values())) > 1:
        raise DataError(
            f"{path}: the vectors differ in length: {deciding}. Give each one value per trial, "
            "or name those to read in `wanted`."
        )
    length = next(iter(deciding.values()))
    return {
        name: np.broadcast_to(array, length)
        for name, array in arrays.items()
        if array.shape in {(), (length,)}
    }


def _leaves(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = {field: [item.get(field) for item in value] for field in value[0]}
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif isinstance(value, list) or (np.ndim(value) == 1 and value.dtype == object):
            cells = [None if _size(cell) == 0 else cell for cell in value]
            if all(cell is None or np.isscalar(cell) for cell in cells):
                yield prefix + name, np.array(cells, object)
        elif np.asarray(value).dtype.kind in "biufU":
            yield prefix + name, np.asarray(value)


def _size(cell: Any) -> int:
    return len(cell) if isinstance(cell, list) else np.size(cell)


def _from_hdf5(node: Any) -> Any:
    if hasattr(node, "keys"):
        return {name: _from_hdf5(child) for name, child in node.items()}
    if "MATLAB_object_decode" in node.attrs:  # a table, string or categorical: not documented
        return None
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    array = np.asarray(node).T  # MATLAB stores by columns
    if array.dtype == object:
        cells = [_from_hdf5(node.file[reference]) for reference in array.ravel()]
        return cells if array.squeeze().ndim < 2 else None
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        array = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array.squeeze()[()]
