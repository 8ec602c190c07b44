"""What the defaults find, on shapes and on the public sets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_circles, make_moons

from bench.common.data import CLUSTERING, load_clustering
from bench.concepts import quality, suite
from bench.concepts.protocol import few_labels
from tests.concepts.problems import blobs, documents, fit
from viewfold import LRCCF, LRCF
from viewfold.metrics import clustering_accuracy

SHAPES = {
    "moons": lambda n, seed: make_moons(n, noise=0.06, random_state=seed),
    "circles": lambda n, seed: make_circles(n, noise=0.05, factor=0.5, random_state=seed),
    "blobs": lambda n, seed: make_blobs(
        n, centers=[(0, 0), (7, 0), (0, 7), (7, 7)], random_state=seed
    ),
}


def accuracy(X, y, **params):
    return clustering_accuracy(y, fit(LRCF, X, y, **params).labels_)


@pytest.mark.parametrize(("n", "seed"), [(400, 0), (400, 1), (1500, 2), (6000, 3)])
@pytest.mark.parametrize("shape", SHAPES)
def test_defaults_separate_shapes(shape, n, seed):
    X, y = SHAPES[shape](n, seed)
    assert accuracy(X, y) > 0.99
    assert accuracy(X, y, tol=0, max_iter=20) > 0.97


@pytest.mark.parametrize("distance", [5, 1000])
def test_an_outlier_does_not_take_a_cluster(distance):
    X, y = SHAPES["moons"](400, 0)
    X[0] = distance
    assert accuracy(X, y) > 0.99


def test_a_curve_in_many_columns_is_left_intact():
    X, y = SHAPES["circles"](400, 0)
    assert accuracy(X @ np.linalg.qr(np.random.default_rng(0).normal(size=(80, 2)))[0].T, y) > 0.99


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_repeated_rows_do_not_take_a_cluster(noise):
    X, y = make_blobs(400, centers=[(0, 0), (5, 0)], random_state=0)
    picks = np.r_[np.arange(400), np.arange(4).repeat(8)]
    jitter = noise * np.random.default_rng(0).normal(size=(len(picks), 2))
    assert accuracy(X[picks] + jitter, y[picks]) > 0.97


def test_a_graph_in_many_pieces_is_clustered_by_the_fit():
    X, y = blobs(60)
    jitter = 1e-4 * np.random.default_rng(0).normal(size=(480, 12))
    assert accuracy(X.repeat(8, axis=0) + jitter, y.repeat(8)) == 1


def test_a_small_remote_cluster_is_found():
    assert accuracy(*make_blobs([900, 12], centers=[(0, 0), (15, 0)], random_state=0)) == 1


def test_spare_components_join_their_nearest():
    X, y = make_blobs(400, centers=[(0, 0), (12, 0), (100, 0), (112, 0)], random_state=0)
    assert accuracy(X, y // 2) == 1


@pytest.mark.parametrize("solver", ["coordinate", "multiplicative"])
@pytest.mark.parametrize("regularizer", ["local", "laplacian", None])
def test_every_model_finds_topics(regularizer, solver):
    assert accuracy(*documents(), regularizer=regularizer, solver=solver) > 0.95


def test_random_start_is_read_by_kmeans():
    X, y = documents()
    model = fit(LRCF, X, y, init="random", regularizer=None)
    assert clustering_accuracy(y, model.start_labels_) < 0.6
    assert clustering_accuracy(y, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)


def test_given_starts_keep_their_numbering():
    X, y = blobs()
    for init in (2 - y, np.eye(3)[2 - y] + 0.1):
        model = fit(LRCF, X, y, init=init)
        assert_array_equal(model.start_labels_, 2 - y)
        assert_array_equal(model.labels_, 2 - y)


def test_public_sets(data_dir):
    """One seed of bench.concepts.quality, against published figures and scikit-learn's."""
    floors = {"COIL20": 0.753, "PIE27": 0.754, "TDT2": 0.886, "NGs": 0.93, "WebKB": 0.93}
    alone, labelled = {}, {}
    for name in (*CLUSTERING, "NGs", "WebKB"):
        data = load_clustering(data_dir, name)
        alone[name] = accuracy(data.data, data.target, views=data.views)
        y, partial = few_labels(data, 0)
        inferred = LRCCF(views=data.views, random_state=0).fit(data.data, partial).transduction_
        labelled[name] = (inferred == y)[partial < 0].mean()
        assert alone[name] > floors.get(name, 0), name
    assert np.mean([alone[name] for name in CLUSTERING]) >= 0.87
    assert np.mean([labelled[name] for name in CLUSTERING]) >= 0.875


def test_the_suite(data_dir):
    """One seed of bench.concepts.suite, against its stored k-means."""
    paths = sorted((data_dir / "suite").glob("*.mat"))
    found = pd.Series({path.stem: suite.measure(path, "clusters", 1)["LRCF"] for path in paths})
    gains = found - pd.read_csv(data_dir / "suite" / "peers.csv", index_col="set").KMeans_prepared
    assert found.mean() >= 67
    assert gains.groupby(lambda name: name.split("-")[0]).mean().min() > -1


def test_held_out_digits_are_predicted_as_well_as_training_rows():
    scores = quality.held_out(load_clustering("", "digits"), 0)
    assert scores["Held-out rows"] > scores["Training rows"] - 0.03


def test_clustering_accuracy():
    assert clustering_accuracy(["a", "a", "b", "b", "c"], [9, 9, 4, 4, 0]) == 1
    assert clustering_accuracy([0, 0, 0, 0], [0, 0, 1, 2]) == 0.5
    # Taking the largest cell first would give 3/7.
    assert clustering_accuracy([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0]) == 4 / 7
    for classes, clusters in [
        ([], []),
        ([0, np.nan], [0, 1]),
        (["a", None], [0, 1]),
        (["a", -1], [0, 1]),
        ([0], [0, 1]),
    ]:
        with pytest.raises(ValueError, match="sample"):
            clustering_accuracy(classes, clusters)
