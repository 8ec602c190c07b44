"""The factors from which a solver starts."""

from typing import NamedTuple

import numpy as np

from viewfold._cluster.groups import Groups
from viewfold._cluster.settings import ConceptSettings

# Multiplicative updates are slow to move an entry off zero, so they add this share of the mean.
_OFF_ZERO = 0.05


class Factors(NamedTuple):
    groups: Groups
    w: np.ndarray
    z: np.ndarray


def partition_factors(clusters: np.ndarray, groups: Groups, settings: ConceptSettings) -> Factors:
    """W and Z for a cluster of each row of Z. Each concept is then its cluster's mean."""
    z = np.zeros((groups.size, settings.n_clusters))
    z[np.arange(groups.size), clusters] = 1
    return _from_memberships(z, groups, settings)


def random_factors(groups: Groups, settings: ConceptSettings) -> Factors:
    """Uniform W and Z, scaled so that V has unit columns and the rows of VWᵀ sum to about one."""
    w = settings.random.uniform(size=(len(groups.rows), settings.n_clusters))
    z = _with_unit_columns(settings.random.uniform(size=(groups.size, settings.n_clusters)), groups)
    return Factors(groups, w / (z.mean(axis=0) * w.sum(axis=0)).sum(), z)


def given_factors(groups: Groups, settings: ConceptSettings) -> Factors:
    """W and Z from the user's cluster numbers, memberships, or pair (W, V)."""
    init, n_clusters = settings.init, settings.n_clusters
    shape = (len(groups.rows), n_clusters)
    problem = (
        f"init must be 'spectral', 'random', {shape[0]} cluster numbers below {n_clusters}, "
        f"non-negative memberships of shape {shape}, or a pair (W, V) of such arrays; got "
    )
    try:
        given = np.array(init, dtype=np.float64)
    except TypeError, ValueError:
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
    if given.ndim == 3:
        return Factors(groups, given[0], z)
    return _from_memberships(z, groups, settings)


def _from_memberships(z: np.ndarray, groups: Groups, settings: ConceptSettings) -> Factors:
    if settings.solver == "multiplicative":
        z = z + _OFF_ZERO * z.mean(axis=0)
    z = _with_unit_columns(z, groups)
    return Factors(groups, z[groups.rows], z)


def _with_unit_columns(z: np.ndarray, groups: Groups) -> np.ndarray:
    return z / np.sqrt(np.einsum("i,ij,ij->j", np.bincount(groups.rows), z, z))
