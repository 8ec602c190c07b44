"""The space that a fit works in: the samples' metric, their gaps filled, and what labels add."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfold._cluster.donors import Donors, Gapped
from viewfold._cluster.guide import Guide, fit_guide, with_gain
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.metric import Metric, Scaled, fit_metric
from viewfold._cluster.settings import ConceptSettings
from viewfold._data.cells import Repair
from viewfold._data.samples import Samples, read_samples
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._runtime.native import core


@dataclass(frozen=True)
class Space:
    metric: Metric
    repair: Repair | None  # None refuses blank cells
    donors: Donors
    index: NeighbourIndex  # of the training samples in this space
    guide: Guide | None = None  # if two classes have labels

    def measure(self, table: Table, views: Views, threads: int) -> tuple[Samples, np.ndarray]:
        """New samples as the metric alone has them, and the views that they have."""
        samples, blanks = read_samples(table, views, self.repair, threads)
        gapped = self.metric.apply(samples, blanks, threads)
        values, dtype = gapped.values, self.index.values.dtype
        if values.dtype.itemsize > dtype.itemsize and abs(values).max() > np.finfo(dtype).max:
            raise ValueError(f"X holds values too large for a model fitted in {dtype}. Rescale it.")
        _warn_of_empty_rows(gapped, self.metric, views)
        gapped = gapped._replace(values=values.astype(dtype, copy=False))
        return self.donors.complete(gapped, self.index.values, threads), samples.present

    def enter(self, table: Table, views: Views, threads: int) -> tuple[Samples, np.ndarray | None]:
        """New samples in this space, and the guide's evidence."""
        rows, present = self.measure(table, views, threads)
        if self.guide is None:
            return rows, None
        features, evidence = self.guide.read(table, present, threads)
        values = self.guide.shape(rows.values, features, threads)
        return Samples(values, np.array([0, values.shape[1]]), unknown=rows.unknown), evidence


class Training(NamedTuple):
    """A space, and what it makes of its training samples."""

    space: Space
    scaled: Scaled
    present: np.ndarray
    evidence: np.ndarray | None  # the guide's

    def by_cell(self) -> tuple[Training, np.ndarray]:
        """With a space whose samples are in the order of their cells, and their places in it."""
        (index, places), donors = self.space.index.by_cell(), self.space.donors
        space = replace(self.space, index=index, donors=replace(donors, rows=places[donors.rows]))
        return self._replace(space=space), places

    def components(self, w: np.ndarray, basis: np.ndarray, threads: int) -> np.ndarray:
        """The concepts WᵀX over the scaled columns of X, given those of the space."""
        metric, blocks = self.space.metric, []
        for rows, having in zip(self.scaled.by_column, self.present.T, strict=False):
            shares = w[having] * (w.sum(axis=0) / w[having].sum(axis=0).clip(min=1e-300))
            blocks.append(core.back_project(rows, None, shares, threads))
        if not blocks:
            return basis[: metric.bounds[-1]].T
        return np.vstack(blocks).T / (metric.joined_length or 1)


def fit_space(table: Table, codes: np.ndarray, settings: ConceptSettings) -> Training:
    """From a table whose values have not been read."""
    threads, is_kernel = settings.threads, settings.kernel.function == "precomputed"
    samples, blanks = read_samples(table, settings.views, None if is_kernel else "own", threads)
    scaled, gapped = fit_metric(samples, blanks, settings)
    metric, present = scaled.metric, samples.present
    _warn_of_empty_rows(gapped, metric, settings.views)
    _require_linked_views(gapped, metric, settings.views)
    donors = Donors.among(gapped.blanks, settings.n_clusters)
    rows = donors.complete(gapped, gapped.values, threads)
    has_unit_rows = any(metric.views[view].unit for view in np.flatnonzero(metric.weights))
    index = NeighbourIndex.of(rows.values, is_kernel, has_unit_rows, threads, rows.unknown)
    space = Space(metric, None if is_kernel else Repair.of_blanks(scaled.fill), donors, index)
    if codes.max() < 1:
        return Training(replace(space, index=index.with_cells(threads)), scaled, present, None)
    guide, opinion = fit_guide(table, present, codes, settings)
    if settings.scaling == "auto" and not is_kernel:
        guide = with_gain(guide, opinion, codes, index, threads)
    index = replace(index, values=guide.shape(rows.values, opinion.features, threads))
    index = index.with_cells(threads)
    return Training(replace(space, index=index, guide=guide), scaled, present, opinion.evidence)


def _require_linked_views(gapped: Gapped, metric: Metric, views: Views) -> None:
    """Samples that share no view, not even through others, cannot be told alike or apart."""
    if (present := gapped.blanks < 1).all():
        return
    present = sparse.csr_array(present, dtype=float)
    n_sets, sets = connected_components(present.T @ present)
    if n_sets > 1:
        names = np.array(views.names, object)[metric.weights > 0]
        raise ValueError(
            f"No sample has views of both {names[sets == 0].tolist()} and "
            f"{names[sets > 0].tolist()}, so their samples cannot be compared. Cluster them apart, "
            "or add samples that have both."
        )


def _warn_of_empty_rows(gapped: Gapped, metric: Metric, views: Views) -> None:
    if len(rows := np.flatnonzero((gapped.blanks == 1).all(axis=1))):
        unused = [views.names[view] for view in np.flatnonzero(metric.weights == 0)]
        warnings.warn(
            f"{len(rows)} rows of X, such as row {rows[0]}, have only views that the clusters do "
            f"not use ({unused}), so their clusters are arbitrary. Drop those rows, or give one of "
            "those views a weight in view_weights.",
            stacklevel=6,
        )
