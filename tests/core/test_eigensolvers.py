"""The dense eigensolvers, and the shrinking of singular values, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from tests.core.parts import parts

SIZES = [1, 2, 3, 10, 21, 70]


def with_singular_values(values, rows, cols, rng):
    left, right = (np.linalg.qr(rng.normal(size=(n, len(values))))[0] for n in (rows, cols))
    return left * values @ right.T


def hard_matrices(n):
    """Eight symmetric matrices of norm at most one."""
    rng = np.random.default_rng(n)
    basis = np.linalg.qr(rng.normal(size=(n, n)))[0]
    beside = np.eye(n, k=1)
    matrices = [
        rng.normal(size=(n, n)),
        np.zeros((n, n)),
        np.diag(rng.normal(size=n)),
        np.ones((n, n)),
        basis * (np.arange(n) % 2) @ basis.T,  # repeated eigenvalues
        basis * np.geomspace(1, 1e-30, n) @ basis.T,
        np.diag(abs(np.arange(n) - (n - 1) / 2)) + 2 * beside,  # Wilkinson's close pairs
        beside * (np.arange(n) % 4 > 0),  # separate blocks, with a zero diagonal
    ]
    return [(m + m.T) / max(np.linalg.norm(m + m.T), 1) for m in matrices]


def check_eigenpairs(matrix, values, vectors):
    assert_allclose(np.sort(values), linalg.eigvalsh(matrix), rtol=0, atol=1e-13)
    assert_allclose(vectors.T @ vectors, np.eye(len(matrix)), rtol=0, atol=1e-13)
    assert_allclose(matrix @ vectors, vectors * values, rtol=0, atol=1e-13)


def check_batch(matrices, size):
    found = parts.eigen_batch([np.triu(matrix) for matrix in matrices], size)
    for matrix, (values, rows, squared) in zip(matrices, found, strict=True):
        check_eigenpairs(matrix, values, rows.T)
        assert_allclose(squared, matrix @ matrix, rtol=0, atol=1e-13)


@pytest.mark.parametrize("n", SIZES)
def test_a_batch_of_hard_matrices(n):
    check_batch(hard_matrices(n), n)


@pytest.mark.parametrize("kind", range(8))
def test_a_batch_that_is_not_full_and_mixes_sizes(kind):
    check_batch([hard_matrices(n)[kind] for n in SIZES], max(SIZES))


def test_nan_stays_in_its_own_lane():
    matrix = hard_matrices(4)[0]
    (values, rows, _), (spoiled, _, _) = parts.eigen_batch([matrix, matrix * np.nan], 4)
    check_eigenpairs(matrix, values, rows.T)
    assert np.isnan(spoiled).all()


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_one_matrix_has_its_largest_eigenvalue_first(n, scale):
    for matrix in hard_matrices(n):
        values, vectors = parts.dense_eigenpairs(scale * matrix)
        check_eigenpairs(matrix, values / scale, vectors)
        assert (np.diff(values) <= 0).all()


def test_one_matrix_with_nan_is_refused():
    with pytest.raises(ValueError, match="not finite"):
        parts.dense_eigenpairs(np.full((3, 3), np.nan))


@pytest.mark.parametrize("sizes", [[5], [1, 2, 300], [1, 4, 11, 12, 13, 50] * 2, [30, 45] * 20])
@pytest.mark.parametrize("threshold", [2, 0.1, 1e-3, 1e-6, 1e-10, 1e-15, 0])
def test_shrinking_keeps_the_precision_of_small_singular_values(sizes, threshold):
    rng, c = np.random.default_rng(len(sizes)), len(sizes)
    spectra = [
        lambda n: np.geomspace(1, 1e-14, n),
        lambda n: np.r_[1, np.full(n - 1, 1e-9)],
        lambda n: rng.uniform(size=n),
        lambda n: np.arange(n) < 2,
        np.zeros,
    ]
    blocks = [
        with_singular_values(spectra[j % 5](min(size, c)), size, c, rng)
        for j, size in enumerate(sizes)
    ]
    expected, norm = [], 0
    for block in blocks:
        u, values, vt = linalg.svd(block, full_matrices=False, lapack_driver="gesvd")
        kept = np.maximum(values - threshold, 0)
        expected.append(u * kept @ vt)
        norm += kept.sum()
    arguments = np.vstack(blocks), np.cumsum([0, *sizes]), threshold
    shrunk, found_norm = parts.shrink(*arguments, 2)
    # Large thresholds are applied to squared singular values, which have fewer digits.
    tolerance = 1e-12 if threshold >= 1e-3 else 2e-14
    assert_allclose(shrunk, np.vstack(expected), rtol=0, atol=tolerance)
    assert found_norm == pytest.approx(norm, rel=1e-12)
    assert_array_equal(shrunk, parts.shrink(*arguments, 1)[0])
