"""The space that a fit works in: the samples' metric, and what the labels add to it."""

from dataclasses import dataclass, replace

import numpy as np

from viewfold._cluster.guide import Guide, fit_guide, with_gain
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.metric import Scaled, fit_metric
from viewfold._cluster.settings import ConceptSettings
from viewfold._data.tables import Table
from viewfold._runtime.native import core


@dataclass(frozen=True)
class Space:
    scaled: Scaled
    index: NeighbourIndex  # of the training samples in this space
    guide: Guide | None = None  # if two classes have labels
    evidence: np.ndarray | None = None  # the guide's, for each training sample

    def components(self, w: np.ndarray, basis: np.ndarray, threads: int) -> np.ndarray:
        """The concepts WᵀX over the scaled columns of X, given those of this space."""
        blocks = [core.back_project(rows, None, w, threads) for rows in self.scaled.unwhitened]
        return (np.vstack(blocks) if blocks else basis[: self.scaled.metric.bounds[-1]]).T


def fit_space(table: Table, codes: np.ndarray, settings: ConceptSettings) -> Space:
    scaled, threads = fit_metric(table, settings), settings.threads
    has_unit_rows = any(view.unit for view in scaled.metric.views)
    is_kernel = settings.kernel.function == "precomputed"
    index = NeighbourIndex.of(scaled.values, is_kernel, has_unit_rows, threads)
    if codes.max() < 1:
        return Space(scaled, index)
    guide, opinion = fit_guide(table, codes, settings.guide)
    if settings.scaling == "auto" and not is_kernel:
        guide = with_gain(guide, opinion, codes, index, threads)
    values = guide.shape(scaled.values, opinion.features, threads)
    scaled = scaled._replace(values=values)
    return Space(scaled, replace(index, values=values), guide, opinion.evidence)
