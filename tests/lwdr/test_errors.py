import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from viewfold import LWDR, LWDRCV

from .problems import make_views

BOTH = pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
NAMED = {"rna": slice(0, 4), "lipid": slice(4, 13)}


@BOTH
@pytest.mark.parametrize("wrap", [list, tuple, lambda views: dict(enumerate(views))])
def test_a_list_of_views_points_to_stack_views(estimator, wrap):
    X, y, _ = make_views()
    with pytest.raises(ValueError, match=r"stack_views\("):
        estimator().fit(wrap([X[:, :4], X[:, 4:]]), y)


@BOTH
@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([4, 6], r"adds up to 10 columns, but X has shape \(24, 13\)"),
        ([20, 4], "transposed"),
        ([13, 0], "at least one column"),
        ([], "list of view widths"),
        ([6.5, 6.5], "list of view widths"),
        (3, "list of view widths"),
        ({"a": slice(0, 7), "b": slice(6, 13)}, r"overlap: column 6 .* \['a', 'b'\]"),
        ({"a": slice(0, 7), "b": slice(8, 13)}, "no view are 7"),
        ({"a": slice(0, 13), "b": []}, r"views\['b'\] = \[\] selects no column"),
        ({"a": slice(0, 20)}, "needs 20 columns"),
        ({"a": [*range(12), 13]}, "needs 14 columns"),
        ({"a": "rna"}, "no column names"),
        ({"a": [0.5]}, "must be a slice, column indices"),
    ],
)
def test_bad_views(estimator, views, message):
    X, y, _ = make_views()
    with pytest.raises(ValueError, match=message):
        estimator(views).fit(X, y)


@BOTH
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("columns", "value", "message"),
    [
        (2, -np.inf, "infinity in row 5, column 2 of view 'rna'"),
        (2, 1e200, "1e.200 in row 5, column 2 of view 'rna', which is too large"),
        (slice(None), np.nan, "Row 5 of X is NaN in every view"),
    ],
)
def test_bad_values_are_located(estimator, container, columns, value, message):
    X, y, _ = make_views()
    model = estimator(NAMED).fit(X, y)
    X[5, columns] = value
    with pytest.raises(ValueError, match=message):
        model.predict(container(X))
    with pytest.raises(ValueError, match=message):
        estimator(NAMED).fit(container(X), y)


@BOTH
@pytest.mark.parametrize("column", [["low", "high"] * 12, pd.date_range("2020", periods=24)])
def test_a_column_that_is_not_numeric_is_named(estimator, column):
    X, y, _ = make_views()
    frame = pd.DataFrame(X[:, :12]).add_prefix("x").assign(grade=column)
    with pytest.raises(ValueError, match=r"column 'grade' of view 'lipid'.*Encode"):
        estimator(NAMED).fit(frame, y)


@BOTH
def test_pandas_labels_in_another_order(estimator):
    X, y, widths = make_views()
    frame, labels = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        estimator(widths).fit(frame, labels[::-1])
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        estimator(widths).fit(frame, labels).score(frame, labels[::-1])


@BOTH
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 24, "only one class, 'a'"),
        (["a", "b", np.nan] * 8, "LRCCF"),
        ([0, 1, None] * 8, "LRCCF"),
        (pd.array([0, 1, pd.NA] * 8), "LRCCF"),
        (["a", 1] * 12, "strings mixed with numbers"),
        (np.ma.masked_equal(np.arange(24) % 3, 2), "blank, in row 2"),
        ([1, b"a"] * 12, "integers or strings"),
        (np.linspace(0, 1, 24), "continuous"),
        ([0, 1] * 6, "24 rows and 12 labels"),
        (np.ones((24, 2)), "1d array"),
    ],
)
def test_bad_labels(estimator, labels, message):
    X, _, widths = make_views()
    with pytest.raises(ValueError, match=message):
        estimator(widths).fit(X, labels)


@pytest.mark.parametrize(
    "params",
    [
        {"alpha": -1},
        {"beta": 0},
        {"beta": np.nan},
        {"gamma": np.inf},
        {"tol": "small"},
        {"max_iter": 0},
        {"scaling": "minmax"},
        {"solver": "lbfgs"},
        {"kernel": "poly"},
        {"kernel": ["rbf"]},
        {"kernel": {"protein": "rbf"}},
        {"kernel_params": {"degree": 2}, "kernel": "rbf"},
        {"kernel_params": {"gamma": 0}, "kernel": "rbf"},
        {"n_neighbors": 0},
        {"n_threads": 0},
        {"fit_intercept": "yes"},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": {"0": 2}},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    X, y, widths = make_views()
    with pytest.raises(ValueError, match=f"^{next(iter(params))}"):
        LWDR(widths, **params).fit(X, y)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_sample_weights(weight):
    X, y, widths = make_views()
    with pytest.raises(ValueError, match="sample_weight"):
        LWDR(widths).fit(X, y, [weight] + [1] * 23)


@BOTH
def test_a_failed_fit_changes_nothing(estimator):
    X, y, widths = make_views()
    model = estimator(widths).fit(X, y)
    before, wanted = dict(vars(model)), model.decision_function(X)
    with pytest.raises(ValueError, match="optimal model is zero"):
        model.set_params(gamma=0.01).fit(X[::2], y[::2] + 5)
    assert vars(model).keys() == before.keys()
    assert_array_equal(model.decision_function(X), wanted)


@pytest.mark.parametrize("fmt", ["csr", "csc"])
@pytest.mark.parametrize(("array", "value"), [("indices", 99), ("indices", -1), ("indptr", 10**6)])
def test_a_corrupt_sparse_matrix_raises(fmt, array, value):
    X, y, widths = make_views()
    X = sparse.csr_array(X).asformat(fmt)
    getattr(X, array)[3] = value
    with pytest.raises(ValueError, match=r"ind(ex|ices|ptr)"):
        LWDR(widths).fit(X, y)


def test_groups_and_weights_in_another_order():
    X, y, widths = make_views()
    frame, other = pd.DataFrame(X), pd.Series(np.arange(24) % 4)[::-1]
    with pytest.raises(ValueError, match=r"groups\.loc"):
        LWDRCV(widths, cv=2).fit(frame, y, groups=other)
    with pytest.raises(ValueError, match=r"sample_weight\.loc"):
        LWDR(widths).fit(frame, y).score(frame, y, other)


def test_intervals_as_labels_are_named():
    X, _, widths = make_views()
    with pytest.raises(ValueError, match="y holds Interval"):
        LWDR(widths).fit(X, pd.cut(X[:, 0], 2))
