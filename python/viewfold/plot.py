"""Pictures of fitted models. Needs matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. Names of views and classes
are shown as given, never read as TeX.
"""

from collections.abc import Sequence
from math import ceil, isqrt, sqrt
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from viewfold._data.labels import encode_labels
from viewfold._data.tables import check_same_index

try:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("viewfold.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["concepts", "convergence", "embedding", "view_importance", "view_weights"]

_MARKERS = "os^DvP*X"
_LONGEST_LEGEND = 20


def view_weights(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted model's view weights as bars.

    Weights are not importance: a wide view of noise can take a large one. For what each view adds
    to the predictions, use :func:`view_importance`.
    """
    weights = _fitted(estimator, "view_weights_")
    return _bars(_axes(ax), estimator.view_names_, weights, None, "View weight")


def view_importance(importance: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the result of :func:`viewfold.view_importance` as bars, with one standard deviation."""
    if not hasattr(importance, "importances_mean"):
        raise TypeError(
            "Pass the result of viewfold.view_importance(estimator, X, y), "
            f"not a {type(importance).__name__}."
        )
    mean, spread = importance.importances_mean, importance.importances_std
    return _bars(_axes(ax), importance.view_names, mean, spread, "Drop in held-out score")


def convergence(estimator: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw a fitted model's objective at each iteration.

    To compare models, draw them on the same `ax`, each with a `label` for the legend.
    """
    history = np.asarray(_fitted(estimator, "objective_history_"))
    ax = _axes(ax)
    # A history may open with the objective at the start, which is iteration 0.
    iterations = np.arange(1 - len(history), 1) + estimator.n_iter_
    ax.plot(iterations, history, marker=".", markevery=0.02, label=label)
    ax.set(xlabel="Iteration", ylabel="Objective")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if label is not None:
        lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        _legend(ax, lines, [str(line.get_label()) for line in lines])
    return ax


def embedding(features: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Scatter samples in two dimensions, coloured by label.

    Parameters
    ----------
    features : array-like of shape (n_samples, n_features)
        Such as ``model.transform(X)`` or ``model.embedding_``. More than two columns are reduced
        to their first two principal components. Points on a line, which is what LWDR makes of two
        classes, are spread into one strip a class.
    labels : array-like of shape (n_samples,), default=None
        Classes or clusters; None and NaN are grey. Past 20 classes, the names are written on the
        points in place of a legend.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    points = check_array(features, ensure_min_samples=2)
    check_consistent_length(points, labels)
    check_same_index(features, labels, "labels")
    classes, unknown = _rows_by_class(np.full(len(points), np.nan) if labels is None else labels)
    ax = _axes(ax)
    if _is_line(points):
        strips = np.random.default_rng(0).uniform(0, 0.7, len(points))
        for k, rows in enumerate([*classes.values(), unknown]):
            strips[rows] -= k
        points = np.column_stack([points[:, -1], strips])
        ax.set(xlabel=f"Feature {np.shape(features)[1]}", yticks=[])
    elif points.shape[1] > 2:
        points = PCA(2, random_state=0).fit_transform(points)
        ax.set(xlabel="Principal component 1", ylabel="Principal component 2")
    else:
        ax.set(xlabel="Feature 1", ylabel="Feature 2")
    size = float(np.clip(8000 / len(points), 3, 30))
    style: dict[str, Any] = {"s": size, "linewidths": 0, "alpha": 0.8}
    if labels is None:
        ax.scatter(*points.T, **style)
        return ax
    handles = [
        ax.scatter(*points[rows].T, color=f"C{k}", marker=_MARKERS[k // 10 % 8], **style)
        for k, rows in enumerate(classes.values())
    ]
    names = list(map(str, classes))
    text = _literal(names)
    if len(unknown):
        handles.append(ax.scatter(*points[unknown].T, color="0.8", zorder=0, **style))
        names.append("unknown")
    if len(classes) > _LONGEST_LEGEND:
        for name, rows in classes.items():
            x, y = np.median(points[rows], axis=0)
            ax.text(x, y, str(name), size="x-small", ha="center", va="center", **text)
    else:
        beside = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "markerscale": sqrt(30 / size)}
        _legend(ax, handles, names, ncols=ceil(len(names) / 12), **beside)
    return ax


def concepts(
    estimator: Any,
    shape: tuple[int, int] | None = None,
    *,
    order: str = "C",
    columns: Any = slice(None),
    ax: Axes | None = None,
) -> Axes:
    """Draw a concept factorization's ``components_`` as a grid of images, row by row.

    Parameters
    ----------
    estimator : fitted LRCF or LRCCF
        Each of its concepts is stretched to the full range of greys.
    shape : (height, width), default=None
        The size of one image. By default it is square.
    order : {"C", "F"}, default="C"
        How the images were flattened. Those from MATLAB files are usually ``"F"``.
    columns : slice or indices, default=all
        The columns that hold the pixels, such as ``views["pixels"]``.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    pixels = np.asarray(_fitted(estimator, "components_"))[:, columns]
    count, n_pixels = pixels.shape
    height, width = shape or (isqrt(n_pixels),) * 2
    if height * width != n_pixels:
        raise ValueError(
            f"A concept has {n_pixels} values, which do not fill a {height} x {width} image. "
            "Pass shape=(height, width), and columns= if only one view is an image."
        )
    per_row = min(count, ceil(sqrt(2 * count * height / width)))
    grid = np.full((ceil(count / per_row) * (height + 1) - 1, per_row * (width + 1) - 1), np.nan)
    for k, concept in enumerate(pixels):
        top, left = k // per_row * (height + 1), k % per_row * (width + 1)
        image = (concept - concept.min()) / (np.ptp(concept) or 1)
        grid[top : top + height, left : left + width] = image.reshape((height, width), order=order)
    ax = _axes(ax)
    ax.imshow(grid, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _fitted(estimator: Any, attribute: str) -> Any:
    check_is_fitted(estimator)
    if not hasattr(estimator, attribute):
        raise ValueError(
            f"This {type(estimator).__name__} has no {attribute} to draw. Of a Pipeline, pass the "
            "last step, and of a search, its best_estimator_."
        )
    return getattr(estimator, attribute)


def _bars(ax: Axes, views: Sequence[Any], values: Any, spread: Any, what: str) -> Axes:
    names = list(map(str, views))
    ax.barh(range(len(names)), values, xerr=spread, capsize=3)
    ax.set_yticks(range(len(names)), names, **_literal(names))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(what)
    return ax


def _is_line(points: np.ndarray) -> bool:
    if points.shape[1] != 2:
        return bool(points.shape[1] == 1)
    (xx, xy), (_, yy) = np.cov(points.T)
    return bool(xy**2 > 0.99 * xx * yy)


def _rows_by_class(labels: Any) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """The rows of each class, in sorted order, and the rows without one."""
    names, codes = encode_labels(labels)
    unknown, *rows = np.split(codes.argsort(kind="stable"), np.bincount(codes + 1).cumsum()[:-1])
    return dict(zip(names, rows, strict=True)), unknown


def _legend(ax: Axes, handles: Sequence[Any], names: list[str], **placement: Any) -> None:
    # Names are set afterwards, because a legend drops those that start with an underscore.
    legend = ax.legend(handles, [""] * len(names), frameon=False, **placement)
    style = _literal(names)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **style)


def _literal(names: list[str]) -> dict[str, Any]:
    """Text properties that show these names as they are, in installed fonts that have them."""
    families = list(plt.rcParams["font.family"])
    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {ord(c) for c in "".join(names) if c.isprintable()} - default.get_charmap().keys()
    for font in font_manager.fontManager.ttflist:
        # matplotlib's Last Resort font claims every character, and draws a box for each.
        if lacking and font.style == "normal" and "Last Resort" not in font.name:
            charmap = font_manager.get_font(font.fname).get_charmap()
            families += [font.name] * (not lacking.isdisjoint(charmap))
            lacking.difference_update(charmap)
    return {"parse_math": False, "usetex": False, "fontfamily": families}
