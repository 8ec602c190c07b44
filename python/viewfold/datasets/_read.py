"""Read a MAT-file of any version into one plain form.

Each variable becomes a matrix (a real 2-D array or sparse matrix), a 1-D array of strings, a
`Cell` of these, or `Unusable`. The fields of a struct become variables named ``struct.field``.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from scipy import sparse
from scipy.io import loadmat
from scipy.io.matlab import MatlabFunction, MatlabOpaque, matfile_version

from viewfold.datasets._hdf5 import read_hdf5

# What people commonly get in place of a MAT-file, by its first bytes.
_IMPOSTORS: dict[tuple[bytes, ...], str] = {
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the data with `git lfs pull`",
    (b"/annex/", b"../.git/annex", b".git/annex"): "a git-annex pointer. Run `git annex get`",
    (b"<",): "an HTML page. Download the raw file, not the page that shows it",
    (b"# Created by Octave", b"# name:"): "in Octave's text format. Save it again with `save -v7`",
    (b"Octave-1-",): "in Octave's binary format. Save it again with `save -v7`",
    (b"\x89HDF",): "plain HDF5. Read it with h5py, and join the views with stack_views",
    (b"PK\x03\x04", b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf"): "a compressed archive. Unpack it first",
}
# How a variable starts after its tag: with the tag of its array flags, or with a zlib header.
_VARIABLE = re.compile(rb"(?s)\x06\0\0\0\x08|(^.{8}|\x0f\0\0\0.{4})\x78[\x01\x5e\x9c\xda]")


@dataclass
class Cell:
    """A cell array, in MATLAB's linear order. A grid has several rows and several columns."""

    items: list[Any]
    is_grid: bool = False


@dataclass
class Unusable:
    """Something that can be neither a view nor labels."""

    description: str
    sizes: tuple[int, ...] = ()


def read_variables(path: Path) -> dict[str, Any]:
    """The file's variables by name."""
    with path.open("rb") as file:
        start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
        for prefixes, what in _IMPOSTORS.items():
            if start.startswith(prefixes):
                raise ValueError(f"{path} is not a MAT-file: it is {what}.")
        try:
            version = matfile_version(file)[0]  # 0, 1 and 2 stand for 4, 5 and 7.3.
            source = _without_stray_bytes(file) if version == 1 else file
            raw = read_hdf5(path) if version == 2 else loadmat(source, spmatrix=False)
        except ImportError, MemoryError:
            raise
        except Exception as error:  # The readers raise a dozen types on damaged input.
            what = "truncated or damaged" if start.startswith(b"MATLAB") else "not a MAT-file"
            size = path.stat().st_size
            raise ValueError(f"{path} ({size:,} bytes) is {what}: {error}") from error
    return dict(_fields({k: v for k, v in raw.items() if not k.startswith("__")}))


def is_matrix(value: Any) -> bool:
    return getattr(value, "ndim", None) == 2


def describe(value: Any) -> str:
    """A variable's shape and type, for error messages."""
    if isinstance(value, Unusable):
        return value.description
    if isinstance(value, Cell):
        shown = [describe(item) for item in value.items[:8]] + ["..."] * (len(value.items) > 8)
        return f"cell of {len(value.items)}: {', '.join(shown)}"
    if not is_matrix(value):
        return f"({len(value)},) text"
    return f"{value.shape} {'sparse' if sparse.issparse(value) else value.dtype}"


def _without_stray_bytes(file: BinaryIO) -> BinaryIO:
    """A version 5 file up to its last whole variable, unless the rest may be part of another."""
    file.seek(0)
    order: Literal["little", "big"] = "little" if file.read(128).endswith(b"IM") else "big"
    types = [code.to_bytes(4, order) for code in (14, 15)]  # A plain and a compressed variable.
    end = file.tell()
    while (tag := file.read(8))[:4] in types:  # A tag is a type and a length.
        end = file.seek(int.from_bytes(tag[4:], order), 1)
    rest = tag + file.read()
    if any(code.startswith(rest) for code in types) or _VARIABLE.search(rest):
        return file  # Whole, cut or damaged: loadmat tells which.
    file.seek(0)
    whole = file.read(end)
    # A download that stops early may be filled up with zeros, from inside a variable onwards.
    return BytesIO(whole) if any(whole[-16:] + rest) else file


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, raw in struct.items():
        value = _convert(raw)
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _convert(raw: Any) -> Any:
    """One value of either reader in the plain form, or a dict of raw fields for a struct."""
    if isinstance(raw, MatlabOpaque):
        return Unusable("a MATLAB object (string, categorical, table), which only MATLAB can read")
    if isinstance(raw, MatlabFunction):
        return Unusable("a function handle")
    if raw is None or isinstance(raw, dict):  # loadmat gives None for a struct without fields.
        return raw or {}
    if isinstance(raw, list):
        return _convert_cell(raw, is_grid=False)
    value: Any = raw.tocsc() if sparse.issparse(raw) else np.asarray(raw)
    if value.dtype.names:  # The field of a struct array is a cell, with an item for each element.
        return {field: value[field] for field in value.dtype.names}
    if value.dtype == object:
        return _convert_cell(list(value.ravel(order="F")), is_grid=value.squeeze().ndim > 1)
    if value.dtype.kind == "U":
        return np.char.rstrip(value.ravel())  # MATLAB pads the rows of a char matrix.
    if value.dtype.kind not in "biuf" or value.ndim > 2:
        return Unusable(f"{value.shape} {value.dtype}, which is not a real matrix", value.shape)
    return value if value.ndim == 2 else value.reshape(-1, 1)


def _convert_cell(raw: list[Any], is_grid: bool) -> Any:
    items = [_convert(item) for item in raw]
    if len(items) == 1:
        return items[0]
    if items and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return {field: [item[field] for item in items] for field in items[0]}
    if items and all(isinstance(item, np.ndarray) and item.size <= 1 for item in items):
        if all(item.ndim == 1 or item.size == 0 for item in items):
            return np.array([item[0] if item.size else "" for item in items])
        if all(item.shape == (1, 1) for item in items):
            return np.concatenate(items)
    return Cell([Unusable("a struct") if isinstance(i, dict) else i for i in items], is_grid)
