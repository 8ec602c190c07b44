"""choose_n_clusters."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from viewfold import LRCCF, LRCF
from viewfold._cluster.counts import _rand_index
from viewfold.model_selection import choose_n_clusters, hide_labels


def blobs(k, n=300, width=None):
    return make_blobs(n, centers=9 * np.eye(k, width or k), random_state=k)


def choose(X, counts=10, **parameters):
    return choose_n_clusters(LRCF(random_state=0, **parameters), X, counts)


@pytest.mark.parametrize(
    ("X", "count"),
    [
        (blobs(2)[0], 2),
        (blobs(5, width=40)[0], 5),
        (blobs(9)[0], 9),
        (make_moons(400, noise=0.05, random_state=0)[0], 2),
        (make_circles(400, noise=0.04, factor=0.5, random_state=0)[0], 2),
    ],
)
def test_separated_groups_are_counted_exactly(X, count):
    found = choose(X)
    assert (found.best_n_clusters, found.has_structure) == (count, True)
    assert found.n_clusters.tolist() == list(range(2, 11))
    assert found.stability[count - 2] > 0.95


@pytest.mark.heavy
def test_the_default_counts_reach_many_clusters():
    assert choose(blobs(37, 1100)[0], None).best_n_clusters == 37


NOISE = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "long": lambda rng, shape: rng.normal(size=shape) * 0.7 ** np.arange(shape[1]),
}


@pytest.mark.heavy
@pytest.mark.parametrize("width", [1, 2, 5, 20, 150])
@pytest.mark.parametrize("name", NOISE)
def test_noise_has_no_structure(name, width):
    assert not choose(NOISE[name](np.random.default_rng(width), (300, width))).has_structure


def test_a_handful_of_samples_can_have_structure():
    assert choose(blobs(3, 15, 30)[0], 4).has_structure


def test_gaps_in_noise_are_no_structure():
    X = np.random.default_rng(0).normal(size=(240, 60))
    X[:80, :20] = X[80:140, 40:] = np.nan
    assert not choose(X, views=[20, 20, 20]).has_structure


def test_any_input_gives_the_same_count():
    X, y = blobs(4, width=12)
    gappy, model = X.copy(), LRCCF(random_state=0)
    gappy[::3, 6:] = np.nan
    found = [
        choose(sparse.csr_array(X)),
        choose(X.astype(np.float32)),
        choose(np.repeat(X, 2, axis=0)),
        choose(gappy, views=[6, 6]),
        choose(X @ X.T, kernel="precomputed"),
        choose_n_clusters(model, X, 8, y=np.where(y < 3, hide_labels(y, 3, random_state=0), -1)),
    ]
    assert [(each.best_n_clusters, each.has_structure) for each in found] == [(4, True)] * 6
    assert found[-1].n_clusters[0] == 3
    assert not hasattr(model, "labels_")


def test_a_seed_fixes_the_curve_on_any_threads_and_a_bar_shows(capsys):
    X = np.random.default_rng(0).normal(size=(200, 5))
    one, two = choose(X, [5, 3, 3], n_threads=1), choose(X, (3, 5), n_threads=2, verbose=True)
    assert_array_equal(one.scores, two.scores)
    assert "100%" in capsys.readouterr().err


def test_the_rand_index_is_scikit_learns():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50))
    second[:25] = first[:25]
    assert _rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize(
    ("counts", "message"),
    [([], "empty"), ([1, 2], "at least 2"), (2.5, "integer"), ([2, 30], "distinct rows")],
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises(ValueError, match=message):
        choose(blobs(2, 30)[0], counts)


def test_another_estimator_is_refused():
    with pytest.raises(TypeError, match="LRCF or LRCCF"):
        choose_n_clusters(KMeans(), np.eye(9))
