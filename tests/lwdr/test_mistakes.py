"""Slips that a fit could pass over in silence, and the sound inputs that resemble them."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.multiclass import check_classification_targets

from viewfold import LRCCF, LWDR, LWDRCV, distributed

from .problems import make_views

BOTH = pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
NAMES = np.array(["normal", "stroma", "tumour"])
ROUTES = {
    "fit": lambda X, y, **params: LWDR(**params).fit(X, y),
    "search": lambda X, y, **params: LWDRCV(kernels=["linear"], **params).fit(X, y),
    "folds": lambda X, y, **params: LWDRCV(kernels=["linear"], cv=2, **params).fit(X, y),
    "stream": lambda X, y, **params: LWDR(**params).partial_fit(X, y, classes=np.unique(y)),
    "dask": lambda X, y, **params: distributed.fit(LWDR(**params), da.from_array(X, (9, -1)), y),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_misspelt_class_is_refused_unless_every_class_has_a_weight(route):
    X, y, _ = make_views((10, 10, 10))
    with pytest.raises(ValueError, match=r"class_weight names \['tumor'\].*'tumour'"):
        ROUTES[route](X, NAMES[y], class_weight={"normal": 2, "tumor": 20})
    every = dict(zip(NAMES, [1, 2, 3], strict=True))
    wanted = ROUTES[route](X, NAMES[y], class_weight=every)
    found = ROUTES[route](X, NAMES[y], class_weight=every | {"absent": 9})
    assert_array_equal(found.transform(X), wanted.transform(X))


def test_a_weighted_class_may_come_in_a_later_batch():
    X, y, _ = make_views((10, 10, 10))
    model = LWDR(class_weight={2: 5}).partial_fit(X[y < 2], y[y < 2])
    model.partial_fit(X[y == 2], y[y == 2])
    assert_array_equal(model.predict(X), LWDR(class_weight={2: 5}).fit(X, y).predict(X))


@pytest.mark.parametrize("route", ROUTES)
def test_kernel_params_need_a_kernel(route):
    X, y, _ = make_views((10, 10, 10))
    with pytest.raises(ValueError, match="kernel_params has no effect"):
        ROUTES[route](X, y, kernel_params={"gamma": 1.0})


@pytest.mark.parametrize("params", [{"b": {"gamma": 1}}, [None, {"gamma": 1}]])
def test_kernel_params_for_the_wrong_view_name_it(params):
    X, y, _ = make_views(widths=(4, 5))
    views = {"a": slice(4), "b": slice(4, 9)}
    with pytest.raises(ValueError, match=r"no effect on the views \['b'\]"):
        LWDR(views, kernel={"a": "rbf"}, kernel_params=params).fit(X, y)


@pytest.mark.parametrize("kernels", ["auto", ["linear", {"view1": "rbf"}]])
def test_kernel_params_may_serve_some_candidates_and_views_only(kernels):
    X, y, widths = make_views()
    narrow, wide = (
        LWDRCV(widths, kernels=kernels, kernel_params={"gamma": gamma}).fit(X, y).cv_results_
        for gamma in (2, 0.1)
    )
    is_linear = [kernel == "linear" for kernel in wide["param_kernel"]]
    assert_array_equal(narrow["mean_margin"] == wide["mean_margin"], is_linear)


@BOTH
@pytest.mark.parametrize("blank", ["", "  ", "nan", "<NA>"])
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_a_blank_among_text_labels_is_no_class(estimator, blank, wrap):
    X, y, _ = make_views((10, 10, 10))
    labels = NAMES[y].tolist()
    labels[7] = blank
    with pytest.raises(ValueError, match="blank, in row 7"):
        estimator().fit(X, wrap(labels))


@pytest.mark.parametrize("blank", ["", "  ", "nan", "<NA>"])
def test_the_advice_for_blank_labels_works(blank):
    X, y, _ = make_views((10, 10, 10), signal=5)
    model = LRCCF().fit(X, np.where(np.arange(30) % 4, NAMES[y], blank))
    assert_array_equal(model.transduction_, NAMES[y])


@BOTH
@pytest.mark.parametrize("labels", [np.arange(3), np.arange(3.0), NAMES])
def test_labels_held_as_objects_can_be_scored(estimator, labels):
    X, y, _ = make_views((10, 10, 10), signal=5)
    model = estimator().fit(X, labels[y].astype(object))
    y[:3] = (y[:3] + 1) % 3
    assert model.score(X, labels[y].astype(object)) == pytest.approx(0.9)


@pytest.mark.parametrize("n_classes", [3, 20, 21, 40])
def test_labels_like_measurements_are_warned_of_as_in_scikit_learn(n_classes):
    X, y = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % n_classes
    messages = []
    for call in (lambda: check_classification_targets(y), lambda: LWDR().fit(X, y)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call()
        messages.append([str(each.message) for each in caught])
    assert messages[0] == messages[1]
