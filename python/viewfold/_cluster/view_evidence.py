"""What a few hundred rows show about one view: whether it is noise, discrete, or has clusters."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._cluster.choice import centred_gram, distinct_rows, some
from viewfold._cluster.clouds import has_clusters
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE
from viewfold._runtime.native import core

# Two sets of columns agree if their dependence is this many standard errors.
AGREEMENT = 5
# With fewer rows there is no evidence, and with fewer than that too little to call a view noise.
_FEWEST_ROWS, _FEWEST_FOR_NOISE = 4, 40
# A view is discrete if columns with so few values, among its largest, hold that share of it.
_FEW_VALUES, _LARGEST_COLUMNS, _DISCRETE_SHARE = 8, 32, 1 / 3
# A view with many clusters also falls into this many.
_MOST_CLUSTERS = 10


class ScaledView(NamedTuple):
    """The rows of the samples that have a view, before and after any whitening."""

    scaled: Any
    whitened: Any
    has_unit_rows: bool


class Evidence:
    """From those of the `rows` that have the view."""

    def __init__(
        self,
        samples: Samples,
        position: int,
        view: ScaledView,
        rows: np.ndarray,
        n_clusters: int,
        threads: int,
    ) -> None:
        present, self._n_clusters, self._threads = samples.present[:, position], n_clusters, threads
        self._has = present[rows] & (present.sum() >= _FEWEST_ROWS)
        self._given, self._rows, self._first = (
            samples.values,
            rows[self._has],
            samples.bounds[position],
        )
        self._view, self._picks = view, (present.cumsum() - 1)[rows[self._has]]
        self._width = view.scaled.shape[1]
        self.is_wide = self._width >= WIDE

    @cached_property
    def similarities(self) -> np.ndarray:
        """Between all the rows, and zero for those that lack the view."""
        found = np.zeros((len(self._has),) * 2, np.float32)
        if self._has.any():
            gram, variance = centred_gram(self._view.whitened[self._picks], self._threads)
            found[np.ix_(self._has, self._has)] = unbiased(gram) * variance
        return found

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it codes a few categories. Many yes-or-no measurements of one thing do not.

        Those have many distinct rows, and their first and last columns agree, as indicators of
        different categories would not.
        """
        if not self._has.any():
            return False
        scaled = self._view.scaled[self._picks]
        variances = core.column_moments(scaled, None, self._threads).variance
        largest = np.argsort(-variances, kind="stable")[:_LARGEST_COLUMNS]
        cells = self._given[np.ix_(self._rows, self._first + largest)]
        cells = np.sort(cells.toarray() if sparse.issparse(cells) else cells, axis=0)
        has_few = np.count_nonzero(np.diff(cells, axis=0), axis=0) < _FEW_VALUES
        if variances[largest[has_few]].sum() <= _DISCRETE_SHARE * variances.sum():
            return False
        if not self.is_wide or 2 * len(self._distinct) < len(self._picks):
            return True
        part = np.arange(2 * self._width // 5)
        return not self._agree(part, self._width - 1 - part[::-1])

    @cached_property
    def halves_agree(self) -> bool:
        """Whether a random half of its columns depends on the other."""
        if self._width == 1 or not self._has.any():
            return False
        first = some(self._width, self._width // 2)
        return self._agree(first, np.setdiff1d(np.arange(self._width), first))

    @cached_property
    def has_clusters(self) -> bool:
        """Among its distinct rows, since ties would pass for clusters."""
        if not self._has.any():
            return False
        gram = centred_gram(self._view.whitened[self._distinct], self._threads)[0]
        return has_clusters(gram, {2, min(self._n_clusters, _MOST_CLUSTERS)}, self._threads)

    @cached_property
    def _distinct(self) -> np.ndarray:
        return self._picks[distinct_rows(self._view.scaled[self._picks], self._threads)[0]]

    def _agree(self, *columns: np.ndarray) -> bool:
        if self.is_wide and len(self._picks) < _FEWEST_FOR_NOISE:
            return True
        rows, grams = self._view.scaled[self._picks], []
        for part in (rows[:, each] for each in columns):
            gram, variance = centred_gram(part, self._threads)
            if self._view.has_unit_rows:  # which ties any two parts together along their means
                mean = core.column_moments(part, None, self._threads).mean[:, None]
                along = core.project(part, None, mean, self._threads)
                gram -= (
                    (along := along - along.mean()) * along.T / (variance * (mean**2).sum() or 1)
                )
            grams.append(unbiased(gram))
        return dependence(*grams) > AGREEMENT


def unbiased(gram: np.ndarray) -> np.ndarray:
    """Without its diagonal, and with rows that sum to zero.

    The product of two such matrices then has a mean of zero if their columns are independent.
    """
    n = len(gram)
    sums = (gram.sum(axis=1) - gram.diagonal()) / (n - 2)
    sums -= sums.sum() / (2 * (n - 1))
    centred = gram - sums - sums[:, None]
    np.fill_diagonal(centred, 0)
    return centred


def dependence(first: np.ndarray, second: np.ndarray) -> float:
    """Of two `unbiased` matrices, in standard errors that allow for outliers and absent rows."""
    products = np.multiply(first, second, dtype=float)
    return float(products.sum() / np.sqrt(2 * inner(products, products) or 1))


def inner(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.einsum("ij,ij->", first, second, dtype=float))
