"""Seeded properties of the core, and its refusal of malformed arguments."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from bench.reference import lwdr as reference
from viewfold import LWDR, LWDRCV
from viewfold._classify.anchors import LeftOut
from viewfold._classify.subsample import with_odds
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

from .problems import assert_close, make_views
from .test_missing_views import with_gaps


@pytest.mark.parametrize("seed", range(60))
def test_products_match_numpy_for_any_shape(seed):
    rng = np.random.default_rng(seed)
    n, c = rng.integers(1, 140), rng.integers(1, 60)
    widths = rng.integers(1, rng.choice([6, 50, 700]), rng.integers(1, 4))
    dtype, tolerance = [(np.float64, 1e-12), (np.float32, 1e-4)][seed % 2]
    X = rng.normal(size=(n + 3, widths.sum())).astype(dtype) * (
        rng.random((n + 3, widths.sum())) < rng.random()
    )
    picks, (centre, scale) = rng.integers(n + 3, size=n), rng.normal(size=(2, widths.sum()))
    centre *= rng.random(widths.sum()) < 0.5
    present, unit = rng.random((n, len(widths))) < 0.9, rng.random(len(widths)) < 0.5
    squares, labels, class_factors = (
        rng.uniform(1, 2, present.shape),
        rng.integers(3, size=n),
        rng.random(3),
    )
    weights = rng.random(n) * (rng.random(n) < 0.9)
    values = X if seed % 3 else sparse.csr_array(X)
    rows = Samples(values, np.cumsum([0, *widths]), picks, present, squares, None, labels, weights)
    rows.class_factors, scaling = class_factors, Scaling(None, unit, centre, scale)

    uncentred = X[picks] / np.sqrt(np.where(unit, squares, 1)).repeat(widths, 1)
    factors = present.repeat(widths, 1) * scale
    plain = (uncentred - centre) * factors
    # A row of weight zero is a scatter row, which is not centred.
    Z = np.where(weights[:, None] > 0, np.sqrt(weights)[:, None] * plain, uncentred * factors)
    Z *= np.sqrt(class_factors)[labels, None]
    right, dual = rng.normal(size=(widths.sum(), c)), rng.normal(size=(n, c))
    assert_close(scaling.apply(rows, False, 2), Z, tolerance)
    as_sparse = scaling.apply(rows, True, 2)
    assert_close(as_sparse.toarray(), Z, tolerance)
    assert as_sparse.nnz == np.count_nonzero(Z)
    assert as_sparse.has_canonical_format
    assert_close(core.project(rows, scaling, right, 2), plain @ right, tolerance)
    by_view = [plain[:, view] @ right[view] for view in reference.view_slices(widths)]
    assert_close(core.project_views(rows, scaling, right, 2), np.hstack(by_view), tolerance)
    assert_close(core.back_project(rows, scaling, dual, 2), Z.T @ dual, tolerance)
    grams = [Z[:, view] @ Z[:, view].T for view in reference.view_slices(widths)]
    assert_close(core.sample_grams(rows, scaling, 3), grams, tolerance)
    own = replace(rows, values=X[picks], picks=None)
    assert core.scale_in_place(own, scaling, 2) is own.values
    assert_close(own.values, Z, tolerance)


@pytest.mark.parametrize("seed", range(20))
def test_the_subsample_has_the_smallest_keys_and_all_their_weight(seed):
    rng = np.random.default_rng(seed)
    labels, limit = np.sort(rng.choice(4, 900, p=[0.8, 0.19, 0, 0.01])), rng.integers(1, 200)
    keys = rng.integers(2**64 - [40, 10**9][seed % 2], 2**64, 900, np.uint64)
    rows = Samples(None, None, keys=keys, labels=labels, weights=rng.random(900))
    rows.odds = np.ones(900)
    found, wanted = core.subsample(rows, limit), []
    for label in range(4):
        for key in np.unique(keys[labels == label])[:limit]:
            copies = np.flatnonzero((labels == label) & (keys == key))
            wanted.append((copies[0], rows.weights[copies].sum()))
    assert_close(np.c_[found.rows, found.weights], wanted, 1e-14)
    assert_array_equal(found.shares, found.weights)


@pytest.mark.parametrize("spread", [0.5, 2, 4])
def test_a_subsample_drawn_by_weight_stands_for_all_rows(spread):
    rng = np.random.default_rng(0)
    weights, errors = rng.lognormal(0, spread, 5000), []
    rows = Samples(None, None, present=np.ones((5000, 1), bool), weights=weights)
    rows.labels, is_light = np.zeros(5000, int), weights < np.quantile(weights, 0.98)
    for _ in range(200):
        rows.keys = rng.integers(2**64, size=5000, dtype=np.uint64)
        found = core.subsample(with_odds(rows), 256)
        errors.append(
            np.average(is_light[found.rows], 0, found.shares) - np.average(is_light, 0, weights)
        )
    assert abs(np.mean(errors)) < 0.01
    assert np.std(errors) < 0.07


@pytest.mark.parametrize("seed", range(150))
def test_any_shape_rank_and_scale_gives_the_optimum_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, rng.choice([3, 15, 120]), rng.integers(2, 20))
    X, y, widths = make_views(sizes, rng.integers(1, rng.choice([4, 40]), rng.integers(1, 5)), seed)
    if seed % 3 == 0:
        rank = rng.integers(1, 4)
        X = X[:, :rank] @ rng.normal(size=(min(rank, X.shape[1]), X.shape[1]))
    scales = 10.0 ** rng.uniform(-12, 12, len(widths) if seed % 2 else 1).repeat(
        widths if seed % 2 else sum(widths)
    )
    given = np.asarray(
        X * scales, rng.choice([np.float64, np.float32]), order=rng.choice(["C", "F"])
    )

    scaled = LWDR(widths).fit(given, y)
    assert scaled.dual_gap_ <= 1e-4
    unit = LWDR(widths, scaling=scaled.scaling_).fit(X, y)
    if seed % 3:  # a view of rank one keeps nothing but rounding error at unit length
        assert scaled.objective_history_[-1] == pytest.approx(unit.objective_history_[-1], rel=3e-4)
    assert np.isfinite(scaled.decision_function(given)).all()

    raw = LWDR(widths, scaling=None, fit_intercept=False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        try:
            raw.fit(given, y)
        except ValueError as error:
            caught.append(error)
    if caught:
        assert scales.max() > 1e4
        assert "rounding" in str(getattr(caught[0], "message", caught[0])).lower()
    else:
        reached = reference.objective(given, y, widths, raw.coef_.T)
        assert reached == pytest.approx(raw.objective_history_[-1], rel=2e-4)


@pytest.mark.parametrize(
    ("sizes", "widths", "params"),
    [
        ((25,) * 20, (400, 30, 250), {}),
        ((300,) + (9,) * 30, (90, 60), {"class_weight": "balanced"}),
        ((9000, 5000, 40), (40, 30), {}),
        ((2500, 2400), (300, 250), {"scaling": "standard"}),
        ((150,) * 3, (50, 50), {"kernel": "rbf"}),
        ((30,) * 10, (200, 200), {"solver": "paper"}),
    ],
)
@pytest.mark.parametrize(
    "container", [np.float64, np.float32, lambda X: sparse.csr_array(X * (X > 1.3))]
)
def test_same_bits_on_any_number_of_threads(sizes, widths, params, container):
    X, y, widths = make_views(sizes, widths, signal=0.3)
    X = container(X)
    one, *others = (LWDR(widths, n_threads=threads, **params).fit(X, y) for threads in (1, 2, 5))
    for other in others:
        assert_array_equal(other.objective_history_, one.objective_history_)
        assert_array_equal(other.decision_function(X[:900]), one.decision_function(X[:900]))


@pytest.mark.parametrize(
    ("sizes", "widths"), [((25,) * 8, (200, 5, 150)), ((900,) * 3, (40, 2, 30))]
)
def test_same_bits_with_missing_views_on_any_number_of_threads(sizes, widths):
    X, y, widths = make_views(sizes, widths, signal=0.3)
    X = with_gaps(X, widths)
    one, three = (LWDR(widths, n_threads=threads).fit(X, y) for threads in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


def test_tuning_gives_the_same_bits_on_any_number_of_threads():
    X, y, widths = make_views((70,) * 4, (100, 80))
    one, three = (LWDRCV(widths, alphas=[0.1], n_threads=threads).fit(X, y) for threads in (1, 3))
    assert_array_equal(one.cv_results_["mean_test_score"], three.cv_results_["mean_test_score"])


def corrupt(**arrays):
    matrix = sparse.csr_array(np.ones((4, 3)))
    vars(matrix).update({name: np.array(value) for name, value in arrays.items()})
    return matrix


X, LABELS, ONES = np.eye(4)[:, :3].copy(), np.array([0, 0, 1, 1]), np.ones(4)
MODEL, GRAMS = LWDR([1, 2]).fit(X, LABELS), np.array([np.eye(4)] * 2)
ROWS, SETTINGS, RULE = MODEL._model_.summary.rows, MODEL._model_.settings, MODEL._model_.full.rule
SCALING = Scaling(None, np.array([False, True]), np.zeros(3), np.ones(3))
TARGETS, ANCHORS = replace(ROWS, class_factors=ONES[:2]), replace(ROWS, values=X[:, :2].copy())
FEATURES = MODEL._model_.to_save(False).view_features
LEFT_OUT = LeftOut(ANCHORS.values, ANCHORS.values, LABELS, np.arange(4), ONES, ONES)
GAPPY, PROBES = replace(TARGETS, unknown=np.eye(4, 2)), Samples(X, None, unknown=np.eye(4, 2))
BAD_TARGETS = [
    {"labels": LABELS[::-1]},
    {"labels": LABELS[:3]},
    {"labels": None},
    {"weights": ONES[:3]},
]
BAD_ROWS = [
    {"values": X[0]},
    {"values": sparse.csc_array(X)},
    {"values": corrupt(indices=[0, 1, 3] * 4)},
    {"values": corrupt(indices=[-1, 1, 2] * 4)},
    {"values": corrupt(indices=[0, 9, 2] * 4)},
    {"values": corrupt(indices=[0, 1, 2])},
    {"values": corrupt(indptr=[0, 3, 6, 9, 99])},
    {"values": corrupt(indptr=[0, 99, 6, 9, 12])},
    {"values": corrupt(indptr=[0, 3])},
    {"bounds": [0, 4]},
    {"bounds": [0, 2, 2, 3]},
    {"bounds": []},
    {"picks": np.array([0, 1, 2, 4])},
    {"picks": np.array([0, 1, 2, -1])},
    {"present": np.ones((4, 1), bool)},
]
BAD_SCALINGS = [{"unit_rows": np.ones(3, bool)}, {"centre": np.ones(2)}, {"scale": np.ones((3, 1))}]
GOOD_CALLS = {
    "scan_rows": (ROWS, True, 1),
    "column_moments": (ROWS, SCALING, 1),
    "constant_values": (ROWS,),
    "densify": (ROWS, SCALING, 1),
    "sparsify": (ROWS, SCALING, 1),
    "sample_grams": (ROWS, SCALING, 1),
    "project": (ROWS, SCALING, np.ones((3, 2)), 1),
    "back_project": (ROWS, SCALING, np.ones((4, 2)), 1),
    "row_major": (np.asfortranarray(X), 1),
    "reduce_strata": (ROWS, Scaling(None, SCALING.unit_rows), np.array([0, 2, 4]), 1),
    "project_views": (ROWS, SCALING, np.ones((3, 2)), 1),
    "survey_cells": (ROWS, 1),
    "solve_positive": (np.eye(2), np.ones((2, 1)), 1),
    "solve_in_feature_space": (ROWS, SCALING, False, SETTINGS, ONES[:2] / 2, False, PROBES, None),
    "solve_in_sample_space": (GRAMS, GAPPY, SETTINGS, ONES[:2] / 2, True, True, None),
    "explained_by_view": (GRAMS, [0, 1], np.arange(4), TARGETS, 1.0, 1),
    "subsample": (TARGETS, 1),
    "fit_rule": (TARGETS, ANCHORS.values, ANCHORS, LEFT_OUT, 0 * ONES[:2], True, SETTINGS),
    "fit_patterns": (FEATURES, np.eye(2, dtype=bool), SETTINGS),
    "log_probabilities": (ANCHORS.values, RULE, 1),
    "class_scores": (ANCHORS.values, RULE, 1),
}


BAD_SETTINGS = dict.fromkeys(GOOD_CALLS, ({"max_iter": 0}, {"beta": 0.0}))
BAD_SETTINGS["fit_rule"] = [{"n_neighbors": -1}]


def spoiled(argument, name):
    if argument is TARGETS or argument is ANCHORS:
        return [replace(argument, **change) for change in BAD_TARGETS]
    if argument is GAPPY or argument is PROBES:
        changes = [{"unknown": np.eye(3, 2)}, {"unknown": -np.eye(4, 2)}]
        changes += BAD_TARGETS if argument is GAPPY else [{"values": X[:, :2]}]
        return [replace(argument, **change) for change in changes]
    if argument is LEFT_OUT or argument is FEATURES:
        read = {name: x for name, x in vars(argument).items() if name not in ("origin", "centre")}
        arrays = {name: x for name, x in read.items() if isinstance(x, np.ndarray)}
        return [replace(argument, **{name: x[:-1]}) for name, x in arrays.items()]
    if argument is ROWS:
        return [replace(argument, **change) for change in BAD_ROWS]
    if isinstance(argument, Scaling):
        return [replace(argument, **change) for change in BAD_SCALINGS]
    if argument is SETTINGS:
        return [replace(argument, **change) for change in BAD_SETTINGS[name]]
    if argument is RULE:
        arrays = {name: value for name, value in vars(RULE).items() if np.ndim(value)}
        return [SimpleNamespace(**vars(RULE) | {name: x[:-1]}) for name, x in arrays.items()]
    if not isinstance(argument, np.ndarray):
        return []
    if argument.ndim == 1:
        return [argument[:-1], argument[None], *([-argument] if argument.any() else [])]
    return [argument[0], argument[None], *([argument[:, 1:]] if argument.ndim == 3 else [])]


@pytest.mark.parametrize(
    "change",
    [
        {"squared_lengths": None},
        {"squared_lengths": np.ones((3, 2))},
        {"weights": ONES[:3]},
        {"weights": -ONES},
        {"class_factors": ONES[:1]},
        {"class_factors": ONES[:2], "labels": None},
    ],
    ids=str,
)
def test_bindings_refuse_malformed_weights_and_lengths(change):
    with pytest.raises(ValueError, match=r"must|shape|range"):
        core.densify(replace(ROWS, **change), SCALING, 1)


@pytest.mark.parametrize("name", GOOD_CALLS)
def test_bindings_refuse_malformed_arguments(name):
    function, good = getattr(core, name), GOOD_CALLS[name]
    assert function(*good) is not None
    for i, argument in enumerate(good):
        for bad in spoiled(argument, name):
            with pytest.raises(ValueError, match=r"must|shape|range"):
                function(*good[:i], bad, *good[i + 1 :])
