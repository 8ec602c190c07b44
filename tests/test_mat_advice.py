"""Following the advice in a load_mat error gives the true data, or another error."""

import ast
import re
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from tests.mat_files import cell, write_mat
from viewfold.datasets import load_mat

N = 30
rng = np.random.default_rng(0)
VIEWS = [rng.normal(size=(N, width)) for width in (5, 4, 7)]
A, B, C = VIEWS
y = np.arange(N) % 3 + 1
tags = 1.0 * (rng.random((N, 6)) < 0.5)
ADVICE = re.compile(r"\b(views|target|mask|samples)=(None|'[^']*'|\[[^]]*\])")


@pytest.fixture(params=["5", "7.3"])
def save(request, tmp_path):
    return lambda **variables: write_mat(tmp_path / "a.mat", variables, request.param)


def refusal(path, **arguments):
    with pytest.raises(ValueError, match=" holds\n") as error:
        load_mat(path, **arguments)
    return str(error.value).partition(str(path))[0]


def outcomes(path, **arguments):
    """Whatever loads at the end of any chain of advice."""
    try:
        return [load_mat(path, **arguments)]
    except ValueError:
        advice = ADVICE.findall(refusal(path, **arguments))
    steps = [{key: ast.literal_eval(value)} for key, value in advice if key not in arguments]
    return [data for step in steps for data in outcomes(path, **arguments, **step)]


def pattern(seed, n_absent=9):
    """Which views each sample has, when a few samples lack one."""
    rng, present = np.random.default_rng(seed), np.ones((N, 3), bool)
    present[rng.permutation(N)[:n_absent], rng.integers(3, size=n_absent)] = False
    return present


def numbers(flags):
    return cell(*(np.flatnonzero(column) + 1.0 for column in flags.T))


def blanked(present, fill):
    return [np.where(flags[:, None], v, fill) for v, flags in zip(VIEWS, present.T, strict=True)]


MASK_FORMS = {
    "flags": lambda present: present,
    "flags of absence": lambda present: 1.0 * ~present.T,
    "numbers": numbers,
    "numbers of the absent": lambda present: numbers(~present),
    "one of several": lambda present: cell(pattern(7), present, pattern(8)),
    "one of several lists": lambda present: cell(numbers(pattern(7)), numbers(~present)),
}


@pytest.mark.parametrize("form", MASK_FORMS)
@pytest.mark.parametrize("name", ["index", "W"])
@pytest.mark.parametrize("in_cell", [True, False])
def test_only_the_mask_that_matches_the_blank_rows_is_advised(save, form, name, in_cell):
    for fill, n_absent in product([0, np.nan], [2, 9]):
        present = pattern(0, n_absent)
        views = blanked(present, fill)
        stored = {"X": cell(*views)} if in_cell else dict(zip("abc", views, strict=True))
        leftovers = {
            "M": pattern(1),
            "MissingStatus": ~pattern(2),
            "folds": cell(*[pattern(3)] * 2),
        }
        path = save(**leftovers, **stored, **{name: MASK_FORMS[form](present)}, y=y)
        for leftover in ("M", "~M", "MissingStatus", "~MissingStatus", "folds{2}"):
            assert f"{leftover!r} would blank real data" in refusal(path)
        (data,) = outcomes(path)
        assert_array_equal(data.data, np.hstack(blanked(present, np.nan)))


def test_a_mask_that_matches_nothing_is_not_advised(save):
    views = blanked(pattern(0), 0)
    path = save(X=cell(*views), y=y, M=pattern(1))
    assert "None matches" in refusal(path)
    (data,) = outcomes(path)
    assert_array_equal(data.data, np.hstack(views))


def test_a_mask_of_complete_views_is_said_to_discard_data(save):
    message = refusal(save(X=cell(*VIEWS), y=y, M=~pattern(0)))
    assert "'~M' would blank real data in 9 " in message
    assert ADVICE.findall(message) == [("mask", "None"), ("mask", "'~M'")]


def test_a_mask_may_leave_rows_that_are_truly_zero(save):
    views = blanked(pattern(0) & pattern(1, 1), 0)
    assert "'M' matches all but 1 of the blank" in refusal(save(X=cell(*views), y=y, M=pattern(0)))


def test_a_wrong_mask_is_not_answered_with_its_opposite(save):
    path = save(X=cell(*blanked(pattern(0), 0)), y=y, M=~pattern(1), ind=pattern(0))
    assert ADVICE.findall(refusal(path, mask="M")) == [("mask", "'ind'")]


def test_a_sample_may_be_blank_in_every_view(save):
    present = pattern(0) & (np.arange(N) > 0)[:, None]
    (data,) = outcomes(save(X=cell(*blanked(present, 0)), y=y, ind=present))
    assert_array_equal(data.data, np.hstack(blanked(present, np.nan)))


def test_the_mask_of_a_set_is_noticed(save):
    path = save(X_train=cell(*blanked(pattern(0), 0)), y_train=y, mask_train=pattern(0))
    assert "mask='mask_train'" in refusal(path)


DOUBTS = {
    "labels and a loose vector": {"a": A, "b": B, "L": tags, "age": C[:, 0]},
    "two one-hot copies": {"a": A, "b": B, "S": np.eye(3)[y - 1], "T": np.eye(3)[y % 3], "y": y},
    "one-hot labels of any name": {"a": A, "b": B, "T": np.eye(3)[y - 1]},
    "two label vectors and a copy": {"a": A, "b": B, "T": np.eye(3)[y - 1], "y": y, "gt": y % 3},
    "numbered masks": {"X1": A, "X2": B} | {f"M{k}": np.ones((N, 2)) for k in range(3)},
    "sets with labels": {"I_tr": A, "T_tr": B, "L_tr": tags, "I_te": A, "T_te": B, "L_te": tags},
    "sets of many views": {"X10_tr": B, "X2_tr": A, "X10_te": B, "X2_te": A, "y_tr": y},
}


@pytest.mark.parametrize("layout", DOUBTS)
def test_advice_on_views_takes_in_nothing_else(save, layout):
    found = outcomes(save(**DOUBTS[layout]))
    assert found
    for data in found:
        assert_array_equal(data.data, np.hstack([A, B]))


def test_every_doubt_is_named_at_once(save):
    message = refusal(save(X1=A, X2=B, Y=tags, Z=C, gnd=y))
    assert all(name in message for name in ("'Y'", "'Z'", "views=['X1', 'X2']"))


def test_labels_in_the_cell_of_views_are_never_a_view(save):
    assert load_mat(save(D=cell(A, B, y)), views="D", target="D{3}").data.shape == (N, 9)


@pytest.mark.parametrize(
    "variables",
    [
        {"X": cell(C[:10], C[10:]), "y": y},
        {"X": cell(C[:10], C[10:]), "y": cell(y[:10], y[10:])},
        {"X": cell(A, B, -A, -B, shape=(2, 2)), "y": y},
        {"X": cell(A, B, -A, -B, shape=(2, 2)), "Z": cell(C, C), "y": y},
    ],
)
def test_nothing_is_advised_for_a_cell_that_is_not_one_set_of_views(save, variables):
    assert not outcomes(save(**variables))


def triplets(view):
    entries = sparse.coo_array(view)
    return np.column_stack([entries.row + 1, entries.col + 1, entries.data])


@pytest.mark.parametrize("labels", [{}, {"y": y}])
@pytest.mark.parametrize(
    "views",
    [
        {"X": cell(triplets(A), triplets(B))},
        {"X": cell(triplets(A).T, triplets(-A).T)},
        {"X": cell(triplets(A), B)},
        {"X1": triplets(A), "X2": triplets(B)},
        {"fea": triplets(A)},
    ],
)
def test_triplets_are_named(save, views, labels):
    path = save(**views, **labels)
    assert "triplets" in refusal(path)
    assert not outcomes(path)


def test_three_columns_of_counts_are_a_view(save):
    counts = triplets(A)[:N]
    assert_array_equal(load_mat(save(fea=counts, y=y)).data, counts)
    assert_array_equal(load_mat(save(fea=counts), samples="rows").data, counts)
    assert load_mat(save(X=cell(counts, B))).data.shape == (N, 7)


def test_a_symmetric_view_needs_no_orientation(save):
    kernel, centre = A @ A.T, np.eye(N, dtype="f4") - np.float32(1 / N)
    rounded = centre @ kernel.astype("f4") @ centre
    holed = kernel * np.outer(*[np.where(y == 1, np.nan, 1)] * 2)
    for view in (rounded, holed, kernel > 0, sparse.csc_array(kernel), sparse.csc_array((N, N))):
        assert load_mat(save(X=cell(view, B.T))).data.shape == (N, N + 4)
    for view in (np.triu(kernel), sparse.csc_array(np.tril(kernel))):
        assert "not symmetric" in refusal(save(X=cell(view, B)))


@pytest.mark.parametrize("labels", [y, y % 2, np.where(y == 1, np.nan, y)])
def test_labels_repeated_for_each_view(save, labels):
    columns = np.column_stack([labels] * 3)
    for stored in (columns, columns.T, sparse.csc_array(1.0 * columns)):
        for views in ({"X": cell(*VIEWS)}, {"a": A, "b": B, "c": C}):
            data = load_mat(save(**views, Y=stored))
            assert_array_equal(data.target, labels)
            assert_array_equal(data.data, np.hstack(VIEWS))


def test_a_graph_beside_the_features_is_not_taken_for_a_view(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 4))
    savemat(tmp_path / "a.mat", {"fea": X, "W": X @ X.T, "gnd": np.arange(30) % 3})
    with pytest.raises(ValueError, match=r"\['W'\] may be.*views=\['fea'\]"):
        load_mat(tmp_path / "a.mat")
