"""Every named scaling, kernel and regulariser, in every estimator that it applies to."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from viewfold import LRCCF, LRCF, LWDR, LWDRCV
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._data.kernels import KERNELS
from viewfold._data.scaling import RECIPES
from viewfold.metrics import clustering_accuracy

from .lwdr.problems import RIDGE, TIGHT, assert_close, make_views

X, Y, WIDTHS = make_views((60, 50, 40), (12, 4), signal=3)
FEW = np.where(np.arange(len(Y)) < 15, Y, -1)
SHARED = [{"scaling": name} for name in RECIPES] + [{"kernel": name} for name in KERNELS]


def assert_works(model, y):
    features = model.fit(X, y).transform(X)
    assert clustering_accuracy(Y, model.predict(X)) > 0.95
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), features)
    assert_close(model.fit(sparse.csr_array(X), y).transform(X), features, 1e-5)


@pytest.mark.parametrize("option", SHARED, ids=str)
def test_lwdr_in_one_fit_in_batches_and_with_a_missing_view(option):
    option = {"scaling": "standard"} | option | TIGHT
    assert_works(model := LWDR(WIDTHS, **option), Y)
    streamed = LWDR(WIDTHS, **option).partial_fit(X[:90], Y[:90]).partial_fit(X[90:], Y[90:])
    assert_close(streamed.transform(X), model.transform(X), 1e-5)
    alone = LWDR(**option | RIDGE).fit(X[:, :12], Y).transform(X[:, :12])
    model.set_params(**RIDGE).fit(X, Y)
    assert_close(model.transform(np.where(np.arange(16) < 12, X, np.nan)), alone, 1e-5)


@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.parametrize("option", SHARED, ids=str)
def test_lwdrcv(option, cv):
    lists = {f"{name}s": [value] for name, value in option.items()}
    model = LWDRCV(WIDTHS, alphas=[0.1], betas=[0.1], cv=cv, **lists, tol=1e-10)
    assert_works(model, Y)
    assert option.items() <= model.best_params_.items()


@pytest.mark.parametrize("option", SHARED + [{"regularizer": r} for r in REGULARIZERS], ids=str)
def test_clustering(option):
    assert_works(LRCF(3, views=WIDTHS, random_state=0, **option), None)
    assert_works(LRCCF(views=WIDTHS, random_state=0, **option), FEW)


@pytest.mark.parametrize("scaling", RECIPES)
def test_each_scaling_is_undone_by_inverse_transform(scaling):
    model = LRCF(3, views=WIDTHS, scaling=scaling, random_state=0)
    rebuilt = model.inverse_transform(model.fit_transform(X))
    assert np.linalg.norm(rebuilt - X) < 0.5 * np.linalg.norm(X)


@pytest.mark.parametrize("name", KERNELS)
def test_a_named_kernel_is_its_function_of_the_squared_distances(name):
    def own(A, B):
        return {"rbf": lambda d: np.exp(-d)}[name](0.01 * cdist(A, B, "sqeuclidean"))

    for model in LWDR(scaling=None, **TIGHT), LRCF(3, scaling=None, random_state=0):
        wanted = model.set_params(kernel=own).fit_transform(X, Y)
        model.set_params(kernel=name, kernel_params={"gamma": 0.01})
        assert_close(model.fit_transform(X, Y), wanted)
