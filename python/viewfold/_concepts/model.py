"""What a fitted factorization keeps, and how it embeds new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viewfold._concepts.graph import REGULARIZERS, new_predictors
from viewfold._concepts.scaling import ConceptScaling
from viewfold._concepts.space import Space
from viewfold._input import Table
from viewfold._native import core
from viewfold._samples import read_samples, whole_rows
from viewfold._views import Views


@dataclass(frozen=True)
class ConceptModel:
    views: Views
    scaling: ConceptScaling
    space: Space
    regularizer: str | None
    n_neighbors: int
    strength: float  # λ
    v: np.ndarray
    basis: np.ndarray  # XᵀW for the linear kernel, and W for the others
    coupling: np.ndarray  # WᵀKW + λμ VᵀV, without the diagonal of VᵀV

    def embed(self, table: Table, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of V for new samples, and their inner products with the concepts."""
        values = self._scaled(table, threads)
        if self.space.kernel == "linear":
            projections = core.project(whole_rows(values), self.basis, threads)
        else:
            projections = self.space.kernel_times(values, self.basis, threads)
        projections = projections.astype(np.float64, copy=False)
        if self.regularizer is None:
            predicted = np.zeros_like(projections)
        else:
            queries = whole_rows(values)
            links = new_predictors(self.space, queries, self.n_neighbors, threads)
            predicted = REGULARIZERS[self.regularizer].weights(links) @ self.v
        pulls = projections + self.strength * predicted
        start = predicted.clip(min=0)
        v = core.embed_rows(self.coupling, self.strength, pulls, start, threads)
        if not np.isfinite(v).all():
            raise ValueError("X holds values that are far too large for this model. Rescale it.")
        return v, projections

    def _scaled(self, table: Table, threads: int) -> Any:
        values, _ = self.scaling.apply(read_samples(table, self.views, threads), table, threads)
        dtype = self.space.values.dtype
        if values.dtype.itemsize > dtype.itemsize and abs(values).max() > np.finfo(dtype).max:
            raise ValueError(f"X holds values too large for a model fitted in {dtype}. Rescale it.")
        return values.astype(dtype, copy=False)
