"""n_features_to_select."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from viewfold import LWDR, LWDRCV, stack_views, view_importance
from viewfold._classify.selection import Reweighing
from viewfold._data.samples import Samples
from viewfold._runtime.native import core

from .problems import TIGHT

VIEWS = {"rna": slice(0, 200), "protein": slice(200, 240), "clinic": slice(240, 243)}
MARKERS = [3, 50, 120, 201, 210, 230]


def cohort(n=150, seed=0, shift=2.0):
    """Each class has one marker in each assay. The columns have mixed units."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    X = rng.normal(size=(n, 243))
    X[:, MARKERS] += shift * np.tile(np.eye(3), 2)[y]
    return X * np.geomspace(0.01, 100, 243) + 5, y


def reweighed(Z, labels, plan):
    """The method of cpp/lwdr/reweigh.h, for one group whose pool is all of it."""
    Y = np.eye(labels.max() + 1)[labels]
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    columns, shares, rounds = np.arange(Z.shape[1]), np.ones(Z.shape[1]), 0
    while len(columns) > plan.quotas[0] or rounds < plan.least_rounds:
        K = (Z[:, columns] * shares) @ Z[:, columns].T
        dual = np.linalg.solve(K + plan.ridge * np.trace(K) * np.eye(len(K)), Y)
        shares = shares * np.linalg.norm(Z[:, columns].T @ dual, axis=1)
        kept = np.argsort(-shares)[: max(plan.quotas[0], len(columns) // 2)]
        columns, shares, rounds = columns[kept], shares[kept], rounds + 1
    return np.bincount(columns, shares / shares.sum(), Z.shape[1])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("quota", "rounds"), [(1, 0), (7, 0), (90, 4)])
@pytest.mark.parametrize("n", [30, 300])
def test_the_core_follows_numpy(n, quota, rounds, store):
    labels = np.sort(np.arange(n) % 4) % 4
    Z = np.random.default_rng(0).normal(size=(n, 90)) + 0.3 * labels[:, None]
    Z, bounds = (Z - Z.mean(axis=0)) / Z.std(axis=0), np.array([0, 90])
    plan = Reweighing(bounds, np.array([quota]), rounds)
    found = core.reweigh_columns(Samples(store(Z), bounds, labels=labels), None, plan, 2)
    assert_allclose(found, reweighed(Z, labels, plan), rtol=1e-3)


@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
def test_the_markers_are_found_and_nothing_else_is_used(store):
    (X, y), (new, truth) = cohort(), cohort(300, 1)
    model = LWDR(VIEWS, n_features_to_select=6).fit(store(X), y)
    assert np.flatnonzero(model.support_).tolist() == MARKERS
    assert_array_equal(model.coef_.any(axis=0), model.support_)
    assert_array_equal(model.selection_frequency_, model.support_)
    assert len(model.named_coefficients()) == 6
    assert model.score(store(new), truth) > 0.9
    assert_allclose(model.transform(new), new @ model.coef_.T + model.intercept_, atol=1e-2)
    for narrow in (new[:, MARKERS], sparse.csr_array(new[:, MARKERS])):
        narrow = pd.DataFrame(new)[MARKERS[::-1]] if store is pd.DataFrame else narrow
        assert_allclose(model.predict_proba(narrow), model.predict_proba(new), atol=1e-9)


def test_a_signature_is_a_plain_fit_on_its_columns():
    X, y = cohort()
    model = LWDR(VIEWS, n_features_to_select=6, **TIGHT).fit(X, y)
    plain = LWDR([3, 3], beta=3, scaling="standard", **TIGHT).fit(X[:, MARKERS], y)
    assert_allclose(model.transform(X), plain.transform(X[:, MARKERS]), atol=1e-5)


@pytest.mark.parametrize(
    ("asked", "counts"),
    [
        ({"rna": 2, "protein": 5}, [2, 5, 3]),
        ({"rna": 0, "protein": 99, "clinic": 0}, [0, 40, 0]),
        (10**6, [200, 40, 3]),
    ],
)
def test_counts_by_view(asked, counts):
    support = LWDR(VIEWS, n_features_to_select=asked).fit(*cohort()).support_
    assert [support[columns].sum() for columns in VIEWS.values()] == counts


def test_interleaved_views_keep_their_columns():
    (X, y), order = cohort(), np.random.default_rng(0).permutation(243)
    views = {name: order.argsort()[columns] for name, columns in VIEWS.items()}
    model = LWDR(views, n_features_to_select=6).fit(X[:, order], y)
    assert sorted(order[model.support_]) == MARKERS
    assert model.selection_frequency_[model.support_].min() == 1
    assert_array_equal(model.predict(X[:, order][:, model.support_]), model.predict(X[:, order]))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_missing_views_and_blank_cells(store):
    (X, y), (new, truth) = cohort(240), cohort(300, 1)
    X[:60, 200:240] = X[60:90, :200] = X[100, MARKERS] = new[:150, 200:240] = np.nan
    model = LWDR(VIEWS, n_features_to_select=6).fit(store(X), y)
    assert np.flatnonzero(model.support_).tolist() == MARKERS
    chances = pickle.loads(pickle.dumps(model)).predict_proba(store(new))
    assert_allclose(chances, model.predict_proba(new[:, MARKERS]), atol=1e-9)
    assert (chances.argmax(axis=1) == truth)[:150].mean() > 0.8
    assert chances[:150].max(axis=1).mean() < chances[150:].max(axis=1).mean()


def test_a_row_with_none_of_the_signatures_views_gets_the_classes_shares():
    X, y = cohort()
    X[:30, 200:240] = np.nan
    model = LWDR(VIEWS, n_features_to_select={"rna": 0, "protein": 3, "clinic": 0}).fit(X, y)
    assert_allclose(model.predict_proba(X[:3]), 1 / 3, atol=0.05)
    with pytest.raises(ValueError, match="NaN in every view"):
        model.predict(np.nan * X[:1])


def test_a_new_cohort_needs_only_the_signatures_columns():
    X, y = cohort()
    tables = {name: pd.DataFrame(X[:, span]).add_prefix("f") for name, span in VIEWS.items()}
    X, views = stack_views(tables)
    model = LWDR(views, n_features_to_select=6).fit(X, y)
    few = {"protein": tables["protein"][["f30", "f1", "f10"]], "rna": tables["rna"]}
    new, _ = stack_views(few | {"clinic": tables["clinic"]}, like=model)
    assert list(new) == list(X.columns[MARKERS])
    assert_allclose(model.predict_proba(new), model.predict_proba(X))
    assert view_importance(model, new, y, n_repeats=1).view_names == ["rna", "protein"]


def test_weights_decide_which_rows_choose():
    (X, y), (other, _) = cohort(), cohort(seed=1, shift=0)
    other[:, 7] += 3 * (y == 0)
    both, labels = np.vstack([X, other]), np.r_[y, y]
    model = LWDR(VIEWS, n_features_to_select=1).fit(both, labels, np.repeat([1e-3, 1], 150))
    assert np.flatnonzero(model.support_).tolist() == [7]
    model = LWDR(VIEWS, n_features_to_select=4, class_weight={0: 0}).fit(X, y)
    assert np.flatnonzero(model.support_).tolist() == [50, 120, 210, 230]


def test_classes_of_one_and_two_samples_do_not_spoil_the_rest():
    (X, y), (new, truth) = cohort(), cohort(300, 1)
    y[:3] = 3, 4, 4
    assert LWDR(VIEWS, n_features_to_select=12).fit(X, y).score(new, truth) > 0.85


@pytest.mark.heavy
@pytest.mark.parametrize("selection", [10, "soft"])
def test_on_noise_nothing_claims_more_than_chance(selection):
    claimed, confidence = [], []
    for rng in map(np.random.default_rng, range(5)):
        X, y = rng.normal(size=(300, 1000)), np.arange(100) % 2
        model = LWDRCV(n_features_to_select=selection).fit(X[:100], y)
        claimed.append(model.cv_results_["left_out_accuracy"].mean())
        confidence.append(model.predict_proba(X[100:]).max(axis=1).mean())
    assert np.mean(claimed) == pytest.approx(0.5, abs=0.07)
    assert np.mean(confidence) < 0.6


@pytest.mark.heavy
def test_the_search_finds_a_few_columns_among_many_by_itself():
    rng, y = np.random.default_rng(0), np.arange(1200) % 2
    X = rng.normal(size=(1200, 4000)) + 0.9 * np.outer(y, np.arange(4000) < 20)
    model = LWDRCV().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.93
    assert_allclose(LWDR(**model.best_params_).fit(X[:200], y[:200]).coef_, model.coef_)


def test_the_search_takes_the_first_count_that_is_enough():
    model = LWDRCV(VIEWS, n_features_to_select=[1, 6, None]).fit(*cohort())
    assert model.best_params_["n_features_to_select"] == 6
    assert set(pd.DataFrame(model.cv_results_).param_n_features_to_select.dropna()) == {1, 6}


def test_folds_score_counts_as_a_grid_search_does():
    (X, y), common = cohort(90), {"cv": 3, "scoring": "neg_log_loss"}
    ours = LWDRCV(VIEWS, alphas=[0.1], betas=[0.1], n_features_to_select=[2, 6], **common)
    theirs = GridSearchCV(LWDR(VIEWS), {"n_features_to_select": [2, 6]}, **common)
    assert_allclose(*(each.fit(X, y).cv_results_["mean_test_score"] for each in (ours, theirs)))


def test_threads_change_no_bit():
    X, y = cohort(600)
    one, two = (LWDR(VIEWS, n_features_to_select="soft", n_threads=k).fit(X, y) for k in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_features_to_select": 0}, "at least 1"),
        ({"n_features_to_select": 0.5}, "a dict by view name"),
        ({"n_features_to_select": {"dna": 1}}, "but the views are"),
        ({"n_features_to_select": dict.fromkeys(VIEWS, 0)}, "leaves no feature"),
        ({"n_features_to_select": "soft", "scaling": None}, "must not be None"),
    ],
)
def test_bad_selections_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        LWDR(VIEWS, **parameters).fit(*cohort())


def test_batches_cannot_select():
    X, y = cohort()
    fitted = LWDR(n_features_to_select=3).fit(X, y).set_params(n_features_to_select=None)
    for model in (LWDR(n_features_to_select=3), fitted):
        with pytest.raises(ValueError, match="only in fit"):
            model.partial_fit(X, y)


def test_a_rare_class_keeps_its_share_where_rows_are_subsampled():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 40)), np.arange(6000) % 50 == 0
    found = LWDR(n_features_to_select=5).fit(X, y).predict_proba(rng.normal(size=(500, 40)))
    assert found[:, 1].mean() == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize("selection", [15, "soft"])
def test_rows_left_with_only_chosen_noise_are_not_sure(selection):
    rng, y, confidence = np.random.default_rng(0), np.arange(280) % 2, []
    for X in rng.normal(size=(4, 280, 505)):
        X[:, :5] += 1.5 * y[:, None]
        X[80:, :5] = np.nan
        model = LWDR([5, 500], n_features_to_select=selection).fit(X[:80], y[:80])
        confidence.append(model.predict_proba(X[80:]).max(axis=1).mean())
    assert np.mean(confidence) < 0.6


@pytest.mark.parametrize("scaling", ["cosine", "pareto"])
def test_a_view_cut_to_one_column_keeps_it(scaling):
    X, y = cohort()
    asked = {"n_features_to_select": {"rna": 1, "protein": 1, "clinic": 0}}
    found, wanted = (LWDR(VIEWS, scaling=x, **asked).fit(X, y) for x in (scaling, "standard"))
    assert_allclose(found.coef_, wanted.coef_)


def test_unused_columns_change_no_answer():
    X, y = cohort()
    model = LWDR(VIEWS, n_features_to_select=6).fit(X, y)
    X[:, MARKERS[3:]] = np.nan
    assert_allclose(model.predict_proba(X), model.predict_proba(X[:, MARKERS]))


def test_an_absent_column_of_the_signature_is_named_alone():
    X, y = cohort()
    X = pd.DataFrame(X).add_prefix("f")
    with pytest.raises(ValueError, match=r"1 absent \['f3'\], 0 unseen"):
        LWDR(VIEWS, n_features_to_select=6).fit(X, y).predict(X.iloc[:, MARKERS[1:]])
