"""What a fit chooses for the user: the scaling, the precision, and LWDRCV's candidate."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from viewfold import LWDR, LWDRCV
from viewfold._classify import search, trials
from viewfold._classify.problem import Problem

from .problems import TIGHT, assert_close, make_views


def scaled(X, scaling):
    """One wide view, by the manual's table."""
    rows = X if scaling == "standard" else normalize(X)
    rows = rows - rows.mean(axis=0)
    rows /= rows.std(axis=0) ** {"standard": 1, "pareto": 0.5, "cosine": 0}[scaling]
    return rows / np.sqrt((rows**2).sum(axis=1).mean())


def left_out_features(Z, y, ridge):
    """Each row's features, less the intercept, under a ridge regression on all the others."""
    Y, features = np.eye(y.max() + 1)[y], []
    for rest in ~np.eye(len(y), dtype=bool):
        A = Z - Z[rest].mean(axis=0)
        W = np.linalg.solve(A[rest].T @ A[rest] + ridge * np.eye(A.shape[1]), A[rest].T @ Y[rest])
        features.append(A[~rest][0] @ W)
    return np.array(features)


def left_out_hits(Z, y, ridge):
    """Whether the nearest of the other rows, by the cosine of the features, has the same class."""
    Y = np.eye(y.max() + 1)[y]
    fitted = Z @ np.linalg.solve(Z.T @ Z + ridge * np.eye(Z.shape[1]), Z.T @ Y) + Y.mean(axis=0)
    cosines = (left_out_features(Z, y, ridge) + Y.mean(axis=0)) @ normalize(fitted).T
    np.fill_diagonal(cosines, -np.inf)
    return 1.0 * (y[cosines.argmax(axis=1)] == y)


def left_out_margins(Z, y, ridge):
    Y, features = np.eye(y.max() + 1)[y], left_out_features(Z, y, ridge)
    squares = np.square(features).sum(axis=1)
    leads = (Y * features).sum(axis=1) - np.where(Y, -np.inf, features).max(axis=1)
    return leads / np.sqrt(squares + squares.mean())


def uneven_view(seed):
    """Columns and rows of unequal sizes, so that any scaling may be the best."""
    X, y, _ = make_views((8, 8, 8), (12,), seed, signal=0.6)
    rng = np.random.default_rng(seed)
    return X * rng.lognormal(0, 0.7, 12) * rng.lognormal(0, 0.3, (24, 1)), y


def test_auto_takes_the_scaling_with_the_best_left_out_margin(monkeypatch):
    monkeypatch.setattr(trials, "_SURE_LEAD", 1e9)  # so the likelihood overrules nothing
    chosen = set()
    for seed in range(60):
        X, y = uneven_view(seed)
        standard, pareto, cosine = (
            left_out_margins(scaled(X, name), y, ridge=1).mean()
            for name in ("standard", "pareto", "cosine")
        )
        wanted = "standard" if standard > pareto else "cosine" if cosine > pareto else "pareto"
        assert LWDR().fit(X, y).scaling_ == wanted
        chosen.add(wanted)
    assert len(chosen) == 3


def test_rounding_does_not_choose_between_scalings_that_are_the_same():
    # All rows have one length, and all columns one variance.
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile([[1.0], [-1.0]], (15, 12)), axis=0)
    y = (X[:, :3].sum(axis=1) > 0).astype(int)
    assert len({LWDR().fit(X * unit, y).scaling_ for unit in rng.uniform(1, 9, 30)}) == 1


def first_rows_tried(model, X, y):
    """The labels of the first problem that a fit sets up."""

    def stop(_, summary, *others):
        raise InterruptedError(summary.rows.labels)

    with mock.patch.object(Problem, "__init__", stop), pytest.raises(InterruptedError) as caught:
        model.fit(X, y)
    return caught.value.args[0]


@pytest.mark.parametrize(
    ("estimator", "sizes", "wanted"),
    [
        (LWDR, (200, 190, 10), (200, 190, 10)),
        (LWDR, (200, 191, 10), (123, 123, 10)),
        (LWDR, (3000,) * 4, (64,) * 4),
        (LWDRCV, (1500, 490, 10), (1500, 490, 10)),
        (LWDRCV, (1500, 1400, 10), (995, 995, 10)),
    ],
)
def test_choices_are_made_on_as_many_rows_as_the_manual_says(estimator, sizes, wanted):
    X, y, _ = make_views(sizes, (12 if estimator is LWDR else 9,))  # LWDRCV then has no trial first
    labels = first_rows_tried(estimator(), X, y)
    assert tuple(np.unique(labels, return_counts=True)[1]) == wanted


def test_a_trial_of_many_small_classes_keeps_enough_rows_of_each_to_leave_one_out():
    rng = np.random.default_rng(0)
    y = np.arange(260).repeat(4)
    X = rng.normal(size=(260, 12))[y] + 0.1 * rng.normal(size=(len(y), 12))
    X[:, 0] = 1e3 * rng.normal(size=len(y))  # which would decide the length of every row
    assert LWDR(tol=0.1).fit(X, y).scaling_ == "standard"
    assert len(first_rows_tried(LWDR(), X, y)) == 256


def test_a_narrow_view_keeps_its_lengths_for_rows_that_have_no_other_under_cosine():
    rng = np.random.default_rng(0)
    y = np.arange(1800) % 3
    # The faint columns are noise, which only "cosine" leaves faint.
    pixels = np.hstack([rng.normal(np.eye(3)[y], 0.1), rng.normal(0, 0.02, (1800, 150))])
    body = [170, 70] * (1 + 0.2 * y[:, None]) * rng.normal(1, 0.13, (1800, 2))
    X = np.hstack([pixels * rng.lognormal(0, 2, (1800, 1)), body])
    model = LWDR([153, 2]).fit(X[:1500], y[:1500])
    assert model.scaling_ == {"view0": "cosine", "view1": "standard"}
    X[:, :153] = np.nan
    assert model.score(X[1500:], y[1500:]) > 0.6  # the direction of `body` alone gives a third


@pytest.mark.parametrize("unit", 10.0 ** np.r_[-30, -24:-17, -8, 14, 17:21, 30], ids="{:g}".format)
@pytest.mark.parametrize("columns", [slice(4, 10), slice(1)], ids=["a view", "one column"])
def test_float32_rows_are_reduced_in_any_units(columns, unit):
    # The squares of the smallest of these vanish in float32, and sums of the largest overflow.
    X, y, widths = make_views((300, 200, 100))
    single = X.copy()
    single[:, columns] *= unit
    single = single.astype(np.float32)
    model = LWDR(widths, scaling="standard")
    assert_close(model.fit_transform(single, y), model.fit_transform(X, y), 1e-3)


@pytest.mark.parametrize("sizes", [(4, 4, 4), (300, 200)])
@pytest.mark.parametrize("tol", [5e-6, 1e-7])
def test_a_tolerance_near_the_rounding_of_float32_is_met_in_float64(sizes, tol):
    X, y, widths = make_views(sizes)
    X = X.astype(np.float32)
    single, double = (LWDR(widths, tol=tol).fit(rows, y) for rows in (X, X.astype(float)))
    assert_allclose(single.objective_history_, double.objective_history_, rtol=1e-11)


@pytest.mark.parametrize("seed", range(20))
def test_candidates_are_marked_down_by_two_standard_errors_of_their_lead(seed):
    X, y = uneven_view(seed)
    # Without the low-rank term and the Huber loss, LWDR is ridge regression with a ridge of 4β.
    model = LWDRCV(alphas=[0], gamma=1e6, kernels=["linear"], n_neighbors=1).fit(X, y)
    grid = [(each["scaling"], each["beta"]) for each in model.cv_results_["params"]]
    margins = np.array([left_out_margins(scaled(X, name), y, 4 * beta) for name, beta in grid])
    leads = margins - margins[grid.index((LWDR(n_neighbors=1).fit(X, y).scaling_, 0.1))]
    wanted = margins.mean(axis=1) - 2 * leads.std(axis=1) / np.sqrt(len(y))
    # Those that trail in accuracy by three standard errors rank last, in the order of accuracy.
    hits = np.array([left_out_hits(scaled(X, name), y, 4 * beta) for name, beta in grid])
    lost = hits[hits.sum(axis=1).argmax()] - hits
    is_outdone = lost.mean(axis=1) > 3 * lost.std(axis=1) / np.sqrt(len(y))
    wanted[is_outdone] = wanted.min() - lost.mean(axis=1)[is_outdone]
    assert_close(model.cv_results_["mean_test_score"], wanted)


@pytest.mark.parametrize("seed", range(3))
def test_margins_have_settled_at_the_loose_tolerance_of_the_search(seed, monkeypatch):
    X, y, widths = make_views((15, 15, 15), seed=seed)
    model = LWDRCV(widths, kernels=["linear"], tol=1e-8)
    found = model.fit(X, y).cv_results_["mean_margin"]
    monkeypatch.setattr(search, "_LEAVE_ONE_OUT_TOL", 0)
    assert_allclose(found, model.fit(X, y).cv_results_["mean_margin"], atol=0.03)


def test_rounding_error_earns_no_margin():
    y = make_views()[1]
    model = LWDRCV(kernels=["linear"], scalings=["standard"]).fit(np.ones((len(y), 3)), y)
    assert_allclose(model.cv_results_["mean_margin"], 0, atol=1e-6)


@pytest.mark.parametrize(("smallest", "n_folds"), [(1, 2), (3, 3), (20, 5)])
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_metric_brings_as_many_folds_as_the_smallest_class_allows_up_to_five(smallest, n_folds):
    X, y, widths = make_views((20, 20, smallest))
    model = LWDRCV(widths, kernels=["linear"], scalings=["standard"], scoring="accuracy")
    assert sum(key.startswith("split") for key in model.fit(X, y).cv_results_) == n_folds


@pytest.mark.parametrize("size", [255, 256])
@pytest.mark.heavy
def test_a_trial_whose_rows_were_drawn_is_not_taken_for_the_fit(size):
    X, y, _ = make_views((size, 100), (400,))
    weights = np.random.default_rng(0).lognormal(0, 2, len(y))
    model = LWDR(**TIGHT).fit(X, y, weights)
    assert_close(model.coef_, LWDR(scaling=model.scaling_, **TIGHT).fit(X, y, weights).coef_)
