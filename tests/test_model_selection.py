import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV

from viewfold.model_selection import PerClassSplit, hide_labels

y = np.random.default_rng(0).permutation(np.repeat([3, 7, 90], [5, 25, 70]))


def sizes(labels):
    return [np.sum(labels == label) for label in (3, 7, 90)]


def test_each_split_trains_on_k_a_class_and_tests_on_the_rest():
    splits = list(PerClassSplit(4, n_splits=5, random_state=0).split(y, y))
    for train, test in splits:
        assert sizes(y[train]) == [4, 4, 4]
        assert sorted([*train, *test]) == list(range(100))
    assert len({tuple(train) for train, _ in splits}) == 5


def test_samples_of_a_class_are_equally_likely():
    trains = [train for train, _ in PerClassSplit(2, n_splits=2000, random_state=0).split(y, y)]
    share = np.bincount(np.concatenate(trains)) / 2000
    assert_allclose(share, 2 / np.bincount(y)[y], atol=0.035)


def test_a_seed_repeats_the_splits_and_works_in_a_search():
    cv = PerClassSplit(3, n_splits=4, random_state=1)
    assert_array_equal(next(cv.split(y, y))[0], next(cv.split(y, y))[0])
    X = pd.get_dummies(y).to_numpy(float)
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=cv).fit(X, y.astype(str))
    assert (search.n_splits_, search.best_score_) == (4, 1)
    assert repr(cv) == "PerClassSplit(n_per_class=3, n_splits=4, random_state=1)"


@pytest.mark.parametrize(
    ("k", "labels", "message"),
    [
        (6, y, "class 3 has 5"),
        (1, [1, 2], "left to test"),
        (0, y, "n_per_class"),
        (1, None, "needs the labels"),
        (1, [1, 1, np.nan], "no None or NaN"),
        (1, ["a", "a", None], "no None or NaN"),
    ],
)
def test_an_impossible_split_raises(k, labels, message):
    with pytest.raises(ValueError, match=message):
        next(PerClassSplit(k).split(labels, labels))


@pytest.mark.parametrize(
    ("keep", "minimum", "kept"),
    [(1, 1, [1, 1, 1]), (10, 1, [5, 10, 10]), (0.1, 2, [2, 3, 7]), (1.0, 1, [5, 25, 70])],
)
def test_hiding_keeps_a_count_or_a_fraction(keep, minimum, kept):
    partial = hide_labels(y.astype(np.uint8), keep, minimum=minimum, random_state=0)
    assert sizes(partial) == kept
    assert np.all((partial == y) | (partial == -1))


@pytest.mark.parametrize("classes", [["a", "bb"], [False, True], [-1, 1]])
def test_the_mark_for_unknown_is_never_a_class(classes):
    labels = pd.Series(classes * 3, index=list("uvwxyz"))
    partial = hide_labels(labels, 1, random_state=0)
    assert sorted(partial.dropna()) == classes
    assert partial.dropna().to_dict().items() <= labels.to_dict().items()


def test_the_mark_can_be_chosen():
    assert hide_labels(["a", "a"], 1, unknown=-1).tolist() in (["a", -1], [-1, "a"])
    assert np.isnan(hide_labels(y, 1, unknown=np.nan)).sum() == 97
    with pytest.raises(ValueError, match="-1 is a class"):
        hide_labels([-1, 1], 1, unknown=-1)


@pytest.mark.parametrize("keep", [0, 1.5, -0.1, "half"])
def test_a_bad_share_raises(keep):
    with pytest.raises(ValueError, match="keep must be"):
        hide_labels(y, keep)
