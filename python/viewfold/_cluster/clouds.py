"""Tests whether some rows fall into clusters more clearly than one cloud of the same shape does."""

from collections.abc import Iterable

import numpy as np
from scipy.fft import dctn

from viewfold._cluster.affinity import Weighting
from viewfold._runtime.native import core

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 2, 15
# More clusters than this need that many rows each. In fewer, chance decides too much.
_FEW_CLUSTERS, _ROWS_A_CLUSTER = 4, 12
_N_CLOUDS = 2
# So few rows cannot tell a leak below this from none.
_LEAST_LEAK = 5e-4
# A uniform or skewed cloud in d directions may leak as little as SHARE · exp(-FALL / d) times what
# a Gaussian one does. In few directions, a cut can go through a chance gap.
_SHARE, _FALL = 0.85, 1.5
# And so many standard errors of the number of links that are cut.
_ERRORS = 1.5


def has_clusters(gram: np.ndarray, counts: Iterable[int], threads: int, ridge: float = 0) -> bool:
    """For any of these counts. `gram` holds the rows' inner products.

    Mixing the rows by a random rotation makes a Gaussian cloud with exactly their covariance. With
    a `ridge`, the rows and the clouds are whitened alike.
    """
    n, means = len(gram), gram.mean(axis=1, dtype=float)
    gram = gram - means - means[:, None] + means.mean()
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_N_CLOUDS, n))
    clouds = [dctn(gram * np.outer(each, each), norm="ortho") for each in signs]
    for k in {min(count, max(_FEW_CLUSTERS, n // _ROWS_A_CLUSTER)) for count in counts}:
        neighbours = min(n // k // 2, n // 2 - 1, _MOST_NEIGHBOURS)
        if neighbours < _FEWEST_NEIGHBOURS:
            continue
        trials = [(each, ridge) for each in (gram, *clouds)]
        found = core.try_metrics(trials, k, Weighting(neighbours, 1, 1), threads)
        leak, by_chance = found.leak[0] + _LEAST_LEAK, found.leak[1:].mean() + _LEAST_LEAK
        fall = _FALL / max(found.directions[0], 1) + _ERRORS / np.sqrt(n * neighbours * by_chance)
        if leak < _SHARE * np.exp(-fall) * by_chance:
            return True
    return False
