"""Each layout is written as a version 5 file and as version 7.3."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from tests.mat_files import cell, write_mat
from viewfold.datasets import load_mat

N = 12
rng = np.random.default_rng(0)
A, B, C = (rng.normal(size=(N, width)) for width in (5, 4, 20))
AB = np.hstack([A, B])
y = np.tile([1, 2, 3], 4)
other = np.repeat([1, 2], 6)
words = np.array(["cat", "horse", "猫"])[y - 1]
present = np.column_stack([np.arange(N) != 0, np.arange(N) < 9])


@pytest.fixture(params=["5", "7.3"])
def save(request, tmp_path):
    return lambda variables: write_mat(tmp_path / "données.mat", variables, request.param)


def check(data, views, target=y):
    assert_array_equal(sparse.csr_array(data.data).toarray(), np.column_stack(views))
    assert [s.stop - s.start for s in data.views.values()] == [v.size // N for v in views]
    assert_array_equal(data.target, target)


PLAIN = {
    "row cell": {"X": cell(A, B), "Y": y},
    "column cell": {"X": cell(A, B, shape=(-1, 1)), "gt": y[:, None]},
    "samples in columns": {"data": cell(A.T, B.T), "truelabel": cell(y, y[:, None])},
    "one view transposed": {"X": cell(A, B.T), "y": y},
    "sparse": {"X": cell(sparse.csc_array(A.T), B.T), "y": sparse.csc_array(1.0 * y[None])},
    "struct": {"set": {"X": cell(A, B), "y": y, "source": "lab"}},
    "struct of views": {"views": {"a": A, "b": B}, "labels": y},
    "cell of structs": {"V": cell({"x": A, "y": y}, {"x": B, "y": y})},
    "labels in a 1 x 1 cell": {"X": cell(A, B), "y": cell(y)},
    "cell with an empty item": {"X": cell(A, B, np.empty((0, 0))), "y": y},
    "labels in a cell": {"X": cell(A, B), "y": cell(*y)},
    "labels twice beside variables": {"a": A, "b": B, "Y": np.eye(3)[y % 3], "gnd": y},
    "labels twice": {"X": cell(A, B), "Y": np.eye(3)[y - 1], "gnd": y, "truth": y},
    "variables": {"colour": A, "shape": B.T, "truth": y},
    "a view named like an index": {"first_order": A, "second_order": B, "y": y},
    "second view called Y": {"X": A, "Y": B, "label": y},
    "cell with extras": {
        "X": cell(A, B),
        "Y": y,
        "W": np.ones((N, N)),
        "age": A[:, 0],
        "centres": cell(A[:3], B[:3]),
        "class_names": cell("a", "b", "c"),
        "files": cell(*(f"{k}.png" for k in range(N))),
        "numClass": 3,
    },
    "variables with extras": {
        "X1": A,
        "X2": B,
        "gt": y,
        "means": A[:3],
        "trainIdx": rng.integers(N, size=(N, 5)),
        "shuffle": rng.permutation(N),
        "note": "text",
    },
    "mask with nothing absent": {"V1": A, "V2": B, "y": y, "ind": np.ones((N, 2))},
}


@pytest.mark.parametrize("layout", PLAIN)
def test_an_unambiguous_layout_needs_no_argument(save, layout):
    check(load_mat(save(PLAIN[layout])), [A, B])


@pytest.mark.parametrize(
    ("stored", "target"),
    [
        (cell(*words), words),
        (words, words),
        (np.eye(3)[y - 1], y - 1),
        (2 * np.eye(3)[y - 1].T - 1, y - 1),
        (sparse.csc_array(np.eye(2)[other - 1]), other - 1),
        (np.where(y == 1, np.nan, y),) * 2,
    ],
)
def test_labels_in_other_forms(save, stored, target):
    check(load_mat(save({"X": cell(A, B), "Y": stored})), [A, B], target)


def test_a_file_without_labels(save):
    check(load_mat(save({"X": cell(A.T, B.T)})), [A, B], None)


def test_a_single_view_and_a_logical_view(save):
    check(load_mat(save({"fea": C, "gnd": y})), [C])
    check(load_mat(save({"a": A, "b": C > 0, "gnd": y})), [A, C > 0])


def test_numbered_views_come_in_natural_order(save):
    views = {f"X{k}": A + k for k in (10, 2, 1)} | {"X3": A[:, 0]}
    data = load_mat(save(views | {"gt": y}))
    check(data, [A + 1, A + 2, A[:, 0], A + 10])
    assert list(data.views) == ["X1", "X2", "X3", "X10"]


def test_types_suit_the_estimators(save):
    data = load_mat(save({"X": cell(A.astype("f4"), B.astype("f4")), "y": y.astype("u1")}))
    assert (data.data.dtype, data.target.dtype) == (np.float32, np.int64)
    assert data.data.flags.c_contiguous
    assert load_mat(save(PLAIN["sparse"])).data.format == "csr"


def test_a_struct_array_and_version_4(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"view": np.array([(A, "a"), (B, "b")], [("x", "O"), ("name", "O")]), "y": y})
    check(load_mat(path), [A, B])
    savemat(path, {"X1": A, "X2": sparse.csc_array(B), "y": y}, format="4")
    check(load_mat(path), [A, B])


AMBIGUOUS = {
    "two label vectors": ({"X": cell(A, B), "y": y, "y_coarse": other}, {"target": "y"}),
    "two unnamed vectors": ({"X": cell(A, B), "kind": y, "site": other}, {"target": "kind"}),
    "label cells disagree": ({"X": cell(A, B), "gt": cell(y, y[::-1])}, {"target": "gt{1}"}),
    "labels among the views": ({"D": cell(A, B, y)}, {"target": "D{3}"}),
    "two cells": ({"X": cell(A, B), "Z": cell(B, C), "y": y}, {"views": "X"}),
    "train and test cells": (
        {"Xtr": cell(A, B), "Xte": cell(A[:7], B[:7]), "Ytr": y, "Yte": y[:7]},
        {"views": "Xtr"},
    ),
    "train and test structs": (
        {"train": {"X": cell(A, B), "y": y}, "test": {"X": cell(A, B), "y": other}},
        {"views": "train.X"},
    ),
    "train and test variables": (
        {"a_train": A, "b_train": B, "a_test": A, "b_test": B, "y_train": y, "y_test": other},
        {"views": ["a_train", "b_train"]},
    ),
    "a matrix outside the family": ({"X1": A, "X2": B, "Z": C, "y": y}, {"views": ["X1", "X2"]}),
    "a one-hot copy": ({"a": A, "b": B, "T": np.eye(3)[y - 1], "y": y}, {"views": ["a", "b"]}),
    "labels under any name": (
        {"X": cell(A, B), "species": y, "fold": other, "id": np.arange(N)},
        {"target": "species"},
    ),
    "a cell named like labels": (
        {"X": cell(A, B), "Y": cell(C > 0, C < 1), "gnd": y},
        {"views": "X"},
    ),
    "a loose vector": ({"a": A, "b": B, "age": C[:, 0], "y": y}, {"views": ["a", "b"]}),
}


@pytest.mark.parametrize("layout", AMBIGUOUS)
def test_the_error_suggests_the_argument_that_settles_it(save, layout):
    variables, settle = AMBIGUOUS[layout]
    path = save(variables)
    with pytest.raises(ValueError, match=r"(?s)holds.*\(12, 5\) float64") as error:
        load_mat(path)
    assert all(f"{key}={value!r}" in str(error.value) for key, value in settle.items())
    check(load_mat(path, **settle), [A, B])


@pytest.mark.parametrize("target", ["auto", "gnd", None])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X3", C.reshape(N, 4, 5)),
        ("X3", np.ones((N - 1, 2, 2))),
        ("X3", C + 1j),
        ("images", C.T.reshape(4, 5, N)),
        ("Y", C > 0),
        ("Y", sparse.csc_array(1.0 * (C > 0))),
        ("lab", present),
        ("lab", np.eye(2)[other - 1]),
        ("second_order", C.round()),
        ("seg_mask", C.T.round()),
    ],
)
def test_a_possible_view_is_not_passed_over(save, name, value, target):
    path = save({"X1": A, "X2": B, name: value, "gnd": y})
    with pytest.raises(ValueError, match=rf"'{name}'.*views=\['X1', 'X2'\]"):
        load_mat(path, target=target)
    check(load_mat(path, views=["X1", "X2"]), [A, B])


@pytest.mark.parametrize("target", ["auto", None])
@pytest.mark.parametrize("tags", [C > 0, np.sign(C.T), sparse.csc_array(1.0 * (C > 0))])
def test_several_labels_a_sample_do_not_become_a_view(save, tags, target):
    path = save({"FAll": A, "LAll": tags, "XAll": B})
    with pytest.raises(ValueError, match=r"'LAll'.*views=\['FAll', 'XAll'\]"):
        load_mat(path, target=target)
    check(load_mat(path, views=["FAll", "XAll"]), [A, B], None)
    assert load_mat(path, views=["FAll", "LAll"]).data.shape == (N, 25)


def test_labels_are_not_guessed_from_their_values(save):
    path = save({"X": cell(A, B > 0), "batch": other})
    with pytest.raises(ValueError, match="target='batch', or target=None"):
        load_mat(path)
    check(load_mat(path, target=None), [A, B > 0], None)


def test_declining_the_labels_keeps_the_views(save):
    path = save({"a": A, "b": C > 0, "Y": np.eye(3)[y - 1]})
    check(load_mat(path, target=None), [A, C > 0], None)


def test_orientation_is_never_guessed(save):
    square = C[:, :N]
    for variables in ({"fea": C}, {"X": cell(C, C)}, {"X": cell(A, square), "y": y}):
        path = save(variables)
        with pytest.raises(ValueError, match="samples='rows' or samples='columns'"):
            load_mat(path)
    check(load_mat(path, samples="rows"), [A, square])
    check(load_mat(path, samples=["rows", "columns"]), [A, square.T])


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("name", ["ind", "W"])
@pytest.mark.parametrize(
    "mask", [present, 1.0 * present.T, cell(*present.T), cell(np.arange(2, 13), np.arange(1, 10))]
)
@pytest.mark.parametrize("in_cell", [True, False])
def test_a_mask_turns_absent_views_into_missing_ones(save, kind, name, mask, in_cell):
    views = {"X": cell(kind(A), B)} if in_cell else {"a": kind(A), "b": B}
    path = save(views | {"y": y, name: mask})
    with pytest.raises(ValueError, match=f"mask='{name}'"):
        load_mat(path)
    check(load_mat(path, mask=None), [A, B])
    data = load_mat(path, mask=name)
    X = sparse.csr_array(data.data).toarray()
    keep = np.repeat(present, [5, 4], axis=1)
    assert_array_equal(X[keep], AB[keep])
    assert not np.nan_to_num(X[~keep]).any()
    assert_array_equal(np.isnan(X[:, [0, 5]]), ~present)


def test_a_mask_of_absent_views_is_noticed(save):
    path = save({"X": cell(A * present[:, :1], B * present[:, 1:]), "y": y, "M": ~present})
    with pytest.raises(ValueError, match="mask='~M'"):
        load_mat(path, mask="M")
    assert_array_equal(np.isnan(load_mat(path, mask="~M").data[:, [0, 5]]), ~present)


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({"X": cell(A, B[:11]), "y": y}, {}, "same number of samples"),
        ({"a": A, "b": B, "c": C[:11], "y": y}, {}, "same number of samples"),
        ({"X1": A, "X2": B, "X3": C[:6], "y": y}, {}, "same number of samples"),
        ({"X": cell(A, B), "y": y[:11]}, {}, "one label to each of 12"),
        ({"X": cell(A, B), "Y": C > 0}, {}, "target=None"),
        ({"X": cell(A, np.ones((N, 2, 2))), "y": y}, {}, "cannot be a view"),
        ({"X": cell(A, B), "y": y}, {"views": "Z"}, "no variable 'Z'"),
        ({"X": cell(A, B), "y": y}, {"mask": "y"}, "not a mask"),
        ({"X": cell(A, B), "y": y}, {"samples": "cols"}, "samples must be"),
        ({"y": y}, {}, "No variable looks like a view"),
        ({}, {}, "no variables"),
    ],
)
def test_nothing_is_dropped_in_silence(save, variables, arguments, message):
    with pytest.raises(ValueError, match=message):
        load_mat(save(variables), **arguments)


def test_a_grid_of_cells_is_not_a_list_of_views(save):
    path = save({"X": cell(A, B, -A, -B, shape=(2, 2)), "y": y})
    with pytest.raises(ValueError, match="several rows and columns"):
        load_mat(path)
    check(load_mat(path, views=["X{1}", "X{3}"]), [A, B])


@pytest.mark.parametrize("length", [20, 130, 140, 600, -9])
def test_a_truncated_file_says_so(save, length):
    path = save(PLAIN["row cell"])
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="truncated"):
        load_mat(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html><html>", "HTML page"),
        (b"# Created by Octave 8.4.0\n# name: X\n", "save -v7"),
        (b"PK\x03\x04", "archive"),
        (b"1,2,3\n" * 100, "not a MAT-file"),
        (bytes(range(256)), "not a MAT-file"),
        (b"", r"0 bytes\) is not a MAT-file"),
    ],
)
def test_a_foreign_file_is_named(tmp_path, content, message):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_mat(tmp_path / "a.mat")


@pytest.mark.parametrize("save", ["7.3"], indirect=True)
def test_version_7_3_names_the_package_it_needs(save, monkeypatch):
    path = save(PLAIN["row cell"])
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match="pip install h5py"):
        load_mat(path)


def test_a_cell_in_a_cell_is_unwrapped(save):
    check(load_mat(save({"X": cell(cell(A, B)), "y": y})), [A, B])
