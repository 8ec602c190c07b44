"""transform, predict and inverse_transform, and the kernels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, nnls
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

from bench.reference import concepts as reference
from tests.concepts.problems import BOTH, blobs, documents, fit
from viewfold import LRCCF, LRCF
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.view_metric import RECIPES
from viewfold._runtime.native import core
from viewfold.metrics import clustering_accuracy


@pytest.mark.parametrize("alpha", [0.001, 10])
def test_transform_minimises_the_objective_of_one_more_row(alpha):
    X, y = blobs(100, spread=2)
    X, new = X[:90], X[90:]
    model = fit(LRCF, X, y[:90], alpha=alpha, scaling=None, n_neighbors=5)
    variance = core.leading_variance(
        InnerProducts(X, False, 1.0), normalize(np.eye(3)[model.start_labels_], axis=0), 1
    )
    v, strength = model.embedding_, min(model.regularization_, 0.5 * variance / 3)
    predicted = reference.local_predictors(new, X, cdist(new, X).argsort()[:, :5]) @ v

    def objective(row, x, guess):
        overlap = row @ np.triu(v.T @ v, 1) @ row
        bracket = np.square(row - guess).sum() + 2 * model.orthogonality * overlap
        return np.square(x - row @ model.components_).sum() / strength + bracket

    for row, *args in zip(model.transform(new), new, predicted, strict=True):
        best = minimize(objective, np.full(3, 0.1), tuple(args), bounds=[(0, None)] * 3, tol=1e-14)
        assert_allclose(row, best.x, atol=1e-5)


def test_without_a_regularizer_transform_is_non_negative_least_squares():
    X, y = blobs(signed=False)
    model = fit(LRCF, X, y, regularizer=None, scaling=None)
    assert_allclose(model.transform(X), [nnls(model.components_.T, x)[0] for x in X], atol=1e-5)


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["plane", "wide", "words"])
def test_a_row_does_not_depend_on_its_batch(name, kernel, kind):
    X, y = documents() if name == "words" else blobs(1100, 2) if name == "plane" else blobs(90, 50)
    model = fit(kind, X, y, kernel=kernel)
    batch = model.transform(X)
    assert_allclose(np.vstack([model.transform(X[[i]]) for i in range(9)]), batch[:9], atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), batch)


def test_fit_transform_is_fit_and_then_transform():
    X, _ = blobs()
    model = LRCF(3, random_state=0)
    assert_array_equal(model.fit_transform(X), model.transform(X))
    assert_array_equal(model.transform(X).argmax(axis=1), model.labels_)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("scaling", ["auto", *RECIPES])
@pytest.mark.parametrize("views", [None, {"b": slice(10, 50), "a": slice(0, 10)}])
def test_inverse_transform_is_in_the_units_of_x(views, scaling):
    X, y = blobs(width=50, spread=0.05)
    X = 100 * X + 300
    model = fit(LRCF, X, y, views=views, scaling=scaling)
    rebuilt = model.inverse_transform(model.transform(X))
    assert np.linalg.norm(rebuilt - X) < 0.15 * np.linalg.norm(X)
    if scaling is None:
        assert_allclose(model.components_, model.concept_weights_.T @ X)
    with pytest.raises(ValueError, match="3 columns"):
        model.inverse_transform(X)


@pytest.mark.parametrize("kind", BOTH)
def test_precomputed_linear_kernel_gives_the_linear_fit(kind):
    """With labels, the two have different guides, so their classes must leave no doubt."""
    X, y = blobs(spread=1.5 if kind is LRCF else 0.5)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    linear, stored = (
        fit(kind, X[:70], y[:70], scaling=None),
        fit(kind, X[:70] @ X[:70].T, y[:70], kernel="precomputed"),
    )
    assert_allclose(stored.embedding_, linear.embedding_, atol=1e-7)
    assert_allclose(stored.transform(X[70:] @ X[:70].T), linear.transform(X[70:]), atol=1e-7)
    assert not hasattr(stored, "components_")
    assert not hasattr(stored, "inverse_transform")


def test_rbf_equals_scikit_learns_as_a_callable_or_precomputed():
    X, y = blobs()
    params = {"kernel_params": {"gamma": 0.02}, "regularizer": None, "init": y, "scaling": None}
    ours, theirs = (
        fit(LRCF, X, y, kernel="rbf", **params),
        fit(LRCF, X, y, kernel=rbf_kernel, **params),
    )
    K = rbf_kernel(X, gamma=0.02)
    stored = fit(LRCF, K, y, kernel="precomputed", regularizer=None, init=y)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-7)
    assert_allclose(ours.transform(X), stored.transform(K), atol=1e-7)
    assert clustering_accuracy(y, fit(LRCF, X + 1e6, y, kernel="rbf").labels_) == 1


def test_precomputed_kernels_are_split_both_ways_in_cross_validation():
    X, y = blobs()
    assert cross_val_score(LRCCF(kernel="precomputed"), X @ X.T, y).min() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda K: K[:, :50], "square"),
        (lambda K: K.max() - K, "not distances"),
        (np.triu, "not symmetric"),
    ],
)
def test_matrices_that_are_not_kernels_are_refused(change, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        fit(LRCF, change(rbf_kernel(X)), y, kernel="precomputed")
