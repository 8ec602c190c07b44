"""Training rows that lack views."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from bench.reference.lwdr import view_slices
from viewfold import LWDR, view_importance
from viewfold._classify import plan, problem

from .problems import TIGHT, assert_close, cvxpy_objective, make_views
from .test_missing_views import with_gaps


def completed(X, widths, n_classes, centred):
    """The manual's table: each view with its guesses, then a column for each row that lacks it."""
    has = ~np.isnan(X[:, [view.start for view in view_slices(widths)]]).T
    blocks = np.hsplit(X - centred * np.nanmean(X, axis=0), np.cumsum(widths)[:-1])
    sizes = [np.nanmean(np.square(block).sum(axis=1)) for block in blocks]
    scaled = [np.nan_to_num(block) / size**0.5 for block, size in zip(blocks, sizes, strict=True)]
    views = []
    for k, block in enumerate(blocks):
        others = np.hstack([*scaled[:k], *scaled[k + 1 :], np.ones((len(X), 1))])
        ridge = Ridge(1, fit_intercept=False).fit(others[has[k]], block[has[k]])
        block[~has[k]] = guesses = ridge.predict(others[~has[k]])
        rest = (1 - n_classes / has[k].sum()) * (sizes[k] - np.square(guesses).sum(axis=1).mean())
        views.append(np.hstack([block, rest**0.5 * np.eye(len(X))[:, ~has[k]]]))
    return views


@pytest.fixture
def with_credit(monkeypatch):
    monkeypatch.setattr(plan, "is_clearly_better", lambda *_: False)


@pytest.mark.parametrize("sizes", [(7, 6, 8), (120, 90, 5)])
@pytest.mark.parametrize("space", ["sample", "feature"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.usefixtures("with_credit")
def test_the_fit_is_that_of_the_completed_table(sizes, space, intercept, container, monkeypatch):
    X, y, widths = make_views(sizes)
    gappy = with_gaps(X + 0.5, widths)
    views, params = completed(gappy, widths, 3, intercept), TIGHT | {"fit_intercept": intercept}
    wanted = LWDR([view.shape[1] for view in views], scaling=None, **params).fit(
        np.hstack(views), y
    )
    monkeypatch.setattr(problem, "routes", lambda *_: {space: 0})
    model = LWDR(widths, scaling=None, **params).fit(container(gappy), y)
    real = np.concatenate([np.arange(v.shape[1]) < w for v, w in zip(views, widths, strict=True)])
    assert_close(model.coef_, wanted.coef_[:, real], 1e-4)
    assert_close(model.view_weights_, wanted.view_weights_, 1e-4)
    centred = X - intercept * np.nanmean(gappy, axis=0)
    assert_close(model.transform(X), centred @ wanted.coef_[:, real].T + wanted.intercept_, 1e-4)


@pytest.mark.parametrize("sizes", [(4, 5, 4), (30, 25)])
@pytest.mark.usefixtures("with_credit")
def test_the_gap_bounds_the_distance_from_the_optimum(sizes):
    X, y, widths = make_views(sizes)
    gappy = with_gaps(X, widths)
    model, views = (
        LWDR(widths, scaling=None, tol=1e-3).fit(gappy, y),
        completed(gappy, widths, len(sizes), True),
    )
    optimum = cvxpy_objective(np.hstack(views), y, LWDR([view.shape[1] for view in views]))
    reached = model.objective_history_[-1]
    assert -1e-5 <= (reached - optimum) / reached <= model.dual_gap_ + 1e-5 <= 1e-3 + 1e-5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_both_spaces_take_the_same_steps(seed, dtype, monkeypatch):
    X, y, widths = make_views((15,) * (2 + 6 * seed), (20, 3, 9), seed)
    X, fits = with_gaps(X, widths, seed).astype(dtype), []
    for space in ("sample", "feature"):
        monkeypatch.setattr(problem, "routes", lambda *_, space=space: {space: 0})
        fits.append(LWDR(widths, class_weight={0: 3}).fit(X, y))
    assert_close(fits[0].objective_history_, fits[1].objective_history_, 1e-4)
    assert_close(fits[0].predict_proba(X), fits[1].predict_proba(X), 2e-3)


@pytest.mark.parametrize("share", [0.3, 0.7])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n", "widths"), [(300, (50, 1000)), (600, (20, 300)), (5000, (8, 30))])
@pytest.mark.heavy
def test_a_telling_view_keeps_its_place_beside_noise(n, widths, n_classes, share):
    rng = np.random.default_rng(n)
    y = np.arange(n + 1500) % n_classes
    X = rng.normal(size=(len(y), sum(widths)))
    X[:, :8] += 1.6 * np.tile(np.eye(4), 2)[y]
    gappy, lacking = X[:n].copy(), int(share * n)
    gappy[:lacking, : widths[0]] = np.nan
    model, whole, alone = (
        LWDR(widths).fit(rows, y[n - len(rows) : n]) for rows in (gappy, X[:n], X[lacking:n])
    )
    assert model.score(X[n:], y[n:]) > alone.score(X[n:], y[n:]) - 0.025
    kept, wanted = (
        view_importance(m, X[n:], y[n:], n_repeats=1).importances_mean[0] for m in (model, whole)
    )
    assert kept > 0.8 * wanted


@pytest.mark.parametrize("n", [400, 20_000])
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.heavy
def test_a_view_that_cancels_the_noise_of_another_is_learned_from_few_rows(n, by_class):
    """With the view at its mean, the other one would get the slope that suits it alone."""
    rng = np.random.default_rng(0)
    y, shared = np.arange(n + 4000) % 3, 2 * rng.normal(size=(n + 4000, 4))
    X = np.tile(shared, 2) + 0.6 * rng.normal(size=(len(y), 8)) + 2 * np.eye(8)[y]
    lacks = rng.random(n) < (np.array([0.9, 0.7, 0.5])[y[:n]] if by_class else 0.7)
    gappy = np.where(lacks[:, None] & (np.arange(8) >= 4), np.nan, X[:n])
    wanted = LogisticRegression(class_weight="balanced").fit(X[:n][~lacks], y[:n][~lacks])
    assert LWDR([4, 4]).fit(gappy, y[:n]).score(X[n:], y[n:]) > wanted.score(X[n:], y[n:]) - 0.03


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_no_row_needs_to_be_complete(kernel):
    X, y, widths = make_views((300,) * 3, (6, 6, 6), signal=1.5)
    gappy = np.where(np.arange(18) // 6 == np.arange(300)[:, None] % 3, np.nan, X[:300])
    model, whole = (LWDR(widths, kernel=kernel).fit(rows, y[:300]) for rows in (gappy, X[:300]))
    assert model.score(X[300:], y[300:]) > whole.score(X[300:], y[300:]) - 0.03


@pytest.mark.parametrize("having", [10, 30, 100])
@pytest.mark.heavy
def test_a_view_that_few_rows_have_does_not_take_over(having):
    leads = []
    for seed in range(6):
        X, y, widths = make_views((900,) * 3, (20, 5), seed, signal=0.3)
        X[having:600, 20:] = np.nan
        without = LWDR().fit(X[:600, :20], y[:600]).score(X[600:, :20], y[600:])
        leads.append(LWDR(widths).fit(X[:600], y[:600]).score(X[600:], y[600:]) - without)
    assert np.mean(leads) > -0.01


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.heavy
def test_a_rare_view_that_tells_the_classes_earns_its_credit(seed):
    y, X = np.arange(1400) % 2, np.random.default_rng(seed).normal(size=(1400, 520))
    X[:, :10] += y[:, None]
    X[60:400, :20] = np.nan
    assert LWDR([20, 500]).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85


def test_a_view_that_only_overfits_gets_no_credit(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(2200) % 10
    X = np.hstack([rng.normal(size=(2200, 100)), 2.2 * np.eye(10)[y] + rng.normal(size=(2200, 10))])
    gappy = np.where((np.arange(200) < 120)[:, None] & (np.arange(110) < 100), np.nan, X[:200])
    chosen = LWDR([100, 10]).fit(gappy, y[:200]).score(X[200:], y[200:])
    monkeypatch.setattr(plan, "is_clearly_better", lambda *_: False)
    assert chosen > LWDR([100, 10]).fit(gappy, y[:200]).score(X[200:], y[200:]) + 0.02
