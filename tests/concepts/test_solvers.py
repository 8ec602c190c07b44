"""Both solvers against the NumPy reference, and the properties that every fit must have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from bench.reference import concepts as reference
from tests.concepts.problems import BOTH, blobs, documents, first_labels, fit, reference_problem
from viewfold import LRCCF, LRCF

MODELS = [("local", 10), ("local", 0), ("laplacian", 3), ("laplacian", 0), (None, 0)]
SOLVERS = ["coordinate", "multiplicative"]


def data(name):
    if name.startswith("sparse"):
        X, y = documents(60)
        X.data *= np.random.default_rng(0).uniform(-0.5 if "signed" in name else 0.5, 1, X.nnz)
        return X, y
    return blobs(60, 80 if "wide" in name else 8, signed="signed" in name)


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize(("regularizer", "orthogonality"), MODELS)
@pytest.mark.parametrize(
    "name", ["tall", "tall signed", "wide", "wide signed", "sparse", "sparse signed"]
)
def test_multiplicative_updates_match_numpy(name, regularizer, orthogonality, kind):
    X, y = data(name)
    codes = first_labels(y) if kind is LRCCF else np.full(len(y), -1)
    a, rng = reference.constraint_matrix(codes), np.random.default_rng(1)
    w, z = rng.uniform(0, 0.2, (len(y), 3)), rng.uniform(0, 0.2, (a.shape[1], 3))
    params = {"regularizer": regularizer, "orthogonality": orthogonality, "scaling": None}
    params["alpha"] = 0.01  # these clusters are clean, and λ would magnify the oracle's rounding
    model = fit(kind, X, y, init=(w, a @ z), solver="multiplicative", tol=0, max_iter=30, **params)
    problem = reference_problem(model, X, codes)
    expected_w, expected_v = problem.multiplicative(w, z, 30)
    assert_allclose(model.concept_weights_, expected_w, rtol=1e-8, atol=1e-12)
    assert_allclose(model.embedding_, expected_v, rtol=1e-8, atol=1e-12)
    last_terms = [history[-1] for history in model.objective_terms_.values()]
    assert_allclose(last_terms, problem.terms(expected_w, expected_v), rtol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("regularizer", "orthogonality"), MODELS)
@pytest.mark.parametrize("seed", range(8))
def test_objective_falls_and_constraints_hold(seed, regularizer, orthogonality, solver):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(20, 70), rng.integers(2, 6)
    X, y = blobs(n, rng.integers(1, 60), k, seed, signed=seed % 2, spread=rng.uniform(0.3, 3))
    kind, init = BOTH[seed // 2 % 2], ["spectral", "random"][seed // 4]
    params = {"regularizer": regularizer, "orthogonality": orthogonality, "scaling": None}
    alpha = 10 ** rng.uniform(-3, 2)
    model = fit(kind, X, y, init=init, solver=solver, alpha=alpha, tol=0, max_iter=12, **params)
    history, w, v = model.objective_history_, model.concept_weights_, model.embedding_
    assert len(history) == model.n_iter_ + 1 == 13
    assert np.diff(history).max() <= 1e-10 * history[0]
    assert history[-1] < history[0]
    assert min(w.min(), v.min()) >= 0
    terms = reference_problem(model, X).terms(w, v)
    assert_allclose(history[-1], terms.sum(), atol=1e-9 * history[0])
    assert_allclose(terms[0], np.square(X - v @ model.components_).sum(), atol=1e-9 * history[0])
    for c in range(k if kind is LRCCF else 0):
        assert len(np.unique(v[first_labels(y) == c], axis=0)) == 1


@pytest.mark.parametrize("name", ["tall", "wide signed", "sparse"])
@pytest.mark.parametrize("regularizer", ["local", "laplacian"])
def test_coordinate_solver_ends_at_a_stationary_point(name, regularizer):
    X, y = data(name)
    model = fit(LRCF, X, y, regularizer=regularizer, alpha=0.1, scaling=None, tol=0, max_iter=400)
    problem, w, v = reference_problem(model, X), model.concept_weights_, model.embedding_
    kw, kv, overlaps = problem.kernel.times(w), problem.kernel.times(v), v.T @ v
    gradients = [
        kw @ overlaps - kv,
        v @ (w.T @ kw) - kw + problem.penalty @ v + problem.stiffness * v @ (overlaps - np.eye(3)),
    ]
    for factor, gradient in zip((w, v), gradients, strict=True):
        assert np.abs(np.minimum(factor, gradient / np.abs(kv).max())).max() < 1e-4


@pytest.mark.parametrize("regularizer", ["local", None])
def test_coordinate_solver_passes_a_thousand_multiplicative_updates(regularizer):
    X, y = blobs(80, 30, signed=False, spread=2)
    params = {"regularizer": regularizer, "init": y, "tol": 0}
    slow = fit(LRCF, X, y, solver="multiplicative", max_iter=1000, **params)
    fast = fit(LRCF, X, y, max_iter=50, **params)
    assert fast.objective_history_[-1] <= slow.objective_history_[-1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("scaling", ["auto", "standard", "cosine", None])
def test_sparse_equals_dense(scaling, kind, solver):
    words, y = documents()
    mixed = sparse.hstack([words, sparse.csr_array(blobs(120, 4)[0] + 9)], format="csr")
    for X, views in [(words, None), (mixed, [400, 4]), (sparse.csr_array(blobs(120)[0]), [5, 7])]:
        params = {"views": views, "scaling": scaling, "solver": solver, "tol": 0, "max_iter": 5}
        a, b = fit(kind, X, y, **params), fit(kind, X.toarray(), y, **params)
        assert_allclose(a.embedding_, b.embedding_, atol=1e-8)
        assert_allclose(a.transform(X.toarray()), b.transform(X), atol=1e-8)
        assert_array_equal(a.labels_, b.labels_)


def test_no_tolerance_ends_no_higher_than_a_small_one():
    X, y = documents(200)
    loose, full = fit(LRCF, X, y, tol=1e-8), fit(LRCF, X, y, tol=0, max_iter=60)
    assert full.objective_history_[-1] <= loose.objective_history_[-1] * (1 + 1e-9)


def test_a_formed_kernel_gives_the_same_graph_as_the_features():
    X, y = blobs(60, 200, spread=3)
    model = fit(LRCF, X, y, scaling=None, alpha=0.01)
    terms = reference_problem(model, X).terms(model.concept_weights_, model.embedding_)
    assert_allclose([history[-1] for history in model.objective_terms_.values()], terms)


def test_running_out_of_iterations_warns():
    X, y = blobs(spread=2)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert fit(LRCF, X, y, solver="multiplicative", max_iter=2).n_iter_ == 2


def test_progress_bar_only_when_verbose(capsys):
    X, y = blobs()
    fit(LRCF, X, y)
    assert capsys.readouterr().err == ""
    fit(LRCF, X, y, verbose=True)
    assert "objective=" in capsys.readouterr().err
