"""Fits that are large enough for the approximate search, against the exact search."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from bench.common.synthetic import images
from tests.concepts.problems import blobs
from viewfold import LRCCF, LRCF
from viewfold._cluster import index, inverted_file
from viewfold._cluster.inverted_file import FEWEST_ROWS
from viewfold.model_selection import choose_n_clusters, hide_labels

pytestmark = pytest.mark.heavy
N = FEWEST_ROWS + 1000


def words(n, k=4, width=3000):
    rng, y = np.random.default_rng(0), np.arange(n) % k
    own = rng.zipf(1.3, (n, 30)) % (width // k) + (y * (width // k))[:, None]
    columns = np.hstack([own, rng.integers(width, size=(n, 15))])
    rows = np.arange(n).repeat(columns.shape[1])
    return sparse.csr_array((np.ones(rows.size), (rows, columns.ravel())), (n, width)), y


def with_a_rare_cluster(n):
    X, y = blobs(n, 20, 3)
    X[::150], y[::150] = X[::150] / 4 + 6, 3
    return X, y


def with_gaps(n):
    X, y = blobs(n, 24, 4, spread=1.5)
    X[::5, :12] = X[1::7, 20] = np.nan
    return X, y


DATA = {
    "moons": (lambda n: make_moons(n, noise=0.06, random_state=0), None),
    "wide": (lambda n: images(n, 200, 6, np.random.default_rng(0)), None),
    "overlapping": (lambda n: blobs(n, 8, 5, spread=2), None),
    "rare": (with_a_rare_cluster, None),
    "words": (words, None),
    "gaps": (with_gaps, [12, 12]),
}


@pytest.mark.parametrize("name", DATA)
def test_clusters_are_as_good_as_with_exact_neighbours(name, monkeypatch):
    make, views = DATA[name]
    X, y = make(N + 500)
    model, scores = LRCF(len(set(y)), views=views, random_state=0), []
    for fewest in (FEWEST_ROWS, 2 * N):
        monkeypatch.setattr(index, "FEWEST_ROWS", fewest)
        model.fit(X[:N])
        assert (model._predictor_.space.index.cells is None) == (fewest > N)
        found = model.labels_, model.predict(X[N:])
        scores.append(list(map(adjusted_rand_score, (y[:N], y[N:]), found, strict=True)))
    assert min(scores[1]) > 0.5
    assert_allclose(*np.minimum(scores, scores[1]), atol=0.02)


@pytest.mark.parametrize("are_cells_many", [False, True])
def test_most_neighbours_are_the_true_ones_and_all_distances_are_exact(are_cells_many, monkeypatch):
    if are_cells_many:
        monkeypatch.setattr(inverted_file, "_MANY_CELLS", 50)
        monkeypatch.setattr(inverted_file, "_CELL_CENTRES", 3)
    X = images(N + 200, 150, 8, np.random.default_rng(0))[0]
    searched = index.NeighbourIndex.of(X[:N], False, False, 2).with_cells(2)
    queries = index.NeighbourIndex.of(X[N:], False, False, 2).samples
    found = searched.nearest(queries, 10, 2)
    true = NearestNeighbors(n_neighbors=10).fit(X[:N]).kneighbors(X[N:], return_distance=False)
    assert (found.indices[:, :, None] == true[:, None]).any(axis=2).mean() > 0.9
    assert_allclose(found.distances, np.square(X[found.indices] - X[N:, None]).sum(axis=2), 1e-4)


def test_attributes_are_in_the_order_of_the_rows_and_copies_share_a_cluster():
    X, y = blobs(N, 12, 4)
    X, y = np.vstack([X, X[:300]]), np.r_[y, y[:300]]
    model = LRCF(4, scaling=None, random_state=0).fit(X)
    for labels in (model.labels_, model.start_labels_, model.embedding_.argmax(axis=1)):
        assert adjusted_rand_score(y, labels) == 1
    assert_array_equal(model.embedding_[N:], model.embedding_[:300])
    assert_allclose(model.components_, model.concept_weights_.T @ X, atol=1e-8)


def test_labels_stay_with_their_rows():
    X, y = blobs(N + 500, 12, 4, spread=1)
    partial = hide_labels(y[:N], 5, random_state=0)
    model = LRCCF(random_state=0).fit(X[:N], partial)
    assert np.mean(model.transduction_ == y[:N]) > 0.99
    assert_array_equal(model.labels_[partial >= 0], partial[partial >= 0])
    assert model.score(X[N:], y[N:]) > 0.99


@pytest.mark.parametrize("name", ["wide", "words", "gaps"])
def test_threads_batches_and_saving_change_nothing(name):
    make, views = DATA[name]
    X, y = make(N + 100)
    one, two = (
        LRCF(len(set(y)), views=views, n_threads=threads, random_state=0).fit(X[:N])
        for threads in (1, 2)
    )
    assert_array_equal(one.embedding_, two.embedding_)
    features = two.transform(X[N:])
    assert_array_equal(pickle.loads(pickle.dumps(one)).transform(X[N:]), features)
    assert_allclose(two.transform(X[N : N + 1]), features[:1], atol=1e-9)


def test_a_graph_of_the_user_s_and_a_choice_of_counts():
    X, y = blobs(N, 6, 3)
    graph = NearestNeighbors(n_neighbors=10).fit(X).kneighbors(return_distance=False)
    model = LRCF(3, random_state=0).fit(X, graph=graph)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_array_equal(model.predict(X[:200]), model.labels_[:200])
    assert choose_n_clusters(LRCF(random_state=0), X, range(2, 6)).best_n_clusters == 3
