"""Missing views and blank cells."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from viewfold import LRCCF, LRCF
from viewfold._cluster.donors import Donors, Gapped
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.view_metric import RECIPES
from viewfold.model_selection import hide_labels

WIDTHS = [30, 20, 12]


def cohort(n=240, seed=0, signal=0.8):
    """Complete rows, the same with about half of them lacking views, and the groups."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    X = np.exp(0.3 * (rng.normal(size=(n, 62)) + signal * rng.normal(size=(3, 62))[y]))
    present = rng.random((n, 3)) < 0.7
    present[np.arange(n), rng.integers(3, size=n)] = True
    return X, np.where(present.repeat(WIDTHS, axis=1), X, np.nan), y


def fit(X, k=3, **parameters):
    return LRCF(k, views=WIDTHS, random_state=0, **parameters).fit(X)


def test_a_guess_is_the_mean_of_the_nearest_donors():
    rng, present = np.random.default_rng(0), np.ones((50, 2), bool)
    present[:10, 1] = False
    values = rng.normal(size=(50, 5)) * present.repeat([3, 2], axis=1)
    donors = Donors(np.arange(50), 1.0 - present, 4)
    found = donors.complete(
        Gapped(values, np.array([0, 3, 5]), 1.0 - present, [False] * 2), values, 1
    )
    nearest = values[10:, 3:][cdist(values[:10, :3], values[10:, :3]).argsort()[:, :4]]
    assert_allclose(found.values[:10, 3:], nearest.mean(axis=1))
    assert_allclose(found.unknown[:10, 0], nearest.var(axis=1).sum(axis=1))
    assert_array_equal(found.values[10:], values[10:])
    assert not found.unknown[10:].any()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(3000, 2), (300, 20)], ids=["narrow", "wide"])
def test_unknown_length_adds_to_every_distance(shape, store):
    rng = np.random.default_rng(0)
    values, unknown = rng.normal(size=shape), rng.exponential(size=(shape[0], 1)) ** 3
    index = NeighbourIndex.of(store(values), False, False, 2, unknown)
    expected = cdist(values, values, "sqeuclidean") + unknown + unknown.T
    assert_array_equal(index.nearest(index.samples, 5, 2).indices, expected.argsort()[:, :5])
    np.fill_diagonal(expected, np.inf)
    found = index.nearest(None, 5, 2)
    assert_array_equal(found.indices, expected.argsort()[:, :5])
    assert_allclose(found.distances, np.sort(expected)[:, :5], rtol=1e-8)


@pytest.mark.parametrize("scaling", ["auto", *RECIPES])
def test_incomplete_rows_find_their_clusters(scaling):
    X, gappy, y = cohort(signal=1.2)
    model = fit(gappy, scaling=scaling)
    assert adjusted_rand_score(y, model.labels_) > 0.9
    assert (model.predict(gappy) == model.labels_).mean() > 0.97
    assert adjusted_rand_score(y, fit(X, scaling=scaling).predict(gappy)) > 0.9
    assert np.isfinite(model.inverse_transform(model.transform(gappy))).all()


@pytest.mark.parametrize("k", [2, 4, 6])
@pytest.mark.parametrize("blank", [slice(30, 50), slice(0, 15)], ids=["a view", "half a view"])
def test_lacking_something_is_no_cluster_even_where_there_are_none(blank, k):
    rng, lacks = np.random.default_rng(0), np.arange(300) < 100
    X = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 62)) + rng.normal(size=(300, 62))
    X[lacks, blank] = np.nan
    assert adjusted_rand_score(lacks, fit(X, k).labels_) < 0.05


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("zeros", [0, 0.9])
def test_storage_batches_threads_and_saving_change_nothing(zeros, dtype):
    _, X, _ = cohort()
    X = np.where(np.random.default_rng(1).random(X.shape) < zeros, 0 * X, X).astype(dtype)
    X[np.isfinite(X[:, 0]).argmax(), :2] = 1, np.nan
    before, model = X.copy(), fit(X, n_threads=1)
    features = model.transform(X)
    assert features.dtype == dtype
    assert_array_equal(X, before)
    assert_array_equal(fit(X, n_threads=2).embedding_, model.embedding_)
    assert_allclose(fit(sparse.csr_array(X)).embedding_, model.embedding_, atol=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), features)
    assert_allclose(
        np.vstack([model.transform(row[None]) for row in X[:9]]), features[:9], atol=1e-5
    )


def test_a_blank_cell_gets_its_columns_mean_in_the_training_rows():
    X, gappy, _ = cohort()
    model, new = fit(gappy, scaling="range"), X[:5].copy()
    filled, new[:, 40] = new.copy(), np.nan
    filled[:, 40] = np.nanmean(gappy[:, 40])
    measure = lambda rows: model._predictor_.space.measure(rows, model._views_, 1)[0]  # noqa: E731
    assert_allclose(measure(new).values, measure(filled).values, atol=1e-12)


@pytest.mark.parametrize("n_having", [0, 1, 3])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_view_that_hardly_any_sample_has_is_left_out(n_having, store):
    X, _, y = cohort()
    lacking = X.copy()
    lacking[n_having:, 50:] = np.nan
    model = fit(store(lacking))
    assert model.view_weights_[2] == 0
    assert adjusted_rand_score(y, model.predict(store(X))) > 0.9


def test_a_row_without_a_view_is_refused_and_one_with_only_unused_views_is_named():
    X, _, _ = cohort()
    X[7, :50] = np.nan
    with pytest.warns(UserWarning, match=r"1 rows of X, such as row 7.*'view2'"):
        fit(X, view_weights=[1, 1, 0])
    X[7] = np.nan
    with pytest.raises(ValueError, match="Row 7 of X is NaN in every view"):
        fit(X)


def test_cohorts_with_no_view_in_common_are_refused():
    X, _, _ = cohort()
    X[:120, :30] = X[120:, 30:] = np.nan
    with pytest.raises(ValueError, match=r"No sample has views of both .'view0'. and .'view1', "):
        fit(X, view_weights=[1, 1, 1])


@pytest.mark.parametrize("scaling", ["auto", "cosine", "range"])
def test_rows_that_are_mostly_blank_are_no_cluster(scaling):
    X, lacks = np.random.default_rng(0).normal(size=(300, 30)), np.arange(300) < 150
    X[lacks, 4:] = np.nan
    found = LRCF(2, scaling=scaling, random_state=0).fit_predict(X)
    assert adjusted_rand_score(lacks, found) < 0.1


def test_a_precomputed_kernel_may_have_no_blank():
    K = np.eye(9)
    K[1, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 1"):
        LRCF(2, kernel="precomputed").fit(K)


@pytest.mark.parametrize("n_labels", [1, 2, 10])
def test_labels_work_with_gaps_in_any_rows(n_labels):
    _, gappy, y = cohort(signal=1.2)
    partial = hide_labels(y, n_labels, random_state=0)
    gappy[(partial >= 0) & np.isfinite(gappy[:, 0]), 50:] = np.nan
    model = LRCCF(views=WIDTHS, random_state=0).fit(gappy, partial)
    assert (model.transduction_ == y).mean() > 0.9
    assert pickle.loads(pickle.dumps(model)).score(gappy, y) > 0.9
