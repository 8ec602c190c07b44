"""Which views shape the clusters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from viewfold import LRCCF, LRCF, LWDR, stack_views, view_importance
from viewfold._cluster.view_evidence import dependence, unbiased
from viewfold.model_selection import hide_labels

Y = np.arange(240) % 3


def assay(rng, width=60, signal=0.5):
    return rng.normal(size=(len(Y), width)) + signal * rng.normal(size=(3, width))[Y]


def fit(tables, k=3, **parameters):
    X, views = stack_views(tables)
    return LRCF(k, views=views, random_state=0, **parameters).fit(X)


INTRUDERS = {
    "noise": lambda rng: rng.normal(size=(240, 50)),
    "heavy tails": lambda rng: rng.standard_t(2, size=(240, 30)),
    "narrow noise": lambda rng: rng.uniform(size=(240, 2)),
    "sex": lambda rng: rng.integers(2, size=240),
    "age and sex": lambda rng: np.c_[rng.normal(60, 10, 240), rng.integers(2, size=240)],
    "one-hot sites": lambda rng: np.eye(12)[rng.integers(12, size=240)],
    "rare mutations": lambda rng: 1.0 * (rng.random((240, 40)) < 0.02),
    "age in steps": lambda rng: 5 * rng.integers(4, 18, 240),
    "pack-years": lambda rng: rng.exponential(size=240) * (rng.random(240) < 0.5),
    "coded blanks": lambda rng: np.where(rng.random(240) < 0.05, 999, rng.normal(60, 10, 240)),
    "noise far from zero": lambda rng: rng.normal(5, 1, size=(240, 10)),
    "several categories": lambda rng: np.hstack(
        [np.eye(k)[rng.integers(k, size=240)] for k in (2, 4, 6, 3, 5)]
    ),
    "height and weight": lambda rng: rng.normal(size=(240, 1)) + rng.normal(size=(240, 2)),
    "constant": lambda rng: np.ones((240, 3)),
}


@pytest.mark.parametrize("n_assays", [1, 3])
@pytest.mark.parametrize("name", INTRUDERS)
def test_an_unrelated_view_changes_no_cluster(name, n_assays):
    rng = np.random.default_rng(0)
    assays = [assay(rng) for _ in range(n_assays)]
    model = fit([*assays, INTRUDERS[name](rng)])
    assert_allclose(model.view_weights_, [1 / n_assays] * n_assays + [0])
    assert adjusted_rand_score(model.labels_, fit(assays).labels_) > 0.98


def test_a_cloud_of_correlated_columns_is_left_out_beside_views_that_agree():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(240, 4)) @ rng.normal(size=(4, 30)) + rng.normal(size=(240, 30))
    assert fit([assay(rng), assay(rng), cloud + 50]).view_weights_[2] == 0


def test_views_that_share_only_a_nuisance_do_not_push_out_the_clusters():
    rng = np.random.default_rng(0)
    pair = 0.5 * rng.normal(size=(240, 1)) + rng.normal(size=(2, 240, 20))
    assert adjusted_rand_score(Y, fit([assay(rng, signal=1), *pair]).labels_) > 0.95


def test_many_binary_measurements_are_a_view_like_any_other():
    rng = np.random.default_rng(0)
    symptoms = rng.random((240, 60)) < rng.choice([0.1, 0.7], (3, 60))[Y]
    assert_array_equal(fit([symptoms, INTRUDERS["height and weight"](rng)]).view_weights_, [1, 0])


def test_a_view_for_each_column_is_as_good_as_one_view():
    X = assay(np.random.default_rng(4), 40, 0.7)
    assert adjusted_rand_score(Y, fit(list(X.T)).labels_) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_a_dozen_samples_are_not_clustered_by_sex(seed):
    rng = np.random.default_rng(seed)
    assert fit([assay(rng)[:12], rng.integers(2, size=12)]).view_weights_[0] > 0.6


def test_sex_that_the_assays_do_show_still_does_not_take_over():
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=240)
    assays = [assay(rng) + 2 * sex[:, None] * (np.arange(60) < 2) for _ in range(2)]
    model = fit([*assays, sex])
    assert 0 < model.view_weights_[2] < 0.1
    assert adjusted_rand_score(Y, model.labels_) > 0.95


def test_a_narrow_view_with_clusters_of_its_own_leads():
    rng = np.random.default_rng(0)
    clear = 5 * np.eye(3)[Y] + rng.normal(size=(240, 3))
    model = fit([clear, assay(rng, signal=0.2), rng.normal(size=(240, 80))])
    assert_allclose(model.view_weights_, [0.5, 0.5, 0])
    assert adjusted_rand_score(Y, model.labels_) > 0.95


def test_a_discrete_view_leads_beside_noise():
    rng = np.random.default_rng(0)
    answers = 1.0 * (assay(rng, 16, 2) > 0)
    assert_array_equal(fit([answers, rng.normal(size=(240, 2))]).view_weights_, [1, 0])


@pytest.mark.parametrize("make", [make_moons, lambda n, **kw: make_circles(n, factor=0.5, **kw)])
def test_shapes_survive_a_view_for_each_coordinate(make):
    X, y = make(500, noise=0.04, random_state=0)
    assert adjusted_rand_score(y, fit([X[:, 0], X[:, 1]], 2).labels_) > 0.95


def test_two_views_that_part_the_samples_differently_both_stay():
    rng, first, second = np.random.default_rng(0), np.arange(240) % 2, np.arange(240) // 2 % 2
    model = fit([rng.normal(size=(240, 30)) + each[:, None] * 1.5 for each in (first, second)], 4)
    assert adjusted_rand_score(2 * first + second, model.labels_) > 0.95


def test_dependence_between_independent_columns_is_a_standard_score():
    rng = np.random.default_rng(0)
    grams = [unbiased(x @ x.T) for x in rng.normal(3, 1, size=(400, 40, 300))]
    scores = [dependence(a, b) for a, b in zip(grams[::2], grams[1::2], strict=True)]
    assert abs(np.mean(scores)) < 0.25
    assert 0.8 < np.std(scores) < 1.2


@pytest.mark.parametrize("container", [list, np.array, dict, pd.Series])
def test_given_weights_are_shares_of_the_variance(container):
    rng = np.random.default_rng(0)
    tables = {"a": assay(rng), "b": 1e3 * assay(rng, 20), "c": assay(rng, 5)}
    given = container({"c": 0, "a": 3, "b": 1} if container in (dict, pd.Series) else [3, 1, 0])
    model = fit(tables, view_weights=given, scaling="range")
    assert_allclose(model.view_weights_, [0.75, 0.25, 0])
    values = model._predictor_.space.index.values
    assert_allclose(np.add.reduceat(values.var(axis=0), [0, 60]), [1, 1 / 3])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_weight_of_zero_hides_a_view_from_the_labels_too(store):
    rng, partial = np.random.default_rng(0), hide_labels(Y, 10, random_state=0)
    weak, leak = assay(rng, signal=0.2), np.eye(3)[Y]
    X, views = store(np.c_[leak, weak]), {"weak": slice(3, None), "leak": slice(3)}
    model = LRCCF(views=views, view_weights={"leak": 0}, random_state=0).fit(X, partial)
    assert_array_equal(model.predict_proba(X), model.predict_proba(store(np.c_[leak[::-1], weak])))
    assert (model.transduction_ == Y).mean() < 0.95


def test_the_choices_can_be_given_back():
    rng = np.random.default_rng(0)
    tables = [assay(rng), assay(rng), Y + rng.normal(size=240), rng.normal(size=(240, 20))]
    model = fit(tables)
    again = fit(tables, scaling=model.scaling_, view_weights=model.view_weights_)
    assert_allclose(again.embedding_, model.embedding_, atol=1e-6)


@pytest.mark.parametrize("scaling", ["auto", "cosine", "standard"])
def test_a_view_that_is_left_out_is_rebuilt_in_its_own_units(scaling):
    rng = np.random.default_rng(0)
    X = np.c_[assay(rng, signal=2), 50 + 20 * np.eye(3)[Y] + rng.normal(size=(240, 3))]
    model = LRCF(3, views=[60, 3], view_weights=[1, 0], scaling=scaling, random_state=0).fit(X)
    assert_allclose(model.inverse_transform(model.embedding_)[:, 60:], X[:, 60:], rtol=0.15)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("equal", '"auto", a list'),
        ([1], "1 entries for the 2 views"),
        ([1, -1], "zero or more"),
        ([0, 0], "every view"),
        ({"rna": 1}, "but the views are"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        fit([np.eye(8), np.eye(8)], view_weights=weights)


@pytest.mark.parametrize("kind", [LRCF, LRCCF])
def test_importance_needs_no_labels(kind):
    rng = np.random.default_rng(0)
    X, views = stack_views([assay(rng, signal=1), rng.normal(size=(240, 20))])
    model = kind(3, views=views, random_state=0).fit(X, hide_labels(Y, 5, random_state=0))
    found = view_importance(model, X, n_repeats=2)
    assert found.score == 1
    assert_allclose(found.importances_mean, [1, 0], atol=0.05)
    with pytest.raises(ValueError, match="needs y"):
        view_importance(LWDR(views).fit(X, Y), X)


def test_importance_without_labels_sees_the_clusters_that_have_no_class():
    rng, partial = np.random.default_rng(0), np.where(np.isin(np.arange(240), [0, 3]), 0, -1)
    X, views = stack_views([assay(rng, signal=1), rng.normal(size=(240, 20))])
    model = LRCCF(3, views=views, random_state=0).fit(X, partial)
    assert_allclose(view_importance(model, X, n_repeats=1).importances_mean, [1, 0], atol=0.05)
