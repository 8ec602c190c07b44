"""Neighbours, local predictors, and a user's own graph."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from bench.reference import concepts as reference
from tests.concepts.problems import BOTH, blobs, documents, fit
from viewfold import LRCF
from viewfold._cluster.graph import read_graph
from viewfold._runtime.native import core
from viewfold.metrics import clustering_accuracy

RNG = np.random.default_rng(0)
PLAIN = RNG.normal(size=(450, 40))
HARD_SAMPLES = {
    "plain": PLAIN,
    "one column": RNG.normal(size=(700, 1)),
    "plane": RNG.normal(size=(1500, 2)),
    "grid": RNG.integers(0, 12, (1500, 2)).astype(float),
    "ties": RNG.integers(0, 2, (450, 20)).astype(float),
    "deep": RNG.normal(size=(200, 700)),
    "offset": PLAIN + 1e6,
    "far groups": PLAIN + 1e5 * (np.arange(450) % 2)[:, None],
    "outlier": PLAIN * np.where(np.arange(450) == 1, 1e25, 1)[:, None],
    "tiny": PLAIN * 1e-12,
    "words": documents(450)[0],
    "rare words": sparse.random_array((450, 900), density=0.004, random_state=0).tocsr(),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", HARD_SAMPLES)
def test_neighbours_are_exact(name, dtype):
    X = HARD_SAMPLES[name].astype(dtype)
    dense = (X.toarray() if sparse.issparse(X) else X).astype(np.float64)
    distances = cdist(dense, dense, "sqeuclidean")
    for count in (3, 300):
        found = core.nearest_neighbours(X[:count], X, False, 7, 0)
        assert_allclose(found.distances, np.sort(distances[:count])[:, :7], rtol=1e-6)
        listed = np.take_along_axis(distances[:count], found.indices, 1)
        assert_allclose(found.distances, listed, rtol=1e-6)
    np.fill_diagonal(distances, np.inf)
    found = core.nearest_neighbours(None, X, False, 5, 0).indices
    assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :5], rtol=1e-6)
    if name in ("grid", "ties", "words"):
        assert_array_equal(found, distances.argsort(kind="stable")[:, :5])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize("form", ["dense", "sparse", "kernel"])
def test_local_predictors_match_numpy(form, dtype, tolerance):
    X = documents()[0].toarray() if form == "sparse" else blobs(width=20)[0]
    expected = reference.local_predictors(X, X, reference.nearest_neighbours(X, 6))
    expected.sort_indices()
    values = {"dense": X, "sparse": sparse.csr_array(X), "kernel": X @ X.T}[form].astype(dtype)
    found = core.local_predictors(None, values, form == "kernel", expected, 0.1, 6, 0)
    assert_allclose(found, expected.data, atol=tolerance)
    rows, columns = expected.nonzero()
    lengths = core.link_lengths(values, form == "kernel", expected, 0)
    assert_allclose(lengths, np.square(X[rows] - X[columns]).sum(axis=1), rtol=10 * tolerance)


@pytest.mark.parametrize("kind", BOTH)
def test_each_form_of_the_exact_graph_gives_the_searched_fit(kind):
    X, y = blobs(spread=1.5)
    lists = reference.nearest_neighbours(X, 14)
    graphs = [
        lists,
        np.c_[np.arange(90), lists, np.full(90, -1), lists[:, 0]].astype(np.int32),
        kneighbors_graph(X, 14, mode="distance"),
        kneighbors_graph(X, 15, include_self=True).tocsc(),
        kneighbors_graph(X, 14).toarray().astype(int),
    ]
    params = {"n_neighbors": 14, "scaling": None}
    for graph in graphs:
        assert_allclose(
            fit(kind, X, y, graph, **params).embedding_,
            fit(kind, X, y, **params).embedding_,
            atol=1e-8,
        )


def test_the_graph_decides_where_features_do_not():
    y = np.arange(80) % 2
    X = np.random.default_rng(0).uniform(size=(80, 3))
    assert (
        clustering_accuracy(y, LRCF(2, random_state=0).fit_predict(X, graph=y[:, None] == y)) == 1
    )


def test_samples_without_links_are_clustered_by_their_features():
    X, y = blobs()
    lists = reference.nearest_neighbours(X, 5)
    lists[:6] = lists[lists < 6] = -1
    assert clustering_accuracy(y, fit(LRCF, X, y, lists).labels_) == 1


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.zeros((89, 5), int), r"shape \(89, 5\)"),
        (np.ones((90, 5)), "integer array"),
        (np.full((90, 5), 90), "row numbers below 90"),
        (np.full((90, 90), np.nan), "NaN"),
        (sparse.eye_array(90), "no link"),
    ],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(ValueError, match=message):
        fit(LRCF, *blobs(), graph)


def test_the_padding_of_a_block_sparse_graph_is_no_link():
    links = sparse.random_array((40, 40), density=0.1, format="csr", random_state=0)
    assert (read_graph(links.tobsr((4, 4)), 40) != read_graph(links, 40)).nnz == 0
