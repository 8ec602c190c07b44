"""A solved LWDR for one set of views: features from rows, and class scores from features."""

from dataclasses import dataclass

import numpy as np

from viewfold._lwdr.kernel_view import KernelView
from viewfold._lwdr.rule import Rule
from viewfold._native import core
from viewfold._samples import Rows
from viewfold._scaling import Form, Scaling


@dataclass(frozen=True)
class Projection:
    """features = Z @ coefficients + intercept + the kernel views' shares, for scaled rows Z."""

    form: Form
    scaling: Scaling
    coefficients: np.ndarray  # (n_features, n_classes), and zero in a kernel view
    intercept: np.ndarray
    kernel_views: list[KernelView]

    def features(self, rows: Rows, threads: int) -> np.ndarray:
        rows = self.scaling.applied_to(rows)
        features = core.project(rows, self.coefficients, threads)
        features += self.intercept
        for view in self.kernel_views:
            features += view.contribution(rows, len(features), threads)
        return features

    def contributions(self, rows: Rows, centred: bool, threads: int) -> np.ndarray:
        """Each view's share of features - base, as (n_samples, n_views, n_classes)."""
        rows = rows._replace(
            centre=self.scaling.centre if centred else None, scale=self.scaling.scale
        )
        n_views = len(rows.bounds) - 1
        count = rows.values.shape[0] if rows.picks is None else len(rows.picks)
        gain = np.ones((count, n_views)) if rows.gain is None else rows.gain
        alone = (rows._replace(gain=gain * own, lift=(gain != 0) * own) for own in np.eye(n_views))
        shares = np.stack([core.project(one, self.coefficients, threads) for one in alone], axis=1)
        for view in self.kernel_views:
            shares[:, view.view] = view.contribution(rows, count, threads)
        return shares

    @property
    def folded_coefficients(self) -> np.ndarray:
        scale = self.scaling.scale
        return self.coefficients * (1.0 if scale is None else scale[:, None])

    def base(self, centred: bool) -> np.ndarray:
        """The intercept, for rows that are centred or are not."""
        centre = self.scaling.centre
        if centred or centre is None:
            return self.intercept.copy()
        return self.intercept - np.einsum("j,jc->c", centre, self.folded_coefficients)


@dataclass(frozen=True)
class Model:
    projection: Projection
    rule: Rule
