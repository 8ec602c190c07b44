"""Probabilities: the manual's formulas, and calibration on data whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

from bench.lwdr.cohorts import calibration_error
from viewfold import LWDR, LWDRCV

from .problems import RIDGE, assert_close, make_views
from .test_missing_views import with_gaps


def manuals_probabilities(X, y, new, anchored):
    """The default rule on a ridge regression, with each row really left out."""
    c, sizes, everyone = y.max() + 1, np.bincount(y), np.ones(len(y), bool)
    Y, shares = np.eye(c)[y], sizes / len(y)
    ridge = Ridge(0.4).fit(X, Y)
    seen = ridge.predict(X)
    within = sum(np.cov(seen[y == j].T, ddof=0) * shares[j] for j in range(c))
    metric = np.linalg.cholesky(np.linalg.inv(within + 0.03 * np.diag(seen.var(axis=0))))
    stored = seen @ metric

    def costs(features, others):
        point, found = features @ metric, []
        for j in range(c):
            own = stored[others & (y == j)]
            cosines = np.sort(normalize(own) @ point / np.linalg.norm(point))
            r = 1 - cosines[-int(sizes[j] ** 0.5) :].mean()
            near = 6 * np.square(stored).sum(axis=1).mean() * r
            found.append(np.square(point - own.mean(axis=0)).sum() / 2 + anchored * near)
        return found

    left_out = []
    for i, others in enumerate(~np.eye(len(y), dtype=bool)):
        features = Ridge(0.4).fit(X[others], Y[others]).predict(X[[i]])[0]
        left_out.append(costs(features - Y[others].mean(axis=0) + shares, others))
    left_out, reach = np.array(left_out), 1 if anchored else 100
    typical = np.expm1(np.log1p(left_out[Y > 0]).mean()) + 0.1
    along = np.log(sizes) - np.log(sizes).mean()
    precision = np.linalg.inv(np.eye(c) / 3 + 10 * np.outer(along, along))
    targets = (len(y) * Y + shares) / (len(y) + 1)

    def logs(x, costs):
        evidence = -(1 + reach) / 2 * np.log1p(costs / (reach * typical))
        return log_softmax(np.exp(x[c]) * evidence + x[:c] + np.log(shares), axis=1)

    def loss(x):
        prior = x[:c] @ precision @ x[:c] / 2 - x[c] + np.exp(x[c]) / 30
        return prior - (targets * logs(x, left_out)).sum()

    best = minimize(loss, np.zeros(c + 1), tol=1e-9)
    return np.exp(
        logs(best.x, np.array([costs(f, everyone) for f in ridge.predict(new)]))
    ), best.fun


def test_probabilities_follow_the_manual():
    rules = set()
    for seed, (sizes, width) in enumerate([((12, 9, 20), 60), ((30, 8), 9), ((60, 70, 50), 6)] * 2):
        X, y, _ = make_views(sizes, (width,), seed, signal=0.7)
        found = LWDR(scaling=None, **RIDGE).fit(X, y).predict_proba(X + 0.3)
        anchored, normal = (manuals_probabilities(X, y, X + 0.3, flag) for flag in (True, False))
        rules.add(is_normal := normal[1] < anchored[1] - 3)
        assert_close(found, (normal if is_normal else anchored)[0], 1e-4)
    assert len(rules) == 2


@pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
@pytest.mark.parametrize("params", [{}, {"n_neighbors": 1}, {"class_weight": {0: 9}}], ids=str)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("sizes", [(20, 9), (1, 12, 5, 8)])
def test_all_answers_agree(estimator, params, dtype, sizes):
    X, y, widths = make_views(sizes)
    model, new = estimator(widths, **params).fit(X.astype(dtype), y), with_gaps(X, widths)
    new = np.vstack([new, 1e4 * X]).astype(dtype)
    probabilities, logs = model.predict_proba(new), model.predict_log_proba(new)
    assert probabilities.dtype == logs.dtype == dtype
    assert np.isfinite(logs).all()
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    assert_allclose(np.exp(logs), probabilities)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(new))
    if "n_neighbors" not in params:
        scores = model.decision_function(new)
        scores = scores if len(sizes) > 2 else np.column_stack([0 * scores, scores])
        assert_allclose(softmax(scores, axis=1), probabilities, atol=1e-4)


def normal_classes(seed, n, width, n_classes, distance=2.5):
    """Training rows, and 3,000 new ones, from classes of unequal sizes."""
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n + 3000, p=rng.dirichlet(np.full(n_classes, 8)))
    means = rng.normal(size=(n_classes, width)) * distance / (2 * width) ** 0.5
    X = means[y] * (1 + width / n) ** 0.25 + rng.normal(size=(len(y), width))
    return X[:n], y[:n], X[n:], y[n:]


def overconfidence(model, X, y):
    probabilities = model.predict_proba(X)
    return probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(axis=1) == y)


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(("n", "width"), [(100, 9), (100, 600), (300, 150), (5000, 30)])
@pytest.mark.parametrize("params", [{}, {"n_neighbors": 5}, {"beta": 10}], ids=str)
@pytest.mark.heavy
def test_confidence_is_accuracy_for_whole_rows_and_for_those_that_lack_views(
    params, n, width, n_classes
):
    gaps, widths = [], [width // 3] * 3
    for seed in range(6):
        X, y, new, truth = normal_classes(seed, n, width, n_classes)
        model = LWDR(widths, **params).fit(X, y)
        gaps.append([overconfidence(model, rows, truth) for rows in (new, with_gaps(new, widths))])
    assert np.abs(np.mean(gaps, axis=0)).max() < (0.08 if width > n else 0.06)


@pytest.mark.parametrize("route", ["fit", "batches", "kernel", "incomplete"])
@pytest.mark.heavy
def test_probabilities_are_as_good_as_those_of_logistic_regression(route):
    X, y, new, truth = normal_classes(0, 1200, 12, 4)
    model = LWDR([6, 6], kernel="rbf", beta=1) if route == "kernel" else LWDR([6, 6])
    given = with_gaps(X, [6, 6]) if route == "incomplete" else X
    for rows in np.array_split(y.argsort(), 5 if route == "batches" else 1):
        (model.partial_fit if route == "batches" else model.fit)(given[rows], y[rows])
    probabilities, peer = model.predict_proba(new), LogisticRegression().fit(X, y)
    assert log_loss(truth, probabilities) < log_loss(truth, peer.predict_proba(new)) + 0.04
    assert calibration_error(probabilities, model.predict(new) == truth) < 0.04


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "width"), [(300, 2), (300, 50), (200, 800), (8000, 20)])
@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.6, 0.3, 0.1)], ids=str)
@pytest.mark.heavy
def test_views_that_say_nothing_give_the_class_shares(shares, n, width, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n + 1000, p=shares)
    X = rng.normal(size=(len(y), 5 + width))
    X[:, : len(shares)] += 3 * np.eye(len(shares))[y]
    model = LWDR([5, width]).fit(X[:n], y[:n])
    X[:, :5] = np.nan
    probabilities = model.predict_proba(X[n:])
    assert_allclose(probabilities.mean(axis=0), np.bincount(y[:n]) / n, atol=0.04)
    assert probabilities.std(axis=0).max() < 0.12


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("share", "width"), [(0.001, 4), (0.01, 20)])
@pytest.mark.heavy
def test_a_rare_class_is_predicted_as_often_as_it_occurs(share, width, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(120_000) < share).astype(int)
    X = rng.normal(size=(len(y), width)) + 3 * np.outer(y, np.eye(width)[0])
    model, new, truth = LWDR().fit(X[:60_000], y[:60_000]), X[60_000:], y[60_000:]
    best = 3 * new[:, 0] - 4.5 > np.log((1 - share) / share)
    assert (model.predict(new) != truth).sum() <= 1.15 * (best != truth).sum()
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(y[:60_000].mean(), rel=0.35)


@pytest.mark.parametrize(("n_classes", "width"), [(8, 12), (15, 40), (30, 25)])
@pytest.mark.heavy
def test_small_classes_among_large_ones_are_found(n_classes, width):
    leads, shares = [], 1 / np.arange(1, n_classes + 1) ** 1.5
    for seed in range(3):
        rng = np.random.default_rng(seed)
        y = rng.choice(n_classes, 9000, p=shares / shares.sum())
        X = 3 / width**0.5 * rng.normal(size=(n_classes, width))[y] + rng.normal(size=(9000, width))
        models = (
            model.fit(X[:4000], y[:4000]) for model in (LWDR(), LogisticRegression(max_iter=500))
        )
        leads.append([balanced_accuracy_score(y[4000:], m.predict(X[4000:])) for m in models])
    ours, theirs = np.mean(leads, axis=0)
    assert ours > theirs - 0.02


@pytest.mark.parametrize("weight", [0.2, 5])
def test_a_class_weight_multiplies_the_odds(weight):
    X, y, new, _ = normal_classes(0, 4000, 5, 2)
    plain, weighted = (
        LWDR(class_weight=w).fit(X, y).decision_function(new) for w in (None, {1: weight})
    )
    assert_allclose(np.quantile(weighted - plain, [0.1, 0.9]), np.log(weight), atol=0.2)


@pytest.mark.parametrize("scale", [1 / 300, 1, 500])
def test_the_size_of_the_weights_does_not_make_a_narrow_model_sure(scale):
    X, y, new, truth = normal_classes(0, 300, 6, 3)
    weights = scale * np.random.default_rng(0).uniform(0.5, 1.5, 300)
    assert abs(overconfidence(LWDR().fit(X, y, weights), new, truth)) < 0.06


def test_rows_that_repeat_get_their_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(8000, 1))
    y = X[:, 0] ^ (rng.random(8000) < 0.1)
    assert_allclose(LWDR().fit(X, y).predict_proba([[0], [1]])[:, 1], [0.1, 0.9], atol=0.02)


@pytest.mark.parametrize("n_neighbors", ["auto", 1])
def test_a_class_without_rows_has_no_probability(n_neighbors):
    X, y, widths = make_views()
    model = LWDR(widths, n_neighbors=n_neighbors).partial_fit(X, y, classes=[-1, 0, 1, 2])
    assert_array_equal(model.predict_proba(with_gaps(X, widths))[:, 0], 0)


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
@pytest.mark.heavy
def test_scorers_that_need_probabilities(scoring):
    X, y, widths = make_views((20, 20, 20), signal=2)
    model = LWDRCV(widths, kernels=["linear"], scoring=scoring)
    scores = cross_val_score(model, X, y, scoring=scoring, cv=2, error_score="raise")
    assert scores.min() > (0.95 if scoring == "roc_auc_ovr" else -0.3)
