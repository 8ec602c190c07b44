"""Single cells that are blank or gross."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from viewfold import LWDR, LWDRCV, view_importance
from viewfold._classify import batches

from .problems import TIGHT, assert_close, make_views

CONTAINERS = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])


def blanked(X, seed):
    """A tenth of the cells are blank. The first view is missing in some rows, and no other is."""
    X = np.where(np.random.default_rng(seed).random(X.shape) < 0.1, np.nan, X)
    X[:, [0, 4, 10]] = np.nan_to_num(X[:, [0, 4, 10]], nan=0.5)
    X[::5, :4] = np.nan
    return X


@CONTAINERS
@pytest.mark.parametrize("sizes", [(9, 9), (40, 30, 8), (700, 600)])
@pytest.mark.parametrize("params", [{}, {"scaling": None, "fit_intercept": False}], ids=str)
def test_a_blank_is_its_columns_training_mean_and_a_missing_view_stays(container, sizes, params):
    X, y, widths = make_views(sizes)
    X[:, 5] *= X[:, 5] > 0
    train, new = blanked(X, 0), blanked(X + 1, 1)
    filled = [np.where(np.isnan(rows), np.nanmean(train, axis=0), rows) for rows in (train, new)]
    filled[0][::5, :4] = filled[1][::5, :4] = np.nan
    given = container(train.copy())
    model = LWDR(widths, **params, **TIGHT).fit(given, y)
    wanted = LWDR(widths, **params, **TIGHT).fit(filled[0], y)
    assert_close(model.coef_, wanted.coef_, 1e-5)
    assert_close(
        pickle.loads(pickle.dumps(model)).transform(container(new)),
        wanted.transform(filled[1]),
        1e-5,
    )
    assert_array_equal(given.toarray() if sparse.issparse(given) else given, train)


def test_blocks_share_their_means_and_rows_without_weight_have_no_say(monkeypatch):
    X, y, widths = make_views((900, 900))
    X, y, weights = blanked(X[y.argsort()], 0), np.sort(y), np.arange(1800) % 9 > 0
    wanted = LWDR(widths, **TIGHT).fit(X[weights], y[weights])
    X[~weights] += 5
    monkeypatch.setattr(batches, "_BLOCK_BYTES", 10**5)
    assert_close(LWDR(widths, **TIGHT).fit(X, y, weights).coef_, wanted.coef_)


@pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
def test_a_column_that_is_always_blank_counts_for_nothing(estimator):
    X, y, widths = make_views(signal=3)
    model = estimator(widths).fit(np.where(np.arange(13) == 6, np.nan, X), y)
    assert_array_equal(model.transform(X), model.transform(X + 50 * np.eye(13)[6]))
    assert model.score(X, y) == 1


def test_a_batch_with_a_blank_is_refused_and_a_new_row_with_one_is_not():
    X, y, widths = make_views((30, 30))
    model = LWDR(widths).partial_fit(X[:25], y[:25]).partial_fit(X[25:], y[25:])
    filled, blank = X.copy(), X.copy()
    filled[5, 6], blank[5, 6] = X[:, 6].mean(), np.nan
    with pytest.raises(
        ValueError, match=r"NaN in row 5, column 6 of view 'view1'.*Use fit, or impute"
    ):
        model.partial_fit(blank, y)
    assert_allclose(model.transform(blank), model.transform(filled))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_view_with_a_blank_in_every_row_is_still_shuffled_for_its_importance(container):
    X, y, widths = make_views((100, 100), (8, 3), signal=2)
    X[:, 8:], X[np.arange(200), np.arange(200) % 8] = 1, np.nan
    model = LWDR(widths).fit(container(X), y)
    assert view_importance(model, container(X), y).importances_mean[0] > 0.4


def with_gross_cells(X, share, seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(X.size, max(round(share * X.size), 3), replace=False)
    spoiled = X.copy()
    spoiled.flat[cells] = rng.choice([-1e5, 99_999, 1e9], len(cells))
    return spoiled


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("route", ["fit", "sparse", "float32", "batches"])
def test_gross_cells_are_blanks(route, seed):
    rng = np.random.default_rng(seed)
    n, n_classes = rng.choice([80, 500, 4000]), rng.integers(2, 6)
    X, y, widths = make_views(((n + 1000) // n_classes,) * n_classes, rng.integers(3, 30, 2), seed)
    X *= 10 ** rng.uniform(-1, 2, X.shape[1])
    spoiled, model = with_gross_cells(X[:n], 0.002, seed), LWDR(widths)
    given = {"sparse": sparse.csr_array, "float32": np.float32}.get(route, np.asarray)(spoiled)
    for rows in np.array_split(np.arange(n), 2 if route == "batches" else 1):
        (model.partial_fit if route == "batches" else model.fit)(given[rows], y[rows])
    assert_array_equal(model.n_gross_cells_, (spoiled != X[:n]).sum(axis=0))
    assert model.score(X[n:], y[n:]) > LWDR(widths).fit(X[:n], y[:n]).score(X[n:], y[n:]) - 0.03
    blank = np.where(spoiled != X[:n], np.nan, spoiled)
    assert_allclose(model.transform(spoiled), model.transform(blank))


@CONTAINERS
def test_a_zero_among_values_that_are_never_near_it_is_gross(container):
    X, y, _ = make_views((50, 50), (3,))
    X[:, 0] = 37 + 0.3 * y + 0.1 * X[:, 0]
    X[7, 0] = 0
    model = LWDR({"rest": [2, 1], "temperature": [0]}).fit(
        container(np.delete(X, 7, 0)), np.delete(y, 7)
    )
    assert not model.n_gross_cells_.any()
    model = LWDR({"rest": [2], "body": [1, 0]}).fit(container(X), y)
    assert model.n_gross_cells_.tolist() == [1, 0, 0]
    assert model.score(container(X), y) > 0.9


@pytest.mark.parametrize("n", [25, 300, 20_000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.lognormal(size=shape),
        lambda rng, shape: rng.negative_binomial(0.5, 0.1, shape),
        lambda rng, shape: rng.zipf(3, shape) * (rng.random(shape) < 0.05),
        lambda rng, shape: rng.random(shape) < 0.01,
    ],
    ids=["normal", "lognormal", "counts", "words", "flags"],
)
def test_skewed_and_rare_values_are_not_gross(draw, n):
    X = draw(np.random.default_rng(0), (n, 200))
    assert LWDR(scaling="standard").fit(X, np.arange(n) % 2).n_gross_cells_.sum() <= 1


@pytest.mark.parametrize("size", [1, 3, 12])
def test_the_far_values_of_a_small_class_are_what_marks_it(size):
    X, y, widths = make_views((500, 500, size))
    X[y == 2, 0] += 1e4
    model = LWDR(widths).fit(X, y)
    assert not model.n_gross_cells_.any()
    assert_array_equal(model.predict(X[y == 2]), 2)


@pytest.mark.parametrize(("share", "marked"), [(0.03, 0.4), (0.5, 0.02)])
def test_far_measurements_in_part_of_one_class_are_kept_and_a_code_there_is_not(share, marked):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 5)), rng.random(4000) < share
    rows = y & (rng.random(4000) < marked)
    X[rows, 0] += 500
    X[rows, 1] = -9999
    model = LWDR().fit(X, y)
    assert model.n_gross_cells_.tolist() == [0, rows.sum(), 0, 0, 0]
    assert model.predict(X[rows]).all()


def test_a_gross_row_that_is_a_class_of_its_own_does_not_excuse_the_others():
    X, y, widths = make_views((300, 300))
    X[:3], y[0] = -9999, 2
    assert_array_equal(LWDR(widths).fit(X, y).n_gross_cells_, 3)


@pytest.mark.parametrize("size", [1, 16, 50])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_small_batch_is_judged_among_the_rows_before_it(size, container):
    X, y, widths = make_views((200, 200))
    X = np.exp(X)
    X[250:254], whole = -9999, LWDR(widths, scaling="standard")
    model = LWDR(widths, scaling="standard").partial_fit(container(X[:200]), y[:200])
    for first in range(200, 300, size):
        model.partial_fit(container(X[first : first + size]), y[first : first + size])
    assert_array_equal(model.n_gross_cells_, 4)
    assert (
        np.mean(model.predict(X) == whole.fit(X[: first + size], y[: first + size]).predict(X))
        > 0.98
    )


def test_without_a_scaling_no_cell_is_changed():
    X, y, widths = make_views((40, 40))
    X[3, 2] = 9999
    assert not LWDR(widths, scaling=None).fit(X, y).n_gross_cells_.any()


def test_infinity_is_no_gross_cell():
    X, y, widths = make_views((40, 40))
    X[3, 2] = 9999
    model = LWDR(widths).fit(X, y)
    X[5, 2] = np.inf
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="infinity in row 5, column 2"):
            call(X)
