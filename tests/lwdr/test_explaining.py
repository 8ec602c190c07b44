import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from viewfold import LRCCF, LWDR, view_importance

from .problems import assert_close, make_views


@pytest.fixture
def signal_and_noise():
    X, y, _ = make_views((200, 200, 200), (5,), signal=2)
    X = np.hstack([np.random.default_rng(1).normal(size=(600, 300)), X])
    return X, y, {"noise": slice(0, 300), "signal": slice(300, 305)}


def test_noise_gets_weight_but_no_importance(signal_and_noise):
    X, y, views = signal_and_noise
    model = LWDR(views).fit(X[:60], y[:60])
    found = view_importance(model, X[60:], y[60:])
    assert found.view_names == ["noise", "signal"]
    assert found.importances.shape == (2, 10)
    assert model.view_weights_[0] > 0.1
    assert abs(found.importances_mean[0]) < 0.01
    # With its only signal shuffled, the model is right a third of the time.
    assert found.importances_mean[1] == pytest.approx(found.score - 1 / 3, abs=0.03)
    assert 0 < found.importances_std[1] < 0.05


@pytest.mark.parametrize("container", [sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")])
@pytest.mark.filterwarnings("error")
def test_importance_through_containers_and_wrappers(signal_and_noise, container):
    X, y, views = signal_and_noise
    X[60::3, :300] = X[61::3, 300:] = np.nan
    wanted = view_importance(LWDR(views).fit(X[:60], y[:60]), X[60:], y[60:], n_repeats=2)
    search = GridSearchCV(make_pipeline(FunctionTransformer(), LWDR(views)), {}).fit(
        container(X[:60]), y[:60]
    )
    found = view_importance(search, container(X[60:]), y[60:], n_repeats=2)
    assert_allclose(found.importances, wanted.importances)


def test_importance_of_a_model_with_few_labels():
    X, y, _ = make_views((80, 80), (4,), signal=4)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(160, 4))])
    model = LRCCF(views=[4, 4], random_state=0).fit(
        X[:100], np.where(np.arange(100) < 20, y[:100], -1)
    )
    signal, noise = view_importance(model, X[100:], y[100:]).importances_mean
    assert signal > 0.3
    assert abs(noise) < 0.05


def test_importance_needs_views():
    X, y, _ = make_views()
    with pytest.raises(TypeError, match="RidgeClassifier"):
        view_importance(RidgeClassifier().fit(X, y), X, y)


def test_a_contribution_is_a_views_columns_times_its_coefficients():
    X, y, widths = make_views()
    model = LWDR(widths, scaling="standard").fit(X, y)
    assert_close(model.view_contributions(X)[:, 1], X[:, 4:10] @ model.coef_[:, 4:10].T, 1e-12)


def test_centred_contributions_ignore_offsets():
    X, y, widths = make_views()
    model = LWDR(widths, scaling="standard", kernel={"view2": "rbf"}).fit(X + 100, y)
    shares, features = model.view_contributions(X + 100, centred=True), model.transform(X + 100)
    assert_allclose(shares.mean(axis=0), 0, atol=1e-10)
    assert_close(shares.sum(axis=1), features - features.mean(axis=0), 1e-10)


def test_named_coefficients():
    X, y, _ = make_views((9, 9), (2, 2))
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=["a1", "b1", "a2", "b2"])
    model = LWDR({"b": "b", "a": ["a1", "a2"]}, scaling="standard").fit(
        frame, np.array(["x", "y"])[y]
    )
    raw, scaled = model.named_coefficients(scaled=False), model.named_coefficients()
    assert raw.index.tolist() == [("b", "b1"), ("b", "b2"), ("a", "a1"), ("a", "a2")]
    assert raw.columns.tolist() == ["x", "y"]
    assert_array_equal(raw.loc[("a", "a2")], model.coef_[:, 2])
    assert_allclose(scaled.loc[("a", "a2")], model.coef_[:, 2] * frame["a2"].std(ddof=0) * 2**0.5)
