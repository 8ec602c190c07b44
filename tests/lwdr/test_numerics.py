"""The solvers' schedules, and the limits that tell data from rounding error."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from bench.reference import lwdr as reference
from viewfold import LWDR
from viewfold._data.samples import sorting_order

from .problems import TIGHT, assert_close, make_views

RAW = {"scaling": None, "fit_intercept": False}


@pytest.mark.parametrize(
    ("alpha", "beta", "gamma"),
    [(0.1, 0.1, 1), (0.009, 0.001, 0.01), (0.9, 0.1, 1), (0.5, 0.001, 1), (0.1, 100, 1)],
)
@pytest.mark.parametrize("shape", [((5, 5, 5), (14, 9, 11)), ((10, 10, 10), (3, 2, 4))], ids=str)
def test_admm_takes_the_steps_of_its_numpy_twin(shape, alpha, beta, gamma):
    # The benchmarks credit the core with all that it gains over the twin, so the schedules of the
    # penalties and the view weights must agree. These settings reset both several times.
    X, y, widths = make_views(*shape)
    wanted = reference.admm(X, y, widths, alpha, beta, gamma, tol=1e-6)
    model = LWDR(widths, alpha=alpha, beta=beta, gamma=gamma, tol=1e-6, **RAW).fit(X, y)
    assert model.n_iter_ == wanted.n_iter
    assert_close(model.coef_.T, wanted.coefficients, 1e-7)


def test_paper_solver_is_algorithm_1_once_its_penalty_has_stopped_growing():
    # In these units W is so large that its changes never fall below the paper's limit.
    X, y, widths = make_views((10, 10, 10), (3, 2, 4))
    X, params = X * 1e-9, {"alpha": 0.009, "beta": 1e-21, "gamma": 0.01, "max_iter": 400}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LWDR(widths, solver="paper", **params, **RAW).fit(X, y)
    wanted = reference.literal_algorithm_1(X, y, widths, **params)
    assert_close(model.coef_.T, wanted.coefficients, 1e-8)


@pytest.mark.parametrize("max_iter", [5, 20])
def test_paper_solver_reports_the_objective_of_its_model_while_t_is_still_zero(max_iter):
    X, y, widths = make_views((10, 10, 10), (3, 2, 4))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LWDR(widths, solver="paper", max_iter=max_iter, **RAW).fit(X, y)
    wanted = reference.objective(X, y, widths, model.coef_.T)
    assert model.objective_history_[-1] == pytest.approx(wanted, rel=0.02)


@pytest.mark.parametrize(
    ("dtype", "size", "must_solve"),
    [
        (np.float32, 100, True),
        (np.float32, 300, True),
        (np.float64, 3e4, True),
        (np.float64, 1e7, False),
    ],
)
def test_nearly_collinear_columns_never_get_a_false_certificate(dtype, size, must_solve):
    for seed in range(20):
        X, y, widths = make_views((10, 10, 10), (3, 4), seed)
        X = (X + size * X[:, :2] @ np.random.default_rng(seed).normal(size=(2, 7))).astype(dtype)
        try:
            model = LWDR(widths, **RAW).fit(X, y)
        except ValueError, ConvergenceWarning:
            if must_solve:
                raise
        else:
            reached = reference.objective(X, y, widths, model.coef_.T)
            assert model.objective_history_[-1] == pytest.approx(reached, rel=2e-4)


def test_rounding_ends_a_fit_only_if_it_puts_the_tolerance_out_of_reach():
    # Rows that come with two labels make the dual large, and with it the allowance for rounding.
    X, y, _ = make_views((5, 5, 5), (14,))
    X, y = np.vstack([X, X[:3]]), np.r_[y, (y[:3] + 1) % 3]
    model = LWDR(alpha=0.09, beta=1e-9, gamma=0.1, kernel="rbf", scaling="standard", tol=0)
    with pytest.warns(ConvergenceWarning, match="Rounding error keeps it there"):
        model.fit(X, y)
    # The gap falls slowly, so this one is just under four times that allowance.
    gap = model.dual_gap_
    assert model.set_params(tol=0.75 * gap).fit(X, y).dual_gap_ <= 0.75 * gap
    with pytest.warns(ConvergenceWarning, match="Rounding error keeps it there"):
        model.set_params(tol=0.2 * gap).fit(X, y)


@pytest.mark.parametrize("extra", [np.zeros_like, np.copy])
def test_empty_or_repeated_views_do_not_slow_the_view_weights(extra):
    X, y, widths = make_views((10, 10, 10), (3, 2, 4))
    model = LWDR(widths, scaling="standard", beta=3, tol=1e-8)
    plain = model.fit(X, y).n_iter_
    assert model.set_params(views=widths * 2).fit(np.c_[X, extra(X)], y).n_iter_ < 1.5 * plain


@pytest.mark.parametrize(("total", "are_counts"), [(2.9, False), (3.1, True)])
def test_weights_are_counts_once_they_come_to_a_sample_a_class(total, are_counts):
    X, y, widths = make_views()
    weights = np.full(len(y), total / len(y))
    found = LWDR(widths, scaling="standard", **TIGHT).fit(X, y, weights).coef_
    # Counting every row w times scales the penalties by these powers of w.
    w = weights[0] if are_counts else 1
    penalties = {"alpha": 0.1 / w**0.5, "beta": 0.1 / w, "gamma": 1 / w**0.5}
    assert_close(found, LWDR(widths, scaling="standard", **penalties, **TIGHT).fit(X, y).coef_)


@pytest.mark.parametrize("n_groups", [2**15, 2**15 + 1, 2**17])
def test_rows_are_sorted_into_more_groups_than_16_bits_can_number(n_groups):
    codes = np.random.default_rng(0).permutation(2 * n_groups) // 2
    assert_array_equal(sorting_order(codes), codes.argsort(kind="stable"))


def test_a_column_that_varies_only_in_its_last_digit_is_constant():
    X, y, widths = make_views()
    X[:, 0] = np.where(y == 0, 0.1 + 0.2, 0.3)
    X[:, 1] = 1 + 6 * np.finfo(float).eps * (y - 1)
    assert not LWDR(widths, scaling="standard").fit(X, y).coef_[:, :2].any()


def test_a_column_that_varies_only_in_its_last_two_digits_is_read():
    y = np.arange(40) % 2
    X = 2.0**52 + 100 * y[:, None]
    assert LWDR().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_any_units_whose_squares_can_be_summed_are_accepted(unit):
    X, y, widths = make_views((300, 200))
    assert_close(LWDR(widths).fit_transform(X * unit, y), LWDR(widths).fit_transform(X, y))


def test_values_whose_squares_are_finite_but_cannot_be_summed_are_refused():
    X, y, widths = make_views((300, 200))
    with pytest.raises(ValueError, match="too large to square"):
        LWDR(widths).fit(X * 1e153, y)


def test_new_rows_are_scored_until_their_scores_would_overflow():
    X, y, widths = make_views()
    model = LWDR(widths, scaling="standard").fit(X * 1e-30, y)
    assert np.isfinite(model.decision_function(X * 1e60)).all()
    with pytest.raises(ValueError, match="features overflow"):
        model.decision_function(X * 1e125)


def test_a_kernel_that_is_constant_but_for_rounding_adds_nothing():
    X, y, widths = make_views()

    def flat(A, B):
        return 1 + 1e-15 * A @ B.T

    model = LWDR(widths, scaling="standard", kernel={"view0": flat}, **TIGHT).fit(X, y)
    without = LWDR(widths[1:], scaling="standard", **TIGHT).fit(X[:, 4:], y)
    assert_close(model.transform(X), without.transform(X[:, 4:]), 1e-5)


def test_a_kernel_with_a_large_constant_part_is_still_read():
    X, y, widths = make_views()
    model = LWDR(widths, scaling="standard", kernel=lambda A, B: 1e9 + A @ B.T)
    wanted = LWDR(widths, scaling="standard").fit_transform(X, y)
    assert_close(model.fit_transform(X, y), wanted, 1e-3)


def test_a_kernel_may_be_as_asymmetric_as_float32_makes_it_but_no_more():
    X, y, widths = make_views()

    def skewed(A, B, error):
        return linear_kernel(A, B) * np.random.default_rng(0).uniform(
            1 - error, 1, (len(A), len(B))
        )

    model = LWDR(widths, scaling="standard", kernel=skewed, kernel_params={"error": 1e-5})
    wanted = LWDR(widths, scaling="standard").fit_transform(X, y)
    assert_close(model.fit_transform(X, y), wanted, 1e-2)
    with pytest.raises(ValueError, match="not symmetric"):
        model.set_params(kernel_params={"error": 1e-3}).fit(X, y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rbf_fades_out_the_columns_that_rest_on_under_two_rows(container):
    X, y, _ = make_views((20, 20), (7,))
    X[:, :4] = 0
    X[0, 0], X[1:3, 1], X[3:5, 2], X[5:8, 3] = 1, [1, 0.6], 1, 1
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    rows_behind = len(y) / (Z**4).mean(axis=0)
    Z *= np.sqrt(np.clip(rows_behind - 1, 0, 1))
    params = {"gamma": 1 / (2 * Z.var(axis=0).sum())}
    wanted = LWDR(scaling=None, kernel=rbf_kernel, kernel_params=params, **TIGHT).fit(Z, y)
    model = LWDR(scaling="standard", kernel="rbf", **TIGHT).fit(container(X), y)
    assert_close(model.transform(X), wanted.transform(Z))


@pytest.mark.parametrize("params", [{}, {"beta": 1e5}, {"scaling": None}, {"beta": 1e-6}])
@pytest.mark.parametrize("rank", [6, 300])
def test_many_wide_rows_are_solved_in_single_precision_within_the_gap(rank, params):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = (rng.normal(size=(300, rank)) + np.eye(3, rank)[y]) @ rng.normal(size=(rank, 400)) + 1e7
    model, tight = (LWDR([150, 250], tol=tol, **params).fit(X, y) for tol in (1e-4, 1e-8))
    assert model.coef_.dtype == model.transform(X).dtype == np.float64
    excess = model.objective_history_[-1] / tight.objective_history_[-1] - 1
    assert -1e-5 < excess < model.dual_gap_ + 1e-6
    assert np.abs(model.transform(X) - tight.transform(X)).max() < 0.02
