from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold

from viewfold import LWDR, LWDRCV
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

from .problems import TIGHT, assert_close, make_views

GRID = {
    "kernel": ["linear", "rbf"],
    "scaling": ["standard", None],
    "alpha": [0, 0.1],
    "beta": [0.1, 3],
}


@pytest.mark.parametrize(
    ("options", "groups"),
    [({"cv": 3}, None), ({"scoring": "roc_auc"}, None), ({"cv": GroupKFold(2)}, np.arange(60) % 4)],
)
def test_folds_give_the_scores_of_a_grid_search(options, groups):
    X, y, widths = make_views((30, 30), signal=0.5)
    lists = {f"{name}s": values for name, values in GRID.items()}
    model = LWDRCV(widths, **lists, **options, tol=1e-9).fit(X, y, groups=groups)
    search = GridSearchCV(LWDR(widths, tol=1e-9), GRID, **options).fit(X, y, groups=groups)
    order = [search.cv_results_["params"].index(each) for each in model.cv_results_["params"]]
    for key in ("mean_test_score", "std_test_score", "split1_test_score"):
        assert_allclose(model.cv_results_[key], search.cv_results_[key][order], atol=1e-12)
    assert model.best_score_ == pytest.approx(search.best_score_)


@pytest.mark.parametrize("space", ["sample", "feature"])
def test_closed_form_equals_leaving_each_row_out(space):
    X, y, _ = make_views((5, 4, 6), (20,))
    X, y = X[y.argsort()], np.sort(y)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    roots, Y = np.sqrt(weights), np.eye(3)[y]
    Z = roots[:, None] * (X - np.average(X, 0, weights))
    targets = Samples(X, np.array([0, 20]), labels=y, weights=weights, classes=np.arange(3))
    targets.class_factors, plain = np.ones(3), LWDR(learn_view_weights=False).fit(X, y)
    job = replace(plain._model_.settings, solver="ridge", beta=0.7 / 4), np.ones(1), True
    if space == "sample":
        found = core.solve_in_sample_space((Z @ Z.T)[None], targets, *job, False, None).left_out
    else:
        centring = Scaling(None, (False,), np.average(X, 0, weights))
        found = core.solve_in_feature_space(targets, centring, False, *job, None, None).left_out
    squares = []
    leads = []
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        mean = np.average(X[rest], 0, weights[rest])
        A = roots[rest, None] * (X[rest] - mean)
        W = np.linalg.solve(A.T @ A + 0.7 * np.eye(20), A.T @ (roots[:, None] * Y)[rest])
        features = (X[i] - mean) @ W
        squares.append(features @ features)
        leads.append(features[y[i]] - np.delete(features, y[i]).max())
    assert_close(found.margins, leads / np.sqrt(squares + np.mean(squares)), 1e-9)
    assert found.mean_margin == pytest.approx(np.average(found.margins, weights=weights))


def test_the_winner_of_listed_kernels_is_an_ordinary_fit():
    X, y, widths = make_views((15, 15, 15))
    model = LWDRCV(widths, kernels=["linear", "rbf"], **TIGHT).fit(X, y)
    results = pd.DataFrame(model.cv_results_)
    assert len(results) == 36
    assert results.loc[model.best_index_, "rank_test_score"] == 1
    assert results.loc[results["mean_test_score"].idxmax(), "params"] == model.best_params_
    assert_array_equal(
        model.transform(X), LWDR(widths, **model.best_params_, **TIGHT).fit_transform(X, y)
    )


def test_defaults_average_two_ordinary_fits():
    X, y, widths = make_views((15, 15, 15))
    model, new = LWDRCV(widths, **TIGHT).fit(X, y), X + 0.3
    new[::3, :4] = np.nan
    assert model.cv_results_["rank_test_score"][model.best_index_] == 1
    assert model.averaged_params_[0] == model.best_params_
    assert {each["kernel"] for each in model.averaged_params_} == {"linear", "rbf"}
    one, two = (LWDR(widths, **each, **TIGHT).fit(X, y) for each in model.averaged_params_)
    assert_close(model.transform(new), (one.transform(new) + two.transform(new)) / 2)
    assert_close(model.view_contributions(new).sum(axis=1) + model.intercept_, model.transform(new))
    products = np.sqrt(one.predict_proba(new) * two.predict_proba(new))
    assert_close(model.predict_proba(new), products / products.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(new), products.argmax(axis=1))
    with pytest.raises(ValueError, match=r"kernels=\['linear'\]"):
        model.named_coefficients()


@pytest.mark.heavy
def test_the_width_narrows_for_fine_boundaries_and_a_useless_linear_model_is_left_out():
    X = np.random.default_rng(0).uniform(0, 8, (3000, 2))
    y = X.astype(int).sum(axis=1) % 2
    model = LWDRCV().fit(X[:1500], y[:1500])
    assert len(model.averaged_params_) == 1
    assert model.best_params_["kernel_params"]["gamma"] >= 16
    assert model.score(X[1500:], y[1500:]) > 0.88


def test_views_of_noise_overrule_the_equal_weights_of_the_gaussian_model():
    X, y = make_circles(700, noise=0.1, factor=0.5, random_state=0)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(700, 40))])
    model = LWDRCV([2] + [5] * 8).fit(X[:200], y[:200])
    assert model.best_params_["learn_view_weights"]
    assert model.score(X[200:], y[200:]) > 0.97


@pytest.mark.parametrize("n_rows", [100, pytest.param(2500, marks=pytest.mark.heavy)])
def test_a_kernel_is_chosen_where_it_is_needed(n_rows):
    X, y = make_circles(n_rows + 200, noise=0.08, factor=0.5, random_state=0)
    X = np.column_stack([X, X[:, 0] * 0])
    model = LWDRCV(alphas=[0.1], betas=[0.1], scalings=["standard"]).fit(X[200:], y[200:])
    assert model.best_params_["kernel"] == "rbf"
    assert model.score(X[:200], y[:200]) > 0.98


@pytest.mark.heavy
def test_defaults_try_the_kernel_and_smaller_betas_on_many_rows():
    X, y = make_circles(31_000, noise=0.1, factor=0.5, random_state=0)
    model = LWDRCV().fit(X[1000:], y[1000:])
    assert min(model.cv_results_["param_beta"]) == 0.001
    assert model.score(X[:1000], y[:1000]) > 0.98


def test_two_samples_a_class_are_enough():
    X, y, widths = make_views((2, 2, 2), signal=5)
    model = LWDRCV(widths).fit(X, y)
    assert np.isfinite(model.cv_results_["mean_test_score"]).all()
    assert model.cv_results_["left_out_accuracy"][model.best_index_] == pytest.approx(1)


@pytest.mark.parametrize("cv", [None, 2])
def test_a_candidate_whose_optimum_is_zero_scores_nan(cv):
    X, y, widths = make_views()
    model = LWDRCV(widths, alphas=[5, 0.1], cv=cv).fit(X, y)
    failed = np.isnan(model.cv_results_["mean_test_score"])
    assert_array_equal(failed, np.equal(model.cv_results_["param_alpha"], 5))
    assert model.best_params_["alpha"] == 0.1


@pytest.mark.parametrize(
    "params", [{"alphas": []}, {"betas": 0.1}, {"kernels": "rbf"}, {"scalings": ["auto"]}], ids=str
)
def test_a_bad_list_is_named(params):
    X, y, widths = make_views()
    with pytest.raises(ValueError, match=f"^{next(iter(params))}"):
        LWDRCV(widths, **params).fit(X, y)


class BySite:
    """A splitter that reads a column of X, and the labels by their names."""

    def split(self, X, y, groups=None):
        assert set(y) == {"a", "b"}
        for site in (0, 1):
            yield (X.site != site).to_numpy(), np.flatnonzero(X.site == site).tolist()

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2


@pytest.mark.filterwarnings("ignore:The scorer")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        make_scorer(lambda truth, found: (truth == found).mean()),
        lambda model, X, y: model.beta + (model.predict(X.loc[y.index]) == y).mean(),
    ],
)
def test_splitters_and_scorers_get_what_a_grid_search_gives_them(scoring, weighted):
    rng, y = np.random.default_rng(0), pd.Series(["a", "b"] * 30, range(100, 160))
    X = pd.DataFrame(rng.normal(size=(60, 5)), y.index).add(y == "a", axis=0).add_prefix("g")
    X["site"], betas = np.arange(60) // 30, [0.1, 3]
    weights = {"sample_weight": rng.integers(1, 4, 60)} if weighted else {}
    grid = {"scalings": ["standard"], "alphas": [0.1], "betas": betas, "kernels": ["linear"]}
    ours = LWDRCV(cv=BySite(), scoring=scoring, **grid, **TIGHT).fit(X, y, **weights)
    plain = LWDR(scaling="standard", alpha=0.1, **TIGHT)
    theirs = GridSearchCV(plain, {"beta": betas}, cv=BySite(), scoring=scoring).fit(X, y, **weights)
    assert_close(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), 1e-4)
