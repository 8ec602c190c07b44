"""The SciPy calls that the stand-ins make."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import ThreadpoolController

# Loose, since the core's own solver stops early too.
TOLERANCE = 1e-3
POOLS = ThreadpoolController()


def eigenpairs(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    factor: np.ndarray,
    count: int,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs of a CSR matrix plus FFᵀ, largest first."""
    graph = sparse.csr_array((values, columns, starts), shape=(len(start), len(start)))
    total = LinearOperator(graph.shape, lambda x: graph @ x + factor @ (x @ factor), dtype=float)
    # More BLAS threads would compete with those of the core, which are waiting.
    with POOLS.limit(limits=1, user_api="blas"):
        found, vectors = eigsh(
            total if factor.size else graph, count, which="LA", v0=start, tol=TOLERANCE
        )
    return found[::-1], vectors[:, ::-1]
