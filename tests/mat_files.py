"""Write the same variables as a version 5 or a version 7.3 MAT-file."""

from uuid import uuid4

import h5py
import numpy as np
from scipy import sparse
from scipy.io import savemat


def cell(*items, shape=(1, -1)):
    array = np.empty(len(items), dtype=object)
    for k, item in enumerate(items):
        array[k] = item
    return array.reshape(shape)


def write_mat(path, variables, version):
    if version == "5":
        savemat(path, variables, do_compression=True)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_node(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def write_node(group, name, value):
    if isinstance(value, dict) or getattr(getattr(value, "dtype", None), "names", None):
        node, kind = write_struct(group, name, value), "struct"
    elif sparse.issparse(value):
        node, kind, value = group.create_group(name), "double", sparse.csc_array(value)
        node["jc"] = value.indptr.astype("u8")
        if value.nnz:
            node.update(data=stored(value.data)[0], ir=value.indices.astype("u8"))
        node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
    else:
        value, kind = stored(np.atleast_2d(value))
        if value.size == 0:
            node = group.create_dataset(name, data=np.array(value.shape, "u8"))
            node.attrs["MATLAB_empty"] = np.uint8(1)
        else:
            value = references(group, value) if kind == "cell" else value
            node = group.create_dataset(name, data=value.T)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def write_struct(group, name, value):
    node = group.create_group(name)
    fields = list(value) if isinstance(value, dict) else value.dtype.names
    for field in fields:
        if isinstance(value, dict):
            write_node(node, field, value[field])
        else:
            node[field] = references(group, np.atleast_2d(value[field])).T
    if fields:
        letters = cell(*(np.array(list(field), "S1") for field in fields), shape=-1)
        node.attrs.create("MATLAB_fields", letters, dtype=h5py.vlen_dtype(np.dtype("S1")))
    return node


def references(group, items):
    refs = group.file.require_group("#refs#")
    links = [write_node(refs, uuid4().hex, item).ref for item in items.ravel()]
    return np.array(links, dtype=h5py.ref_dtype).reshape(items.shape)


def stored(value):
    """The array as HDF5 holds it, and its MATLAB class."""
    if value.dtype.kind == "U":
        rows = np.char.ljust(value.ravel(), np.char.str_len(value).max())
        return np.array([list(map(ord, row)) for row in rows], "u2"), "char"
    if value.dtype == bool:
        return value.astype("u1"), "logical"
    if value.dtype == complex:
        return value.view([("real", "f8"), ("imag", "f8")]), "double"
    return value, "cell" if value.dtype == object else "double"
