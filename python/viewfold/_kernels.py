"""Kernels other than the linear one, between blocks of rows that are already scaled."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from viewfold._samples import multiply


def gaussian_kernel(left: Any, right: Any, gamma: float, threads: int) -> np.ndarray:
    """exp(-gamma ‖l - r‖²) for each pair of rows. Dense rows should be centred, to save digits."""
    if sparse.issparse(left):
        products = (left @ right.T).toarray()
    else:
        products = multiply(left, right.T, threads)
    products *= 2 * gamma
    products -= gamma * (left * left).sum(axis=1)[:, None]
    products -= gamma * (right * right).sum(axis=1)
    # The lower bound keeps denormals, which slow every later product, out of the result.
    lowest = np.log(np.finfo(products.dtype).tiny) / 3
    return np.exp(products.clip(lowest, 0, out=products), out=products)


def user_kernel(
    function: Callable, params: Mapping, left: Any, right: Any, where: str
) -> np.ndarray:
    """Call a user's kernel, and check what it returns."""
    result = function(left, right, **params)
    matrix = result.toarray() if sparse.issparse(result) else np.array(result, dtype=np.float64)
    shape = (left.shape[0], right.shape[0])
    if matrix.shape != shape:
        raise ValueError(
            f"The kernel of {where} returned shape {matrix.shape} instead of {shape}. It is called "
            "as kernel(A, B), and must return one value for each row of A and each row of B."
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"The kernel of {where} returned NaN or infinity.")
    return matrix
