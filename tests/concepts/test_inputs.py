"""Ordinary inputs that break other tools, for both estimators."""

import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from tests.concepts.problems import BOTH, blobs, documents, fit
from viewfold import LRCF, stack_views
from viewfold.metrics import clustering_accuracy

pytestmark = pytest.mark.parametrize("kind", BOTH)


def assert_finds(y, model, X):
    assert np.isfinite(model.objective_history_).all()
    assert np.isfinite(model.transform(X)).all()
    assert clustering_accuracy(y, model.labels_) > 0.97


def tables():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    return frame.iloc[:, :5], frame.iloc[:, 5:], y


def test_a_list_of_views_points_to_stack_views(kind):
    X, y = blobs()
    with pytest.raises(ValueError, match="stack_views"):
        fit(kind, [X, X], y)


def test_tables_and_columns_are_aligned(kind):
    rna, lipid, y = tables()
    X, views = stack_views({"rna": rna, "lipid": lipid[::-1]})
    model = fit(kind, X, y, views=views)
    assert model.view_names_ == ["rna", "lipid"]
    assert_array_equal(model.embedding_, fit(kind, np.c_[rna, lipid], y, views=[5, 7]).embedding_)
    assert_array_equal(model.transform(X.iloc[:, ::-1]), model.transform(X))
    with pytest.raises(ValueError, match="rna__a"):
        model.predict(X.iloc[:, 1:])


@pytest.mark.parametrize(("value", "word"), [(np.inf, "infinity"), ("x", "numeric")])
def test_a_bad_value_is_named(kind, value, word):
    rna, lipid, y = tables()
    X = pd.concat([rna, lipid], axis=1).astype({"g": object})
    X.loc[4, "g"] = value
    with pytest.raises(ValueError, match=f"{word}.*column 'g' of view 'view1'"):
        fit(kind, X, y, views=[5, 7])


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([5, 6], "adds up to 11"),
        ([45, 45], "transposed"),
        ({"a": slice(8), "b": slice(6, 12)}, "overlap"),
    ],
)
def test_views_that_do_not_fit_are_refused(kind, views, message):
    with pytest.raises(ValueError, match=message):
        fit(kind, *blobs(), views=views)


@pytest.mark.parametrize("scaling", ["auto", "standard", "cosine", None])
@pytest.mark.parametrize("width", [6, 40])
def test_constants_zero_rows_and_copies(kind, width, scaling):
    X, y = blobs(200, width, signed=False, spread=0.2)
    X[:, 0], X[-1], X[30:60] = 3, 0, X[:30]
    assert_finds(y, fit(kind, X, y, scaling=scaling), X)
    joined = np.c_[X, X, np.ones((200, 2))]
    model = fit(kind, joined, y, views=[width, width, 2], scaling=scaling)
    assert_finds(y, model, joined)
    if scaling in ("auto", "standard"):
        assert not model.components_[:, -2:].any()


def test_empty_documents_do_not_become_everyones_neighbour(kind):
    X, y = documents(150)
    model = fit(kind, sparse.vstack([X, sparse.csr_array((20, 400))]), np.r_[y, y[:20]])
    assert clustering_accuracy(y, model.labels_[:150]) > 0.97


@pytest.mark.parametrize("solver", ["coordinate", "multiplicative"])
def test_few_distinct_rows(kind, solver):
    y = np.arange(60) % 3
    assert_finds(y, fit(kind, np.eye(3)[y], y, solver=solver), np.eye(3))
    for X in (np.zeros((60, 40)), np.ones((60, 4))):
        # Labels tell identical rows apart.
        with (
            pytest.warns(ConvergenceWarning, match="too few distinct")
            if kind is LRCF
            else nullcontext()
        ):
            model = fit(kind, X, y, solver=solver)
        assert np.isfinite(model.embedding_).all()
        assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize("change", ["large", "offset", "wide", "one column"])
def test_no_view_is_swamped(kind, change):
    """Each view tells only half of what separates the four classes."""
    rng, y = np.random.default_rng(0), np.arange(200) % 4
    first = (y % 2)[:, None] + 0.1 * rng.normal(size=(200, 3000 if change == "wide" else 3))
    second = (y // 2)[:, None] + 0.1 * rng.normal(size=(200, 1 if change == "one column" else 3))
    X = np.c_[first * (1e9 if change == "large" else 1) + 1e6 * (change == "offset"), second]
    assert_finds(y, fit(kind, X, y, views=[first.shape[1], second.shape[1]]), X)


@pytest.mark.parametrize("width", [4, 60])
def test_one_view_far_from_the_origin(kind, width):
    X, y = blobs(width=width, spread=0.2)
    assert_finds(y, fit(kind, X + 1e6, y), X + 1e6)


def test_far_more_features_than_samples(kind):
    X, y = blobs(30, 115_000)
    assert_finds(y, fit(kind, X, y), X[:2])


def test_types_and_layouts_give_one_result(kind, tmp_path):
    X, y = blobs(width=40, signed=False)
    X = np.round(20 * X)
    expected = fit(kind, X, y)
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for same in (
        X.astype(np.uint8),
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
        mapped,
        X.tolist(),
    ):
        before = np.array(same)
        assert_array_equal(fit(kind, same, y).embedding_, expected.embedding_)
        assert_array_equal(expected.transform(same), expected.transform(X))
        assert_array_equal(same, before)
    assert_array_equal(fit(kind, X > 30, y).embedding_, fit(kind, 1.0 * (X > 30), y).embedding_)
    single = fit(kind, X.astype(np.float32), y)
    for name in ("embedding_", "concept_weights_", "components_"):
        assert getattr(single, name).dtype == np.float32
        assert_allclose(getattr(single, name), getattr(expected, name), atol=1e-3)


def test_the_model_keeps_its_own_copy(kind):
    X, y = blobs()
    model, new = fit(kind, X, y), X.copy()
    expected = model.transform(new)
    X[:] = model.embedding_[:] = model.components_[:] = 0
    assert_array_equal(model.transform(new), expected)


def test_sparse_formats_give_one_result(kind):
    X, y = documents()
    expected, before = fit(kind, X, y).embedding_, X.copy()
    flipped = X[:, ::-1]
    flipped.sort_indices()
    unsorted = sparse.csr_array(
        (flipped.data, 399 - flipped.indices.astype(np.int64), X.indptr), X.shape
    )
    formats = [X.asformat(name) for name in ("csc", "coo", "lil", "dok", "bsr")]
    for same in (*formats, sparse.csr_matrix(X), unsorted, X.astype(np.int32)):
        assert_array_equal(fit(kind, same, y).embedding_, expected)
    assert_array_equal(X.data, before.data)


@pytest.mark.parametrize("solver", ["coordinate", "multiplicative"])
def test_sparse_input_stays_sparse(kind, solver):
    X, y = documents(2000)
    X.resize(2000, 20_000)
    tracemalloc.start()
    fit(kind, X, y, views=[200, 19_800], solver=solver, tol=0, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 4


def test_more_clusters_or_neighbours_than_samples(kind):
    X, y = blobs(12, 3)
    with pytest.raises(ValueError, match=r"n_clusters=13.*n_samples=12"):
        kind(13).fit(X, y)
    assert_array_equal(
        fit(kind, X, y, n_neighbors=50).embedding_, fit(kind, X, y, n_neighbors=11).embedding_
    )
    assert sorted(LRCF(12).fit(X).start_labels_) == list(range(12))


@pytest.mark.parametrize(
    "params",
    [
        {"n_clusters": 0},
        {"regularizer": "lle"},
        {"n_neighbors": 2.5},
        {"alpha": -1},
        {"orthogonality": np.nan},
        {"scaling": "l2"},
        {"scaling": {"view0": "l2"}},
        {"scaling": {"other": None}},
        {"kernel": "poly"},
        {"kernel_params": {"gamma": 1}},
        {"init": "kmeans"},
        {"init": np.zeros(90)},
        {"init": -np.ones((90, 3))},
        {"solver": "mu"},
        {"tol": "low"},
        {"max_iter": 0},
        {"n_threads": 0},
    ],
)
def test_bad_parameters_are_named(kind, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        kind(3).set_params(**params).fit(*blobs())
