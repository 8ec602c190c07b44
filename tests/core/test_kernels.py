import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from viewfold._runtime.native import core


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("n", "m", "width", "count"), [(1, 1, 1, 1), (50, 17, 3, 2), (99, 130, 300, 130)]
)
def test_radial_kernels_are_those_of_scipy(container, dtype, tolerance, n, m, width, count):
    rng = np.random.default_rng(0)
    rows, basis = (rng.normal(size=(k, width)).clip(min=0) for k in (n, m))
    mixtures, offset = np.tril(rng.normal(size=(count, m))), rng.normal(size=count)
    kernel, table = (
        ("rbf", 1 / width, container(basis.astype(dtype))),
        np.zeros((n, count + 2), dtype),
    )

    core.radial_product(*kernel, container(rows), None, mixtures, offset, table[:, 1:-1], 2)
    wanted = np.exp(-cdist(rows, basis, "sqeuclidean") / width) @ mixtures.T - offset
    assert_allclose(table, np.pad(wanted, [(0, 0), (1, 1)]), atol=tolerance)
    gram = core.radial_gram(*kernel, np.empty((m, m), dtype), 2)
    assert_allclose(gram, np.exp(-cdist(basis, basis, "sqeuclidean") / width), atol=tolerance)


@pytest.mark.parametrize("rank", [1, 7, 120])
def test_the_independent_rows_span_the_matrix(rank):
    factor = np.random.default_rng(0).normal(size=(150, rank))
    matrix = factor @ factor.T
    found = core.independent_rows(matrix.copy(), 1e-8, 2)
    columns = matrix[:, found.rows] @ found.inverse_root
    assert len(found.rows) == rank
    assert_allclose(columns @ columns.T, matrix, atol=1e-8)


@pytest.mark.parametrize(
    "out", [np.empty((3, 2)), np.empty((3, 3), np.float32), np.empty((3, 3), order="F")]
)
def test_an_output_that_cannot_be_filled_in_place_is_refused(out):
    with pytest.raises(ValueError, match="output"):
        core.radial_gram("rbf", 1.0, np.eye(3), out, 1)
