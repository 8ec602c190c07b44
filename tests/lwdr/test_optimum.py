import itertools

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from bench.common import data
from bench.reference import lwdr as reference
from viewfold import LWDR

from .problems import TIGHT, assert_close, cvxpy_objective, make_views

SHAPES = {
    "sample space": ((5, 5, 5), (14, 9, 11)),
    "feature space": ((10, 10, 10), (3, 2, 4)),
    "reduced": ((24, 22, 3), (2, 1, 2)),
    "one view": ((6, 6, 6), (7,)),
    "two classes": ((7, 9), (12, 8)),
    "unequal classes": ((1, 3, 16), (9, 9, 9)),
}


def check_against_cvxpy(X, y, model, weights=None):
    model.fit(X, y, sample_weight=weights)
    best = cvxpy_objective(X, y, model, weights)
    reached = cvxpy_objective(X, y, model, weights, at_model=True)
    reported = model.objective_history_[-1]
    slack = 2e-7 * best  # CVXPY's own accuracy
    assert best - slack <= reached <= reported + slack
    assert reported - best <= model.dual_gap_ * reported + slack
    return reported / best - 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_objective_is_the_optimum(shape, intercept, weighted):
    X, y, widths = make_views(*SHAPES[shape])
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    model = LWDR(widths, scaling=None, fit_intercept=intercept)
    assert check_against_cvxpy(X + 0.5, y, model, weights) <= 1e-4
    assert model.dual_gap_ <= 1e-4


@pytest.mark.parametrize("shape", ["sample space", "feature space"])
@pytest.mark.parametrize(
    "params",
    [
        {"alpha": 0},
        {"learn_view_weights": False},
        {"alpha": 1e-3, "beta": 0.01, "gamma": 0.01},
        {"alpha": 1, "beta": 10, "gamma": 100},
    ],
    ids=str,
)
def test_other_settings_reach_the_optimum(shape, params):
    X, y, widths = make_views(*SHAPES[shape], seed=2)
    assert check_against_cvxpy(X, y, LWDR(widths, scaling=None, **params)) <= 1e-4


@pytest.mark.parametrize("solver", ["admm", "paper"])
@pytest.mark.parametrize("max_iter", [1, 2, 4])
def test_gap_bounds_the_error_far_from_the_optimum(solver, max_iter):
    X, y, widths = make_views(*SHAPES["sample space"])
    model = LWDR(widths, scaling=None, solver=solver, max_iter=max_iter)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert check_against_cvxpy(X, y, model) > 1e-4
    assert model.n_iter_ == max_iter


@pytest.mark.parametrize("shape", ["sample space", "feature space", "reduced"])
@pytest.mark.parametrize("max_iter", [1, 5, 20, 500])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_paper_solver_is_algorithm_1(shape, max_iter):
    X, y, widths = make_views(*SHAPES[shape])
    wanted = reference.literal_algorithm_1(X, y, widths, 0.05, 0.2, 0.5, max_iter)
    model = LWDR(widths, alpha=0.05, beta=0.2, gamma=0.5, scaling=None, fit_intercept=False)
    model.set_params(solver="paper", max_iter=max_iter).fit(X, y)
    assert model.n_iter_ == wanted.n_iter
    assert_close(model.coef_.T, wanted.coefficients, 1e-8)
    assert_close(model.view_weights_, wanted.view_weights, 1e-8)


@pytest.mark.parametrize("shape", ["sample space", "feature space"])
def test_benchmark_baselines_solve_the_same_problem(shape):
    X, y, widths = make_views(*SHAPES[shape])
    literal = reference.literal_algorithm_1(X, y, widths, 0.1, 0.1, 1.0, 500)
    assert_close(reference.algorithm_1(X, y, widths).coefficients, literal.coefficients, 1e-8)
    model = LWDR(widths, scaling=None, fit_intercept=False)
    value = reference.objective(X, y, widths, reference.admm(X, y, widths).coefficients)
    assert value == pytest.approx(cvxpy_objective(X, y, model), rel=1e-4)


@pytest.mark.parametrize("sizes", [(3,) * 40, (40,) * 20, (150, 70)])
def test_many_or_large_classes_match_numpy(sizes):
    X, y, widths = make_views(sizes, (70, 30, 45))
    model = LWDR(widths, scaling=None, fit_intercept=False, **TIGHT).fit(X, y)
    assert_close(model.coef_.T, reference.admm(X, y, widths, tol=1e-12).coefficients, 1e-5)


@pytest.mark.parametrize("scaling", ["auto", None])
def test_converges_over_the_papers_grid(data_dir, scaling):
    digits = data.load_classification(data_dir, "Handwritten")
    train, _ = next(digits.cv.split(digits.data, digits.target))
    X, y = digits.data[train], digits.target[train]
    for alpha, beta, gamma in itertools.product(10.0 ** np.arange(-3, 4), repeat=3):
        model = LWDR(digits.views, alpha=alpha, beta=beta, gamma=gamma, scaling=scaling)
        bound = min(gamma, np.sqrt(10))
        if alpha < bound:
            assert model.fit(X, y).dual_gap_ <= 1e-4
        else:
            with pytest.raises(ValueError, match=f"optimal model is zero.*= {bound:.6g}"):
                model.fit(X, y)


def test_paper_solver_only_warns_of_a_zero_optimum():
    X, y, widths = make_views()
    with pytest.warns(UserWarning, match="optimal model is zero"):
        model = LWDR(widths, alpha=0.1, gamma=0.01, solver="paper").fit(X, y)
    assert np.abs(model.transform(X)).max() < 0.05


def test_a_class_that_vanishes_alone_is_named():
    X, y, widths = make_views((20, 20, 1))
    with pytest.warns(UserWarning, match=r"Classes \[2\] weigh so little"):
        model = LWDR(widths, alpha=1.5, gamma=10).fit(X, y)
    assert model.dual_gap_ <= 1e-4
