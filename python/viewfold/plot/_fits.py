"""Pictures of what a fit or a search found."""

from collections.abc import Sequence
from math import ceil, isqrt, sqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from viewfold.plot._parts import axes, fitted, legend, literal


def view_weights(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted model's view weights as bars.

    Weights are not importance: in LWDR, a wide view of noise can take a large one. For what each
    view adds to the predictions, use :func:`view_importance`.
    """
    weights = fitted(estimator, "view_weights_")
    return _bars(axes(ax), estimator.view_names_, weights, None, "View weight")


def view_importance(importance: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the result of :func:`viewfold.view_importance` as bars, with one standard deviation."""
    if not hasattr(importance, "importances_mean"):
        raise TypeError(
            "Pass the result of viewfold.view_importance(estimator, X, y), "
            f"not a {type(importance).__name__}."
        )
    mean, spread = importance.importances_mean, importance.importances_std
    return _bars(axes(ax), importance.view_names, mean, spread, "Drop in score when shuffled")


def convergence(estimator: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw a fitted model's objective at each iteration.

    To compare models, draw them on the same `ax`, each with a `label` for the legend.
    """
    history = np.asarray(fitted(estimator, "objective_history_"))
    ax = axes(ax)
    # A history may open with the objective at the start, which is iteration 0.
    iterations = np.arange(1 - len(history), 1) + estimator.n_iter_
    ax.plot(iterations, history, marker=".", markevery=0.02, label=label)
    ax.set(xlabel="Iteration", ylabel="Objective")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if label is not None:
        lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        legend(ax, lines, [str(line.get_label()) for line in lines])
    return ax


def n_clusters(choice: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the result of :func:`viewfold.model_selection.choose_n_clusters` as two curves."""
    if not hasattr(choice, "best_n_clusters"):
        raise TypeError(
            f"Pass the result of choose_n_clusters(estimator, X), not a {type(choice).__name__}."
        )
    ax = axes(ax)
    ax.plot(choice.n_clusters, choice.scores, marker="o", markersize=4, label="Score")
    ax.plot(choice.n_clusters, choice.stability, marker=".", linestyle=":", label="Stability")
    if choice.has_structure:
        ax.axvline(choice.best_n_clusters, color="0.6", zorder=0)
    title = (
        f"Suggested: {choice.best_n_clusters}" if choice.has_structure else "No sign of clusters"
    )
    ax.set(xlabel="Number of clusters", title=title, ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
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
    pixels = np.asarray(fitted(estimator, "components_"))[:, columns]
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
    ax = axes(ax)
    ax.imshow(grid, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax


def _bars(ax: Axes, views: Sequence[Any], values: Any, spread: Any, what: str) -> Axes:
    names = list(map(str, views))
    ax.barh(range(len(names)), values, xerr=spread, capsize=3)
    ax.set_yticks(range(len(names)), names, **literal(names))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(what)
    return ax
