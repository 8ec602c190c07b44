"""What a fitted factorization keeps, and how it embeds new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.metric import Metric
from viewfold._cluster.readout import Readout
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._data.kernels import Kernel
from viewfold._data.samples import read_samples
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._runtime.native import core


@dataclass(frozen=True)
class ConceptPredictor:
    metric: Metric
    kernel: Kernel
    index: NeighbourIndex
    regularizer: str | None
    n_neighbors: int
    strength: float  # λ
    v: np.ndarray
    basis: np.ndarray  # XᵀW for the linear kernel, and W for the others
    coupling: np.ndarray  # WᵀKW + λμ VᵀV, without the diagonal of VᵀV
    clusters: Readout
    classes: Readout | None

    def embed(self, table: Table, views: Views, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of V for new samples, and their inner products with the concepts."""
        values = self._scaled(table, views, threads)
        if self.kernel.function in ("linear", "precomputed"):
            projections = core.project(values, None, self.basis, threads)
        else:
            blocks = self.kernel.blocks(values, self.index.values, threads)
            projections = np.vstack([core.project(k, None, self.basis, threads) for _, k in blocks])
        projections = projections.astype(np.float64, copy=False)
        predicted = np.zeros_like(projections)
        if self.regularizer is not None:
            links = self.index.links(values, self.n_neighbors, threads)
            self.index.fit_predictors(values, links, self.n_neighbors, threads)
            predicted = REGULARIZERS[self.regularizer].weights(links) @ self.v
        # Each row minimises v(coupling + λI)vᵀ - 2 v·linear_terms, from its neighbours' prediction.
        linear_terms, start = projections + self.strength * predicted, predicted.clip(min=0)
        v = core.embed_rows(self.coupling, self.strength, linear_terms, start, threads)
        if not np.isfinite(v).all():
            raise ValueError("X holds values that are far too large for this model. Rescale it.")
        return v, projections

    def _scaled(self, table: Table, views: Views, threads: int) -> Any:
        values, _ = self.metric.apply(read_samples(table, views, threads), threads)
        dtype = self.index.values.dtype
        if values.dtype.itemsize > dtype.itemsize and abs(values).max() > np.finfo(dtype).max:
            raise ValueError(f"X holds values too large for a model fitted in {dtype}. Rescale it.")
        return values.astype(dtype, copy=False)
