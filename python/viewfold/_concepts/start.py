"""The factors from which a solver starts."""

from typing import Any

import numpy as np

from viewfold._concepts.labels import Groups

_LIFT = 0.05  # the share of a start that is spread over its zeros, for multiplicative updates


def random_factors(
    groups: Groups, n_clusters: int, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Uniform W and Z, scaled so that V has unit columns and the rows of VWᵀ sum to about one."""
    w = random.uniform(size=(len(groups.rows), n_clusters))
    z = _with_unit_columns(random.uniform(size=(groups.size, n_clusters)), groups)
    return w / (z.mean(axis=0) * w.sum(axis=0)).sum(), z


def factors_from_clusters(
    clusters: np.ndarray, groups: Groups, n_clusters: int, lift: bool
) -> tuple[np.ndarray, np.ndarray]:
    """W and Z for a partition of the rows of Z. Each concept is then its cluster's mean."""
    z = np.zeros((groups.size, n_clusters))
    z[np.arange(groups.size), clusters] = 1
    return _factors_from_memberships(z, groups, lift)


def user_factors(
    init: Any, groups: Groups, n_clusters: int, lift: bool
) -> tuple[np.ndarray, np.ndarray]:
    """W and Z from cluster numbers, from memberships, or from a pair (W, V)."""
    shape = (len(groups.rows), n_clusters)
    problem = (
        f"init must be 'spectral', 'random', {shape[0]} cluster numbers below {n_clusters}, "
        f"non-negative memberships of shape {shape}, or a pair (W, V) of such arrays; got "
    )
    try:
        given = np.array(init, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(problem + f"{init!r:.100}.") from None
    if given.shape not in (shape[:1], shape, (2, *shape)):
        raise ValueError(problem + f"shape {given.shape}.")
    if given.ndim == 1 and np.isin(given, np.arange(n_clusters)).all():
        given = (given[:, None] == np.arange(n_clusters)).astype(np.float64)
    if given.ndim == 1 or not 0 <= given.min() <= given.max() < np.inf:
        raise ValueError(problem + f"values from {given.min():g} to {given.max():g}.")
    if not given.any(axis=-2).all():
        raise ValueError(f"init leaves some of the {n_clusters} clusters without a sample.")
    z = np.zeros((groups.size, n_clusters))
    np.add.at(z, groups.rows, given[1] if given.ndim == 3 else given)
    z /= np.bincount(groups.rows)[:, None]
    return (given[0], z) if given.ndim == 3 else _factors_from_memberships(z, groups, lift)


def _factors_from_memberships(
    z: np.ndarray, groups: Groups, lift: bool
) -> tuple[np.ndarray, np.ndarray]:
    if lift:  # a multiplicative update cannot move an entry off zero
        z = z + _LIFT * z.mean(axis=0)
    z = _with_unit_columns(z, groups)
    return z[groups.rows], z


def _with_unit_columns(z: np.ndarray, groups: Groups) -> np.ndarray:
    return z / np.sqrt(np.einsum("i,ij,ij->j", np.bincount(groups.rows), z, z))
