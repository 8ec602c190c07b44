import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import euclidean_distances, linear_kernel, rbf_kernel, sigmoid_kernel

from bench.reference.lwdr import view_slices
from viewfold import LWDR

from .problems import TIGHT, assert_close, make_views


def test_rbf_is_the_linear_model_on_kernel_features():
    X, y, widths = make_views()
    new = X[:7] + 0.4
    train, test = [], []
    for view in view_slices(widths):
        width = euclidean_distances(X[:, view], squared=True).mean()
        features = KernelPCA(kernel="rbf", gamma=1 / width).fit(X[:, view])
        size = np.sqrt((features.transform(X[:, view]) ** 2).sum(axis=1).mean())
        train.append(features.transform(X[:, view]) / size)
        test.append(features.transform(new[:, view]) / size)
    explicit = LWDR([part.shape[1] for part in train], scaling=None, **TIGHT).fit(
        np.hstack(train), y
    )
    model = LWDR(widths, kernel="rbf", scaling=None, **TIGHT).fit(X, y)
    assert_close(model.transform(new), explicit.transform(np.hstack(test)))
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"kernel": linear_kernel}, {}),
        ({"kernel": {"view1": linear_kernel}}, {}),
        ({"kernel": rbf_kernel, "kernel_params": {"gamma": 0.5}}, {"kernel": "rbf"}),
        (
            {
                "kernel": [rbf_kernel, "linear", "linear"],
                "kernel_params": [{"gamma": 2}, None, None],
            },
            {"kernel": {"view0": "rbf"}, "kernel_params": {"view0": {"gamma": 2}}},
        ),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_callables_match_the_built_in_kernels(own, built_in, container):
    X, y, widths = make_views()
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    found = LWDR(widths, scaling="standard", **own, **TIGHT).fit(container(X), y, weights)
    wanted = LWDR(widths, scaling="standard", **built_in, **TIGHT).fit(X, y, weights)
    assert_close(found.transform(X + 0.2), wanted.transform(X + 0.2))


@pytest.mark.parametrize("scaling", ["standard", "cosine"])
def test_sparse_rbf_is_dense_rbf(scaling):
    X, y, widths = make_views((20, 20), (60, 40))
    X *= np.random.default_rng(0).random(X.shape) < 0.08
    model = LWDR(widths, kernel="rbf", scaling=scaling, **TIGHT)
    wanted = model.fit(X[:30], y[:30]).transform(sparse.csr_array(X))
    assert_close(model.fit(sparse.csr_array(X[:30]), y[:30]).transform(X), wanted)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_roots_are_taken_of_wide_views_without_negative_values(container):
    X, y, widths = make_views((20, 20), (12, 12, 3))
    X[:, :12], X[:, 24:] = X[:, :12].clip(min=1) - 1, np.abs(X[:, 24:])
    rooted = np.hstack([np.sqrt(X[:, :12]), X[:, 12:]])
    common = {"views": widths, "kernel": "rbf", "scaling": "pareto"} | TIGHT

    def features(table, **params):
        return LWDR(**common, kernel_params=params).fit(table[:30], y[:30]).transform(table)

    assert_close(features(container(X)), features(rooted, roots=False))
    assert_close(features(container(X), gamma=1, roots=True), features(rooted, gamma=1))


@pytest.mark.parametrize("gamma", [1e-5, 0.5, 300])
def test_single_precision_costs_no_accuracy_at_any_width(gamma):
    X, y = make_circles(400, noise=0.2, factor=0.5, random_state=0)
    X += 1e6
    model = LWDR(kernel="rbf", kernel_params={"gamma": gamma})
    found = model.fit(X, y).transform(X + 0.01)
    assert_close(found, model.set_params(tol=1e-8).fit(X, y).transform(X + 0.01), 0.01)
    assert np.isfinite(model.set_params(tol=1e-4).fit(X, y).predict_proba(X[:3] * 1e60)).all()


def test_rbf_separates_circles_under_defaults():
    X, y = make_circles(400, noise=0.08, factor=0.5, random_state=0)
    assert LWDR(kernel="rbf").fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.98


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda A, B: A @ B.T[:, :2], "returned shape"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
        (lambda A, B: np.triu(A @ B.T), "not symmetric"),
        (euclidean_distances, "positive semi-definite"),
        (lambda A, B: np.cos(99 * A @ B.T) + np.eye(len(A), len(B)), "positive semi-definite"),
    ],
)
def test_a_bad_callable_is_named(kernel, message):
    X, y, widths = make_views()
    with pytest.raises(ValueError, match=f"'view1'.*{message}"):
        LWDR(widths, kernel={"view1": kernel}).fit(X, y)


def test_a_ridge_makes_up_for_a_slightly_indefinite_kernel():
    X, y = load_breast_cancer(return_X_y=True)
    model = LWDR(kernel=sigmoid_kernel, beta=10).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.85


def test_sparse_rows_are_made_dense_a_few_at_a_time():
    X, y, _ = make_views((10, 10), (4000,))
    model, new = LWDR(kernel="rbf").fit(X, y), sparse.eye_array(10_000, 4000, format="csr")
    tracemalloc.start()
    model.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 4000 * 8 / 4
