import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from viewfold import LWDR, LWDRCV

from .problems import TIGHT, assert_close, make_views

BOTH = pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
SIZES = pytest.mark.parametrize("sizes", [(4, 4, 4), (20, 20), (300, 150)])


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def unsorted_with_duplicates(X):
    rows, columns = np.nonzero(X[:, ::-1])
    columns = X.shape[1] - 1 - columns
    starts = 2 * np.searchsorted(rows, np.arange(len(X) + 1))
    return sparse.csr_matrix((X[rows, columns].repeat(2) / 2, columns.repeat(2), starts), X.shape)


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


CONTAINERS = {
    "uint8": lambda X: X.astype(np.uint8),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "mixed frame": lambda X: pd.DataFrame(X).astype({0: int, 1: np.float32}),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "unsorted": unsorted_with_duplicates,
    "64-bit": wide_indices,
    "sparse integers": lambda X: sparse.csr_matrix(X.astype(np.int16)),
} | {name: getattr(sparse, f"{name}_array") for name in ("csc", "coo", "lil", "dok", "bsr")}


def counts(sizes, widths=(4, 6, 3)):
    X, y, widths = make_views(sizes, widths)
    return np.maximum(np.round(2 * X), 0), y, widths


@SIZES
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_model(sizes, container):
    X, y, widths = counts(sizes)
    given = CONTAINERS[container](X)
    model = LWDR(widths, **TIGHT).fit(given, y)
    assert_close(
        model.decision_function(given), LWDR(widths, **TIGHT).fit(X, y).decision_function(X)
    )
    assert_array_equal(given.toarray() if sparse.issparse(given) else np.asarray(given, float), X)


def test_unsorted_sparse_input_is_left_as_it_is():
    X, y, widths = counts((5, 5))
    given = unsorted_with_duplicates(X)
    LWDR(widths).fit(given, y).predict(given)
    assert_array_equal(given.indices, unsorted_with_duplicates(X).indices)


def test_booleans_are_zeros_and_ones():
    X, y, widths = counts((9, 9))
    assert_array_equal(LWDR(widths).fit(X > 0, y).coef_, LWDR(widths).fit((X > 0) * 1.0, y).coef_)


@pytest.mark.parametrize("n_rows", [30, 200, 3000])
@pytest.mark.parametrize("scaling", ["standard", "pareto", None])
@pytest.mark.parametrize("intercept", [True, False])
def test_thin_and_filled_sparse_columns_give_the_dense_result(n_rows, scaling, intercept):
    X, y, widths = make_views((n_rows // 2,) * 2, (30, 25, 5))
    rng = np.random.default_rng(0)
    X[:, :50] *= rng.random((n_rows, 50)) < 0.08
    X[:, 57] += 1e6 if scaling == "standard" else 3
    weights = rng.uniform(0.5, 2, n_rows)
    model = LWDR(widths, scaling=scaling, fit_intercept=intercept, **TIGHT)
    wanted = model.fit(X, y, weights).transform(X)
    assert_close(model.fit(sparse.csr_array(X), y, weights).transform(sparse.csr_array(X)), wanted)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@BOTH
def test_sparse_input_is_never_made_dense(estimator):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(
        (np.ones(6000), (np.arange(6000) % 200, rng.integers(0, 100_000, 6000))), (200, 100_000)
    )
    peak = peak_bytes(lambda: estimator([60_000, 40_000]).fit(X, np.arange(200) % 2).predict(X))
    assert peak < 8 * 200 * 100_000 / 4


def test_very_wide_data_needs_no_square_matrix():
    rng = np.random.default_rng(0)
    X, y = rng.random((270, 115_000), np.float32), np.arange(270) % 3
    X[:, :3000] += 0.5 * (np.arange(3000) % 3 == y[:, None])
    assert LWDR([15_000, 100_000]).fit(X[:240], y[:240]).score(X[240:], y[240:]) == 1


@BOTH
@SIZES
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_float32_stays_float32(estimator, sizes, container):
    X, y, widths = make_views(sizes)
    single = container(X.astype(np.float32))
    params = {"kernels": ["linear"]} if estimator is LWDRCV else {}
    model, double = (
        estimator(widths, **params).fit(single, y),
        estimator(widths, **params).fit(X, y),
    )
    outputs = (
        model.transform(single),
        model.decision_function(single),
        model.coef_,
        model.intercept_,
    )
    assert {output.dtype.name for output in outputs} == {"float32"}
    assert_close(outputs[0], double.transform(X), 1e-3)


@SIZES
def test_the_model_does_not_share_the_users_memory(sizes):
    X, y, widths = make_views(sizes)
    new = X.copy()
    new[:, :4] = np.nan
    wanted = LWDR(widths).fit(X.copy(), y).transform(new)
    model = LWDR(widths).fit(X, y)
    X[:] = 0
    assert_array_equal(model.transform(new), wanted)


def test_the_first_level_of_the_columns_names_views():
    X, y, _ = make_views()
    frame = pd.concat({"a": pd.DataFrame(X[:, :4]), "ab": pd.DataFrame(X[:, 4:])}, axis=1)
    assert_array_equal(
        LWDR({"x": "a", "y": "ab"}).fit(frame, y).coef_, LWDR([4, 9]).fit(X, y).coef_
    )


def test_views_may_be_interleaved():
    X, y, widths = make_views()
    order = np.random.default_rng(0).permutation(13)
    places = np.split(order.argsort(), [4, 10])
    model = LWDR(dict(zip("abc", places, strict=True))).fit(X[:, order], y)
    wanted = LWDR(widths).fit(X, y)
    assert_array_equal(model.coef_, wanted.coef_[:, order])
    assert_array_equal(model.transform(X[:, order]), wanted.transform(X))


@BOTH
@pytest.mark.parametrize("columns", [list("abcdefghijklm"), list(range(13))])
def test_columns_are_aligned_by_name_at_prediction(estimator, columns):
    X, y, widths = make_views()
    frame = pd.DataFrame(X, columns=columns)
    model = estimator(widths).fit(frame, y)
    assert_array_equal(model.transform(frame[columns[::-1]]), model.transform(frame))
    with pytest.raises(ValueError, match=rf"1 absent \[{columns[2]!r}\], 1 unseen \['new'\]"):
        model.predict(frame.rename(columns={columns[2]: "new"}))
