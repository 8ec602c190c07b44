"""What is read from the bytes of a MAT-file, before any layout is chosen."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_equal
from scipy import sparse
from scipy.io import savemat

from tests.mat_files import cell, write_mat
from viewfold.datasets import load_mat
from viewfold.datasets._read import Cell, describe, read_variables

A, B = np.arange(12.0).reshape(4, 3), np.arange(8.0).reshape(4, 2) / 3
y = np.array([1, 2, 1, 2])
FIELDS = [("x", "O"), ("name", "O")]
CONTENTS = {
    "row": y[None],
    "column": y[:, None],
    "scalar": 3.0,
    "single precision": A.astype("f4"),
    "logical": A > 4,
    "complex": A + 1j,
    "three dimensions": A.reshape(2, 3, 2),
    "sparse": sparse.csc_array(A),
    "sparse zeros": sparse.csc_array((4, 3)),
    "sparse logical": sparse.csc_array(A > 4),
    "sparse complex": sparse.csc_array(A + 1j),
    "string": "abab",
    "one-letter labels": np.array(list("abab")),
    "char matrix": np.array(["cat", "horse", "猫"]),
    "cellstr": cell("cat", "", "a", shape=(-1, 1)),
    "empty": np.empty((0, 3)),
    "empty string": "",
    "empty cell": np.empty((0, 0), object),
    "empty items": cell(A, np.empty((0, 0)), ""),
    "grid": cell(A, B, -A, -B, y, 2 * y, shape=(2, 3)),
    "nested cells": cell(cell(A, B), cell(cell(y, y[:, None]))),
    "struct": {"z": A, "a": {"y": y, "b": cell(A, B)}},
    "struct without fields": {},
    "struct array": np.array([(A, "a"), (B, "b")], FIELDS),
    "struct grid": np.array([[(A, "a"), (B, "b")], [(-A, "c"), (-B, "d")]], FIELDS),
    "cell of structs": cell({"z": A, "a": y}, {"z": B, "a": y}),
}


def plain(value):
    if isinstance(value, Cell):
        return [value.is_grid, *map(plain, value.items)]
    return describe(value), value.toarray() if sparse.issparse(value) else value


@pytest.mark.parametrize("content", CONTENTS)
def test_version_7_3_gives_what_version_5_gives(tmp_path, content):
    paths = [write_mat(tmp_path / v, {"v": CONTENTS[content]}, v) for v in ("5", "7.3")]
    old, new = ([(k, plain(v)) for k, v in read_variables(path).items()] for path in paths)
    assert_equal(new, old)


@pytest.mark.parametrize("name", ["labels", "species"])
def test_an_object_is_not_read_as_the_numbers_that_point_to_it(tmp_path, name):
    path = write_mat(tmp_path / "a.mat", {"X": cell(A, B), name: y.astype("u4")}, "7.3")
    with h5py.File(path, "r+") as file:
        file[name].attrs.update(MATLAB_class=np.bytes_("categorical"), MATLAB_object_decode=3)
    with pytest.raises(ValueError, match=r"cellstr.*target=None"):
        load_mat(path)
    assert load_mat(path, target=None).data.shape == (4, 5)


@pytest.fixture(params=[False, True], ids=["plain", "compressed"])
def stored(request, tmp_path):
    """A version 5 file, its bytes, and where its last variable starts."""
    path = tmp_path / "a.mat"
    savemat(path, {"X": cell(A, B)}, do_compression=request.param)
    start = path.stat().st_size
    savemat(path, {"X": cell(A, B), "y": y}, do_compression=request.param)
    return path, path.read_bytes(), start


@pytest.mark.parametrize("stray", [b"\n", b"\r\n", bytes(3), bytes(512), b"</html>\n" * 9])
def test_stray_bytes_after_whole_variables_are_ignored(stored, stray):
    path, content, _ = stored
    path.write_bytes(content + stray)
    assert_equal(load_mat(path).target, y)


def test_a_file_cut_inside_a_variable_is_refused(stored):
    path, content, start = stored
    for length in range(start + 1, len(content) - 4):  # The last four may be only a checksum.
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            load_mat(path)


def test_a_damaged_variable_is_not_taken_for_stray_bytes(stored):
    path, content, start = stored
    for damaged in (
        content[:start] + b"?" + content[start + 1 :],
        content[:start] + b"\n" + content[start:],
        content[: start - 30].ljust(len(content), b"\0"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load_mat(path)
