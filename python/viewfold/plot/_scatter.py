"""Samples as points in a plane."""

from math import ceil, sqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from sklearn.utils import check_array

from viewfold._data.params import check_threads
from viewfold._data.tables import read_new_table
from viewfold.plot._parts import axes, fitted, legend, literal, rows_by_class

_MARKERS = "os^DvP*X"
_LONGEST_LEGEND = 20


def clusters(estimator: Any, X: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Scatter samples in a layout that does not know their clusters, and colour them by those.

    The layout is the first two principal components of the scaled and weighted views. It cannot
    make a gap where the data has none, though it may hide one.

    Parameters
    ----------
    estimator : fitted LRCF or LRCCF
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,), default=None
        What to colour by, in place of the samples' clusters.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    fitted(estimator, "labels_")
    views, threads = estimator._views_, check_threads(estimator.n_threads)
    table = read_new_table(X, views, type(estimator).__name__)
    classes, unknown = rows_by_class(X, estimator._clusters(X) if labels is None else labels)
    values = estimator._predictor_.space.measure(table, views, threads)[0].values
    ax = axes(ax)
    if min(values.shape) > 2:
        points = (layout := _plane()).fit_transform(values)
        first, second = layout.explained_variance_ratio_
        ax.set_xlabel(f"Principal component 1 ({first:.0%})")
        ax.set_ylabel(f"Principal component 2 ({second:.0%})")
    else:
        points = np.random.default_rng(0).uniform(
            size=(values.shape[0], 2)
        )  # parts a single column
        points[:, : values.shape[1]] = values[:, :2] @ np.eye(min(values.shape[1], 2))
        ax.set(xlabel="Scaled column 1", ylabel="Scaled column 2" * (values.shape[1] > 1))
    return _scatter(ax, points, classes, unknown)


def embedding(features: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Scatter samples in two dimensions, coloured by label.

    For a clustering, use :func:`clusters`. Its own features fall into groups even on pure noise.

    Parameters
    ----------
    features : array-like of shape (n_samples, n_features)
        Such as LWDR's ``transform`` of held-out rows. More than two columns are reduced to their
        first two principal components. Points on a line, which is what LWDR makes of two classes,
        are spread into one strip a class.
    labels : array-like of shape (n_samples,), default=None
        Classes or clusters; None and NaN are grey. Past 20 classes, the names are written on the
        points in place of a legend.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    points = check_array(features, ensure_min_samples=2)
    classes: dict[Any, np.ndarray] = {}
    unknown = np.arange(len(points))
    if labels is not None:
        classes, unknown = rows_by_class(features, labels)
    ax = axes(ax)
    if _is_line(points):
        strips = np.random.default_rng(0).uniform(0, 0.7, len(points))
        for k, rows in enumerate([*classes.values(), unknown]):
            strips[rows] -= k
        points = np.column_stack([points[:, -1], strips])
        ax.set(xlabel=f"Feature {np.shape(features)[1]}", yticks=[])
    elif points.shape[1] > 2:
        points = _plane().fit_transform(points)
        ax.set(xlabel="Principal component 1", ylabel="Principal component 2")
    else:
        ax.set(xlabel="Feature 1", ylabel="Feature 2")
    return _scatter(ax, points, classes, unknown)


def _scatter(
    ax: Axes, points: np.ndarray, classes: dict[Any, np.ndarray], unknown: np.ndarray
) -> Axes:
    size = float(np.clip(8000 / len(points), 3, 30))
    style: dict[str, Any] = {"s": size, "linewidths": 0, "alpha": 0.8}
    if not classes:
        ax.scatter(*points.T, **style)
        return ax
    handles = [
        ax.scatter(*points[rows].T, color=f"C{k}", marker=_MARKERS[k // 10 % 8], **style)
        for k, rows in enumerate(classes.values())
    ]
    names = list(map(str, classes))
    text = literal(names)
    if len(unknown):
        handles.append(ax.scatter(*points[unknown].T, color="0.8", zorder=0, **style))
        names.append("unknown")
    if len(classes) > _LONGEST_LEGEND:
        for name, rows in classes.items():
            x, y = np.median(points[rows], axis=0)
            ax.text(x, y, str(name), size="x-small", ha="center", va="center", **text)
    else:
        beside = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "markerscale": sqrt(30 / size)}
        legend(ax, handles, names, ncols=ceil(len(names) / 12), **beside)
    return ax


def _plane() -> Any:
    return PCA(2, random_state=0).set_output(transform="default")


def _is_line(points: np.ndarray) -> bool:
    if points.shape[1] != 2:
        return bool(points.shape[1] == 1)
    (xx, xy), (_, yy) = np.cov(points.T)
    return bool(xy**2 > 0.99 * xx * yy)
