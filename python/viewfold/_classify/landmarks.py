"""Kernels on many rows: each kernel view becomes the columns of a linear fit.

The columns are coordinates in the span of some training rows, the landmarks, in the kernel's own
space. So the linear problem is the kernel's, with the coefficients confined to that span.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viewfold._classify.kernel_view import KernelView
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.routes import table_need, table_rows
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, merge, summary_of
from viewfold._classify.view_features import ViewFeatures, ViewProjection
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._data.views import Views
from viewfold._runtime.memory import require_memory
from viewfold._runtime.native import core

# The entries of one view that are made at once.
_PART_ENTRIES = 2**23


@dataclass(frozen=True)
class Landmarks:
    """The map from rows to the linear table, and from a fit on that table back to the rows."""

    settings: Settings  # as the user gave them
    scaling: Scaling  # of the rows. The table holds their linear views, scaled
    maps: dict[int, KernelView]  # by view. Its "share of the features" is the view's columns
    dtype: type

    @property
    def linear_settings(self) -> Settings:
        views = self.settings.views
        widths = views.widths.copy()
        widths[list(self.settings.kernels)] = 1
        widths[list(self.maps)] = [len(each.offset) for each in self.maps.values()]
        views = Views(views.names, np.cumsum([0, *widths]))
        return replace(self.settings, views=views, kernels={}, scaling=None, emphasis=None)

    @property
    def linear_scaling(self) -> Scaling:
        """The table is about centred. Only a fit with an intercept needs it to be exactly so."""
        views = self.linear_settings.views
        plain = Scaling.named(None, views.bounds)
        if self.settings.fit_intercept:
            return plain
        return replace(plain, centre=np.zeros(views.width), scale=np.ones(views.width))

    def summary(self, rows: Samples) -> Summary:
        """Of the linear table for these rows, which are sorted by class."""
        settings, forms = self.linear_settings, [self.linear_scaling.unit_rows]
        shape = len(rows), len(rows.classes), settings.views.width
        require_memory(table_need(*shape, settings))
        summary = None
        for block in np.array_split(np.arange(len(rows)), -(-len(rows) // table_rows(*shape))):
            part = summary_of(self._table(rows[block]), forms, settings, self.dtype)
            summary = merge([part] if summary is None else [summary, part], forms, settings)
        assert summary is not None
        return summary

    def _table(self, rows: Samples) -> Samples:
        views, threads = self.linear_settings.views, self.settings.threads
        values: np.ndarray = np.zeros((len(rows), views.width), self.dtype)
        step = _PART_ENTRIES // max(views.widths.max(), self.settings.views.widths.max() // 8) + 1
        for first in range(0, len(rows), step):
            part = replace(rows[np.arange(first, min(first + step, len(rows)))], weights=None)
            for view, span in enumerate(views.slices):
                columns = values[first : first + step, span]
                if view in self.maps:
                    self.maps[view].contribution(part, threads, columns)
                elif view not in self.settings.kernels:
                    scaling = self.scaling.of_views([view], rows.bounds)
                    columns[:] = core.densify(part.of_views([view]), scaling, threads)
        ones = 1.0 * rows.present  # no scaling of this table reads its lengths
        return replace(
            rows, values=values, bounds=views.bounds, picks=None, squared_lengths=ones, is_copy=True
        )

    def predictor(self, linear: Predictor) -> Predictor:
        """The same answers from the rows themselves."""
        scaling, coefficients, kernel_views = self._folded(linear.coefficients, linear.scaling)
        return Predictor(scaling, coefficients, linear.intercept, kernel_views, linear.rule)

    def view_features(self, summary: Summary) -> ViewFeatures:
        """For the rows themselves, from the `summary` of their table."""
        whole = Problem(summary, self.linear_scaling, self.linear_settings, self.dtype)
        found = ViewFeatures.of(whole, whole.settings, self.dtype)
        scaling, directions, kernel_views = self._folded(found.projection.directions, whole.scaling)
        projection = ViewProjection(directions, kernel_views, found.projection.used)
        origin = projection.origin(scaling, self.settings.views.bounds)
        return replace(found, projection=projection, origin=origin)

    def _folded(
        self, of_table: np.ndarray, centring: Any
    ) -> tuple[Scaling, np.ndarray, list[KernelView]]:
        """The scaling, coefficients and kernel views that act as these do on the centred table."""
        views, scaling, threads = self.settings.views, self.scaling, self.settings.threads
        of_table = centring.scale[:, None] * of_table
        coefficients, shifts = np.zeros((views.width, of_table.shape[1])), np.zeros(views.width)
        kernel_views = []
        spans = zip(views.slices, self.linear_settings.views.slices, strict=True)
        for view, (own, span) in enumerate(spans):
            if each := self.maps.get(view):
                each = replace(each, offset=each.offset + centring.centre[span])
                kernel_views.append(each.times(of_table[span], threads))
            elif view not in self.settings.kernels:
                coefficients[own], shifts[own] = of_table[span], centring.centre[span]
        if scaling.centre is not None and scaling.scale is not None:
            shifts /= np.where(scaling.scale, scaling.scale, 1)
            scaling = replace(scaling, centre=scaling.centre + shifts)
        return scaling, coefficients, kernel_views
