import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from viewfold import LWDR, LWDRCV

from .problems import TIGHT, assert_close, make_views

BOTH = pytest.mark.parametrize("estimator", [LWDR, LWDRCV])


def test_one_neighbour_is_the_papers_rule():
    X, y, widths = make_views((60, 60, 60), signal=0.4)
    model = LWDR(widths, n_neighbors=1).fit(X[:90], y[:90])
    nearest = KNeighborsClassifier(1, metric="cosine").fit(model.transform(X[:90]), y[:90])
    assert_array_equal(model.predict(X[90:]), nearest.predict(model.transform(X[90:])))


@pytest.mark.parametrize("n_neighbors", [4, 1000])
def test_scores_are_mean_cosines_to_the_nearest_of_each_class(n_neighbors):
    X, y, widths = make_views((70, 20, 7), signal=0.5)
    model = LWDR(widths, n_neighbors=n_neighbors).fit(X, y)
    new = X[:37] + 0.3
    cosines = normalize(model.transform(new)) @ normalize(model.transform(X)).T
    for c in range(3):
        wanted = np.sort(cosines[:, y == c])[:, -n_neighbors:].mean(axis=1)
        assert_close(model.decision_function(new)[:, c], wanted)


def split_score(X, y, scoring, model):
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    return get_scorer(scoring)(model.fit(X_train, y_train), X_test, y_test)


def rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.03).astype(int)
    return rng.normal(size=(20_000, 10)) + 1.5 * np.outer(y, np.eye(10)[0]), y


def one_bit():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 1))
    return X, X[:, 0] ^ (rng.random(4000) < 0.1)


def rare_flags():
    rng = np.random.default_rng(1)
    X = rng.random((30_000, 25)) < 0.03
    return X, rng.logistic(size=30_000) < 3 * X @ rng.normal(size=25) - 1.5


def few_nines():
    X, y = load_digits(return_X_y=True)
    kept = (y != 9) | ((y == 9).cumsum() <= 8)
    return X[kept], y[kept]


@pytest.mark.parametrize(
    ("make", "class_weight", "scoring"),
    [
        (rare_class, None, "accuracy"),
        (rare_class, None, "roc_auc"),
        (rare_class, "balanced", "balanced_accuracy"),
        (one_bit, None, "accuracy"),
        (rare_flags, None, "accuracy"),
        (few_nines, "balanced", "accuracy"),
        (lambda: make_blobs(1500, 2, centers=5, cluster_std=0.6, random_state=1), None, "accuracy"),
    ],
)
def test_unequal_discrete_and_narrow_data_keep_up_with_logistic_regression(
    make, class_weight, scoring
):
    peer = make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight))
    wanted = split_score(*make(), scoring, peer)
    assert split_score(*make(), scoring, LWDR(class_weight=class_weight)) > wanted - 0.02


def test_a_heavy_class_does_not_swallow_the_others():
    plain, heavy = (
        split_score(*few_nines(), "accuracy", LWDR(class_weight=w)) for w in (None, {0: 20})
    )
    assert heavy > plain - 0.02


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_neighbors", ["auto", 1])
def test_two_class_scores_are_graded(intercept, n_neighbors):
    X, y, widths = make_views((200, 200), signal=0.4)
    model = LWDR(widths, fit_intercept=intercept, n_neighbors=n_neighbors).fit(X[:60], y[:60])
    scores = model.decision_function(X[60:])
    assert model.transform(X).shape == (400, 2)
    assert len(np.unique(scores.round(8))) > 300
    assert roc_auc_score(y[60:], scores) > roc_auc_score(y[60:], scores > 0) + 0.02


@BOTH
@pytest.mark.parametrize("sizes", [(840, 164), (420, 420, 164)])
@pytest.mark.heavy
def test_class_weight_raises_minority_recall(estimator, sizes):
    X, y, widths = make_views(sizes, signal=0.35)
    plain, balanced, heavy = (
        recall_score(
            y[251:],
            estimator(widths, class_weight=weight).fit(X[:251], y[:251]).predict(X[251:]),
            average=None,
        )
        for weight in (None, "balanced", {len(sizes) - 1: 20})
    )
    assert plain[-1] < balanced[-1] < heavy[-1]
    assert heavy[-1] > plain[-1] + 0.1
    assert np.ptp(balanced) < np.ptp(plain)


def test_class_weights_enter_the_fit_as_sample_weights():
    X, y, widths = make_views()
    by_class = LWDR(widths, scaling="standard", class_weight={0: 3, 2: 0.5}, **TIGHT).fit(X, y)
    by_row = LWDR(widths, scaling="standard", **TIGHT).fit(X, y, np.array([3, 1, 0.5])[y])
    assert_close(by_class.coef_, by_row.coef_)


@pytest.mark.parametrize("sizes", [(8, 8, 8), (400, 300)])
@pytest.mark.parametrize("most", [2, 6])
@pytest.mark.parametrize("scaling", ["standard", "pareto", None])
def test_sample_weights_are_repeated_rows(sizes, most, scaling):
    X, y, widths = make_views(sizes)
    counts = np.random.default_rng(0).integers(0, most + 1, len(y))
    weighted = LWDR(widths, scaling=scaling, **TIGHT).fit(X, y, counts)
    repeated = LWDR(widths, scaling=scaling, **TIGHT).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_close(weighted.coef_, repeated.coef_)
    assert_close(weighted.decision_function(X), repeated.decision_function(X))


def test_weights_that_add_up_to_one_do_not_erase_the_model():
    X, y, widths = make_views((3,) * 120, (30, 20))
    plain = LWDR(widths).fit(X, y)
    shares = LWDR(widths).fit(X, y, np.full(len(y), 1 / len(y)))
    assert_close(shares.coef_, plain.coef_)
    assert_array_equal(shares.predict(X), plain.predict(X))


@pytest.mark.parametrize("how", ["rows", "class"])
def test_a_class_of_weight_zero_is_never_predicted(how):
    X, y, widths = make_views()
    model = LWDR(widths, class_weight={1: 0} if how == "class" else None)
    model.fit(X, y, y != 1 if how == "rows" else None)
    without = LWDR(widths).fit(X[y != 1], y[y != 1])
    assert_close(model.coef_[[0, 2]], without.coef_)
    assert 1 not in model.predict(X)


@BOTH
@pytest.mark.parametrize(
    "make",
    [
        lambda y: np.array([90, 3, 7])[y],
        lambda y: np.array(["b", "a", "ç"])[y],
        lambda y: [("b", "a", "c")[label] for label in y],
        lambda y: pd.Series(np.array(["b", "a", "c"])[y]),
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "y", "x", "unused"])),
        lambda y: pd.array(y, dtype="Int64"),
        lambda y: y == 1,
        lambda y: y * 1.0,
    ],
)
def test_labels_come_back_as_given(estimator, make):
    X, y, widths = make_views(signal=5)
    assert estimator(widths).fit(X, make(y)).predict(X).tolist() == list(make(y))


def test_a_column_of_labels_is_accepted():
    X, y, widths = make_views(signal=5)
    with pytest.warns(DataConversionWarning):
        assert_array_equal(LWDR(widths).fit(X, y[:, None]).predict(X), y)


@BOTH
@pytest.mark.parametrize("sizes", [(1, 9, 9), (1, 1, 1)])
def test_a_class_may_have_one_sample(estimator, sizes):
    X, y, widths = make_views(sizes, signal=5)
    assert_array_equal(estimator(widths).fit(X, y).predict(X), y)


@BOTH
@pytest.mark.parametrize("sizes", [(8, 8, 8), pytest.param((600, 500), marks=pytest.mark.heavy)])
def test_row_order_changes_nothing(estimator, sizes):
    X, y, widths = make_views(sizes)
    first, second = estimator(widths).fit(X, y), estimator(widths).fit(X[::-1], y[::-1])
    assert_close(first.decision_function(X), second.decision_function(X))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_row_gets_the_same_bits_alone_and_in_a_batch(kernel):
    X, y, widths = make_views((30, 30, 30))
    model = LWDR(widths, kernel=kernel)
    assert_array_equal(model.fit_transform(X, y), model.fit(X, y).transform(X))
    for method in (model.transform, model.decision_function):
        assert_array_equal(method(X), np.vstack([method(row[None]) for row in X]))
