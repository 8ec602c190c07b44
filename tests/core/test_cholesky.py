"""Cholesky factors and solves, against LAPACK's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from tests.core.parts import typed

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def system(n, columns, dtype, condition=10):
    rng = np.random.default_rng([n, columns])
    basis = np.linalg.qr(rng.normal(size=(n, n)))[0]
    matrix = basis * np.geomspace(1, 1 / condition, n) @ basis.T
    return ((matrix + matrix.T) / 2).astype(dtype), rng.normal(size=(n, columns)).astype(dtype)


def solve(matrix, b, threads=2):
    return typed("cholesky", matrix)(matrix, b, threads)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 15, 16, 17, 49, 100, 301])
@pytest.mark.parametrize("columns", [1, 3, 31, 97, 200])
def test_factor_solution_and_inverse_diagonal(n, columns, dtype):
    matrix, b = system(n, columns, dtype)
    # Only the upper triangle may be used.
    factor, solution, diagonal = solve(matrix + np.tril(np.full_like(matrix, np.nan), -1), b)
    exact, tolerance = matrix.astype(float), 200 * np.finfo(dtype).eps
    expected = linalg.solve(exact, b)
    assert_allclose(np.triu(factor), linalg.cholesky(exact), rtol=0, atol=tolerance)
    assert_allclose(solution, expected, rtol=0, atol=tolerance * abs(expected).max())
    assert_allclose(diagonal, linalg.inv(exact).diagonal(), rtol=tolerance)


def test_an_ill_conditioned_and_badly_scaled_system_has_a_small_residual(dtype):
    eps = np.finfo(dtype).eps
    matrix, b = system(120, 5, dtype, condition=1e-3 / eps)
    scales = (2.0 ** np.random.default_rng(0).integers(-20, 20, (120, 1))).astype(dtype)
    solution = solve(scales * matrix * scales.T, scales * b)[1] * scales
    assert abs(matrix.astype(float) @ solution - b).max() < 20 * eps * abs(solution).max()


@pytest.mark.parametrize("place", [0, 8, 39])
@pytest.mark.parametrize("pivot", [0, -1, np.nan, np.inf])
def test_a_matrix_that_is_not_positive_definite_is_refused(place, pivot, dtype):
    matrix, b = system(40, 1, dtype)
    matrix[place, place] = pivot
    assert solve(matrix, b) is None


def test_the_bits_do_not_depend_on_the_threads(dtype):
    matrix, b = system(600, 200, dtype)
    one, three = solve(matrix, b, 1), solve(matrix, b, 3)
    assert_array_equal(np.triu(one[0]), np.triu(three[0]))
    assert_array_equal(one[1], three[1])
    assert_array_equal(one[2], three[2])
