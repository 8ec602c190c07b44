"""Kernels on many rows, against explicit Nyström features and against exact fits."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification, make_moons
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, rbf_kernel

from viewfold import LWDR
from viewfold._classify import routes

from .problems import TIGHT, assert_close, make_views


def folded(n, seed=0):
    """Three classes of three clusters, which no linear model tells apart."""
    options = {"n_informative": 6, "n_classes": 3, "n_clusters_per_class": 3, "class_sep": 1.5}
    return make_classification(n, 12, random_state=seed, **options)


def landmarks_of(model):
    return [len(view.mixtures.T) for view in model._model_.full.kernel_views]


def test_the_fit_is_the_linear_one_on_the_nystroem_features_of_its_landmarks():
    X, y = folded(250)
    kernel = {"kernel": rbf_kernel, "kernel_params": {"gamma": 0.03}, "n_landmarks": 30}
    model = LWDR(scaling=None, **kernel, **TIGHT).fit(X, y)
    basis, whole = model._model_.full.kernel_views[0].basis, rbf_kernel(X, gamma=0.03)
    values, vectors = np.linalg.eigh(rbf_kernel(basis, gamma=0.03))

    def features(rows):
        return rbf_kernel(rows, basis, 0.03) @ vectors / np.sqrt(values * (1 - whole.mean()))

    explicit = LWDR(scaling=None, **TIGHT).fit(features(X), y)
    assert len(basis) == 30
    assert_close(model.transform(X + 0.2), explicit.transform(features(X + 0.2)))
    assert_close(model.objective_history_[-1], explicit.objective_history_[-1])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kernel", [linear_kernel, {"view1": linear_kernel}], ids=["all", "one"])
def test_landmarks_that_span_the_kernel_give_the_exact_fit(kernel, fit_intercept):
    X, y, widths = make_views((90, 80, 70))
    X, common = X + 50, {"scaling": "standard", "fit_intercept": fit_intercept} | TIGHT
    model = LWDR(widths, kernel=kernel, n_landmarks=20, **common).fit(X, y)
    exact = LWDR(widths, **common).fit(X, y)
    assert max(landmarks_of(model)) == 6
    assert_close(model.transform(X), exact.transform(X), 1e-5)
    assert_close(*(each.view_contributions(X, centred=True) for each in (model, exact)), 1e-5)
    X[::2, 4:10] = np.nan
    assert_close(model.transform(X), exact.transform(X), 1e-3)


@pytest.mark.heavy
@pytest.mark.parametrize("kernel", ["rbf", laplacian_kernel])
def test_defaults_are_about_as_good_as_the_exact_fit(kernel):
    X, y = folded(7000)
    low, exact = (
        LWDR([6, 6], kernel=kernel, n_landmarks=n).fit(X[:3000], y[:3000]) for n in ("auto", 3000)
    )
    assert sum(landmarks_of(low)) < 1400
    assert landmarks_of(exact) == [3000, 3000]
    X, y = X[3000:], y[3000:]
    gappy = np.where(np.arange(12) < 6, X, np.nan)
    for rows in (X, gappy):
        assert low.score(rows, y) > exact.score(rows, y) - 0.015
        assert log_loss(y, low.predict_proba(rows)) < log_loss(y, exact.predict_proba(rows)) + 0.03


def test_training_rows_may_lack_views():
    X, y = folded(3000)
    gappy = X[:2000].copy()
    gappy[::3, :6] = gappy[1::3, 6:] = np.nan
    model = LWDR([6, 6], kernel="rbf", n_landmarks=150)
    whole = model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert model.fit(gappy, y[:2000]).score(X[2000:], y[2000:]) > whole - 0.03


def test_order_batches_threads_and_storage_change_nothing():
    X, y = folded(1200)
    model, order = LWDR([6, 6], kernel="rbf", n_landmarks=60), np.argsort(y)
    wanted = model.fit(X, y).decision_function(X)
    assert_array_equal(model.set_params(n_threads=1).fit(X, y).decision_function(X), wanted)
    assert_close(model.fit(X[order], y[order]).decision_function(X), wanted)
    assert_close(model.fit(sparse.csr_array(X), y).decision_function(X), wanted, 1e-3)
    stream = LWDR(**model.get_params())
    for rows in np.array_split(order, 4):
        stream.partial_fit(X[rows], y[rows])
    assert_close(stream.decision_function(X), wanted)


def test_a_table_that_is_reduced_in_blocks_gives_the_same_fit(monkeypatch):
    X, y = folded(4000)
    model = LWDR([6, 6], kernel="rbf", n_landmarks=20, tol=1e-9)
    wanted = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(routes, "_TABLE_ENTRIES", 20_000)
    assert_close(model.fit(X, y).predict_proba(X), wanted, 1e-4)


@pytest.mark.parametrize("n_noisy", [0, 5])
def test_repeated_values_of_a_view_do_not_use_up_its_landmarks(n_noisy):
    rng = np.random.default_rng(0)
    kinds = rng.integers(150, size=5000)
    X = np.hstack([np.eye(150)[kinds], rng.normal(size=(5000, n_noisy))])
    y, widths = rng.integers(3, size=150)[kinds], [150, n_noisy][: 1 + bool(n_noisy)]
    assert LWDR(widths, kernel="rbf").fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) == 1


@pytest.mark.parametrize("n", [400, 1500])
@pytest.mark.parametrize(("unit", "weight"), [(1e20, 1), (1e-25, 1), (1, 1e6)])
def test_extreme_units_and_one_huge_weight_leave_it_ahead_of_the_linear_model(n, unit, weight):
    (X, y), model = folded(n + 1000), LWDR(kernel="rbf", scaling=None)
    weights = np.r_[weight, np.ones(n - 1)]
    linear = LWDR().fit(X[:n], y[:n], weights).score(X[n:], y[n:])
    assert model.fit(unit * X[:n], y[:n], weights).score(unit * X[n:], y[n:]) > linear + 0.05


def test_a_rare_class_gets_landmarks():
    rng = np.random.default_rng(0)
    y = np.r_[np.zeros(30_000, int), np.ones(30, int)]
    X = rng.normal(size=(len(y), 8)) * np.where(y, 0.15, 1)[:, None] + 1.5 * y[:, None]
    model = LWDR(kernel="rbf").fit(X[::2], y[::2])
    assert model.score(X[-29::2], y[-29::2]) > 0.8
    assert model.score(X[1:-30:2], y[1:-30:2]) > 0.999


def test_memory_and_pickles_do_not_hold_every_pair_or_every_row():
    X, y = make_moons(60_000, noise=0.2, random_state=0)
    tracemalloc.start()
    model = LWDR(kernel="rbf").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * len(y)
    assert model.score(X, y) > 0.96
    saved = pickle.dumps(model)
    assert len(saved) < X.nbytes / 10
    assert_array_equal(pickle.loads(saved).predict_proba(X[:99]), model.predict_proba(X[:99]))


def test_a_constant_view_and_one_that_no_row_has_add_nothing():
    X, y = folded(1000)
    padded = np.hstack([X, np.ones((1000, 2)), np.full((1000, 3), np.nan)])
    alone = LWDR(kernel="rbf", kernel_params={"gamma": 0.5}, scaling="standard", n_landmarks=50)
    model = LWDR(**alone.fit(X, y).get_params() | {"views": [12, 2, 3]}).fit(padded, y)
    assert model.view_weights_[0] == pytest.approx(1)
    assert np.mean(model.predict(padded) == alone.predict(X)) > 0.9
