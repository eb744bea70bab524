"""MAT files, v5 and v7.3, as NumPy arrays."""

from pathlib import Path
from typing import Any

import numpy as np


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


def _from_hdf5(node: Any) -> Any:
    if hasattr(node, "keys"):
        fields = {name: _from_hdf5(child) for name, child in node.items()}
        # A struct array is stored field by field, as references that have no class of their own.
        if fields and all(_is_field_of_array(child) for child in node.values()):
            return [
                dict(zip(fields, own, strict=True)) for own in zip(*fields.values(), strict=True)
            ]
        return fields
    if "MATLAB_object_decode" in node.attrs:  # a table, string or categorical: not documented
        return None
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    array = np.asarray(node).T  # MATLAB stores by columns
    if array.dtype == object:
        cells = [_from_hdf5(node.file[reference]) for reference in array.ravel()]
        return cells if array.squeeze().ndim < 2 else np.empty(array.shape, object)
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        array = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    return array.squeeze()[()]


def _is_field_of_array(node: Any) -> bool:
    return getattr(node, "dtype", None) == np.dtype(object) and "MATLAB_class" not in node.attrs
