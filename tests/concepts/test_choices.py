"""What the defaults choose from the data, on fresh inputs that each need another choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.decomposition import NMF
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from tests.concepts.problems import blobs, dense_affinity, measured_cut
from viewfold import LRCF
from viewfold._cluster.affinity import Weighting
from viewfold._runtime.native import core

SEEDS = pytest.mark.parametrize("seed", range(3))
Y = np.arange(450) % 3


def fitted(X, y=Y):
    model = LRCF(len(set(y)), random_state=0).fit(X)
    return adjusted_rand_score(y, model.labels_), model.scaling_["view0"]


@SEEDS
@pytest.mark.parametrize("width", [4, 12, 150])
def test_columns_in_mixed_units(width, seed):
    """The column with the largest numbers is noise."""
    rng = np.random.default_rng(seed)
    X = 12 / np.sqrt(width) * np.eye(3)[Y][:, np.arange(width) % 3] + rng.normal(size=(450, width))
    X[:, -1] = 1e4 * rng.normal(size=450)
    score, name = fitted(X * 10 ** rng.uniform(-1, 1, width))
    assert score > 0.9
    assert name.endswith("range")


@SEEDS
def test_quiet_columns_are_not_scaled_up(seed):
    rng = np.random.default_rng(seed)
    assert (
        fitted(
            np.c_[6 * np.eye(3)[Y], np.zeros((450, 60))]
            + rng.normal(size=(450, 63)) * np.r_[1, 1, 1, [0.2] * 60]
        )[0]
        > 0.97
    )


@SEEDS
@pytest.mark.parametrize("width", [8, 40, 300])
def test_groups_that_differ_only_in_level(width, seed):
    X = np.random.default_rng(seed).poisson(np.array([4, 15, 40])[Y, None], (450, width))
    assert fitted(X)[0] > 0.97


@SEEDS
@pytest.mark.parametrize("width", [20, 60, 300])
def test_counts_at_any_exposure(width, seed):
    rng = np.random.default_rng(seed)
    profiles = rng.gamma(2, 200 / width, (3, width))
    score, name = fitted(rng.poisson(profiles[Y] * rng.lognormal(0, 1, (450, 1))))
    assert score > 0.95
    assert name.endswith(("cosine", "hellinger"))


@SEEDS
def test_a_few_strong_directions_that_hide_the_clusters(seed):
    rng = np.random.default_rng(seed)
    lighting = rng.normal(size=(450, 2)) @ rng.normal(0, 2.5, size=(2, 200))
    score, name = fitted(
        lighting + 0.8 * rng.normal(size=(3, 200))[Y] + 0.1 * rng.normal(size=(450, 200))
    )
    assert score > 0.97
    assert name.startswith("whitened")


@SEEDS
@pytest.mark.parametrize("width", [10, 200, 2500])
def test_a_shape_among_many_noisy_columns(width, seed):
    rng, (X, y) = np.random.default_rng(seed), make_moons(500, noise=0.05, random_state=seed)
    X = X @ np.linalg.qr(rng.normal(size=(width, 2)))[0].T
    assert fitted(X + rng.normal(0, 0.15 / np.sqrt(width), X.shape), y)[0] > 0.97


@SEEDS
def test_features_decide_where_the_neighbours_are_noise(seed):
    X, y = make_blobs(800, centers=2.5 * np.eye(2, 150), random_state=seed)
    peer = adjusted_rand_score(y, KMeans(2, n_init=5, random_state=0).fit_predict(X))
    assert fitted(X, y)[0] > peer - 0.1


@SEEDS
def test_one_shared_word_among_rare_ones(seed):
    rng, y = np.random.default_rng(seed), np.arange(1200) % 6
    words = sparse.random_array((1200, 900), density=0.004, random_state=rng) > 0
    assert fitted(normalize(sparse.hstack([0.5 * np.eye(6)[y], words], format="csr")), y)[0] > 0.9


@pytest.mark.parametrize("views", [None, [30, 120]])
def test_the_reported_choice_gives_the_same_fit_whatever_the_seed(views):
    X, _ = blobs(400, 150, spread=3, signed=False)
    model = LRCF(3, views=views, random_state=0).fit(X)
    pinned = LRCF(3, views=views, scaling=model.scaling_, random_state=0).fit(X)
    assert_array_equal(pinned.embedding_, model.embedding_)
    assert LRCF(3, views=views, random_state=1).fit(X).scaling_ == model.scaling_


@pytest.mark.parametrize("ridge", [0, 0.01])
def test_a_trial_measures_what_it_says(ridge):
    X, y = blobs(200, 30, spread=2.5)
    found = core.try_metrics([(X @ X.T, ridge)], 3, Weighting(10, 1, 1), 1)
    X = X - X.mean(axis=0)
    if ridge:
        values, axes = np.linalg.eigh(X.T @ X)
        X = normalize(X @ axes / np.sqrt(values + ridge * values.sum()))
    variances = np.linalg.eigvalsh(np.cov(X.T))
    assert_allclose(found.directions, variances.sum() ** 2 / np.square(variances).sum(), rtol=1e-4)
    expected = measured_cut(dense_affinity(X, 10, 1, 1), y)
    assert_allclose([*found.leak, *found.modularity], expected, atol=0.02)


def test_features_serve_a_classifier_as_well_as_nmfs():
    X, y = load_digits(return_X_y=True)
    scores = []
    for model in (LRCF(10, random_state=0), NMF(10, tol=1e-2, random_state=0)):
        voter = KNeighborsClassifier().fit(model.fit(X[::2]).transform(X[::2]), y[::2])
        scores.append(voter.score(model.transform(X[1::2]), y[1::2]))
    assert scores[0] >= scores[1]


@pytest.mark.parametrize("seed", range(3))
def test_a_few_abundant_genes_do_not_hide_the_others(seed):
    rng, y = np.random.default_rng(seed), np.arange(90) % 3
    logs = rng.normal(4, 2.5, 300) + 0.3 * rng.normal(size=(3, 300))[y]
    counts = rng.poisson(np.exp(logs + 0.5 * rng.normal(size=(90, 300))))
    assert adjusted_rand_score(y, LRCF(3, random_state=0).fit_predict(counts)) > 0.9
