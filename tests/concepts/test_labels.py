"""Partial labels, in every form that users have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import DataConversionWarning

from tests.concepts.problems import blobs, documents, first_labels
from viewfold import LRCCF
from viewfold.metrics import clustering_accuracy

X, Y = blobs()
KNOWN = first_labels(Y) >= 0
NAMES, NUMBERS = np.array(["pear", "fig", "plum"])[Y], np.array([90, 3, 7])[Y]


def hidden(values, mark):
    return [value if known else mark for value, known in zip(values.tolist(), KNOWN, strict=True)]


@pytest.mark.parametrize(
    ("truth", "partial"),
    [
        *[(NUMBERS, hidden(NUMBERS, mark)) for mark in (-1, None, np.nan, pd.NA)],
        *[(NAMES, hidden(NAMES, mark)) for mark in (-1, None, np.nan, pd.NA)],
        *[(NAMES, np.array(hidden(NAMES, mark))) for mark in (-1, None, np.nan)],
        *[(NAMES, pd.Series(hidden(NAMES, None), dtype=t)) for t in ("string", "category", object)],
        *[
            (NUMBERS, pd.Series(hidden(NUMBERS, None), dtype=t))
            for t in ("Int64", "category", float)
        ],
        (Y - 1, np.array(hidden(Y - 1, np.nan))),
        *[(NAMES, pd.Series(hidden(NAMES, mark))) for mark in ("-1", "")],
        (NUMBERS, np.ma.masked_where(~KNOWN, np.where(KNOWN, NUMBERS, 0))),
        (NUMBERS, pd.Categorical(hidden(NUMBERS, None))),
        (NAMES, NAMES),
    ],
)
def test_unknown_labels_are_inferred_and_not_scored(truth, partial):
    model = LRCCF(random_state=0).fit(X, partial)
    assert_array_equal(model.classes_, np.unique(truth))
    assert_array_equal(model.transduction_, truth)
    assert_array_equal(model.predict(X[::-1]), truth[::-1])
    assert model.score(X, partial) == model.score(X, truth) == 1


def test_boolean_labels_and_column_vectors():
    X, y = blobs(k=2)
    for partial in (
        hidden(y == 1, None),
        hidden(y == 1, -1),
        pd.Series(hidden(y == 1, None), dtype="boolean"),
    ):
        inferred = LRCCF().fit(X, partial).transduction_
        assert inferred.dtype == bool
        assert_array_equal(inferred, y == 1)
    with pytest.warns(DataConversionWarning):
        assert_array_equal(LRCCF().fit(X, first_labels(y)[:, None]).transduction_, y)


def test_score_weighs_the_known_rows():
    model = LRCCF().fit(X, first_labels(Y))
    assert model.score(X[:4], [0, 1, 0, -1], sample_weight=[1, 2, 1, 50]) == 0.75


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(90, -1), "use LRCF"),
        ([None] * 90, "use LRCF"),
        (None, "use LRCF"),
        (np.where(Y == 0, 1, -1), "ambiguous"),
        (np.where(Y == 0, 4, -1), "only one class"),
        (np.r_[np.nan, first_labels(Y)[1:]], "-1 in 81 rows and a blank in 1"),
        (Y + 0.5, "continuous"),
        (["a", 1] * 45, "strings mixed with numbers"),
        (Y[:50], "inconsistent numbers of samples"),
    ],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        LRCCF().fit(X, y)


def test_a_pandas_y_in_another_order_is_refused():
    with pytest.raises(ValueError, match="different indexes"):
        LRCCF().fit(pd.DataFrame(X), pd.Series(Y)[::-1])


def test_one_label_a_class_follows_the_curves():
    X, y = make_moons(2000, noise=0.06, random_state=0)
    partial = np.full(2000, -1)
    partial[[y.argmin(), y.argmax()]] = 0, 1
    assert (LRCCF().fit(X, partial).transduction_ == y).mean() > 0.99


@pytest.mark.filterwarnings("error")
def test_many_classes_with_one_label_each():
    X, y = blobs(300, 20, k=30)
    assert_array_equal(LRCCF().fit(X, first_labels(y, 30)).transduction_, y)


def test_unequal_classes_and_a_class_of_one_sample():
    X, y = make_blobs([210, 41, 1], centers=[(0, 0), (8, 0), (0, 20)], random_state=0)
    partial = np.where((np.arange(252) % 8 == 0) | (y == 2), y, -1)
    inferred = LRCCF().fit(X, partial).transduction_
    assert min((inferred == y)[y == c].mean() for c in range(3)) > 0.98


def test_given_labels_are_kept_even_where_they_look_wrong():
    partial = first_labels(Y, 30)
    partial[0] = 1
    model = LRCCF().fit(X, partial)
    assert_array_equal(model.transduction_[:30], partial[:30])
    assert_array_equal(np.flatnonzero(model.doubted_), [0])
    assert model.labels_[0] == 0


@pytest.mark.parametrize("sizes", [[100, 100, 100], [500, 100, 100]])
def test_a_component_without_labels_takes_the_nearest_class(sizes):
    X, y = make_blobs(sizes, centers=[(0, 0), (100, 0), (80, 0)], random_state=0)
    partial = np.where((np.arange(len(y)) < 30) & (y < 2), y, -1)
    assert_array_equal(LRCCF().fit(X, partial).transduction_, np.minimum(y, 1))


@pytest.mark.parametrize("labelled", [1, 3])
@pytest.mark.parametrize("make", [blobs, documents])
def test_classes_without_a_labelled_sample_get_clusters(make, labelled):
    X, y = make(200, k=5)
    partial = np.where((np.arange(200) < 20) & (y < labelled), y + 10, -1)
    model = LRCCF(5, random_state=0).fit(X, partial)
    assert clustering_accuracy(y, model.labels_) > 0.97
    assert (model.labels_ == y)[y < labelled].mean() > 0.97
    assert set(model.transduction_) == set(model.predict(X)) == set(range(10, 10 + labelled))


def test_the_clusters_are_at_least_the_classes_and_at_most_the_free_rows():
    assert LRCCF(2).fit(X, Y).embedding_.shape == (90, 3)
    with pytest.raises(ValueError, match="at most 3 clusters"):
        LRCCF(4).fit(X, Y)


def test_a_few_labels_cross_a_long_graph():
    """At this size the labels start on coarser graphs, and Z is stored in the graph's order."""
    X, y = make_moons(15_000, noise=0.08, random_state=0)
    model = LRCCF().fit(X, first_labels(y, 6))
    assert (model.transduction_ == y).mean() > 0.99
    assert len(np.unique(model.embedding_[:6], axis=0)) == 2
