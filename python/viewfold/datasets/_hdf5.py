"""Read a version 7.3 MAT-file, which is HDF5, into the values that loadmat gives for version 5."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io.matlab import MatlabFunction, MatlabOpaque


def read_hdf5(path: Path) -> dict[str, Any]:
    try:
        import h5py
    except ImportError as error:
        raise ImportError(f"{path} is of version 7.3, which needs: pip install h5py") from error
    with h5py.File(path) as file:
        return {name: _read_node(file[name]) for name in file if not name.startswith("#")}


def _read_node(node: Any) -> Any:
    kind = np.bytes_(node.attrs.get("MATLAB_class", "")).decode()
    if kind == "function_handle":
        return MatlabFunction(np.empty(0))
    if "MATLAB_sparse" in node.attrs:  # A matrix of zeros has only the column starts, jc.
        data, rows, starts = (np.asarray(node.get(part, [])) for part in ("data", "ir", "jc"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return sparse.csc_array((_numbers(data), rows, starts), shape=shape)
    if hasattr(node, "keys"):  # A struct. Its members come sorted, so MATLAB lists their order.
        order = node.attrs.get("MATLAB_fields")
        fields = [b"".join(name).decode() for name in order] if np.ndim(order) else node
        return {field: _read_node(node[field]) for field in fields}
    if "MATLAB_object_decode" in node.attrs:
        return MatlabOpaque(np.empty(0))
    if node.attrs.get("MATLAB_empty"):  # An empty array stores its shape in place of its entries.
        dtype = {"char": str, "cell": object, "struct": object}.get(kind, float)
        return np.empty(node[()], dtype)
    array = node[()].T  # HDF5 lists the axes in the opposite order.
    if array.dtype == object:  # A cell, or one field of a struct array.
        for position, reference in np.ndenumerate(array):
            array[position] = _read_node(node.file[reference])
        return array
    if kind == "char":
        return np.array([r.tobytes().decode("utf-16-le", "replace") for r in array.astype("<u2")])
    return _numbers(array)


def _numbers(array: np.ndarray) -> np.ndarray:
    return array["real"] + 1j * array["imag"] if array.dtype.names else array
