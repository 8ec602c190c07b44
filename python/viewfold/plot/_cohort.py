"""Charts with a column for each sample, in which the samples of a cluster stand together."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy import sparse

from viewfold._data.params import check_count
from viewfold._data.samples import Samples, core_values, read_samples, views_present
from viewfold._data.tables import read_new_table, read_training_table
from viewfold._runtime.native import core
from viewfold.plot._parts import axes, fitted, literal, rows_by_class

# A marker is higher in its cluster by this many standard deviations within the groups, and by that
# many standard errors more than the best of so many columns would be by chance.
_LEAST_EFFECT, _BEYOND_CHANCE = 1, 1
# The ends of the colour scale, in standard deviations. They are fixed, so that weak stays pale.
_COLOUR_RANGE = 2.5


def markers(
    estimator: Any, X: Any, labels: Any = None, *, n_markers: int = 3, ax: Axes | None = None
) -> Axes:
    """Draw a heatmap of the features that are highest in each cluster, view by view.

    A marker's mean in its cluster is at least a standard deviation above the other samples', and
    more than the best of that many features would be by chance. So a cluster may have none. Markers
    describe clusters that were found in the same features, and do not prove them.

    Parameters
    ----------
    estimator : fitted LRCF or LRCCF
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        It is drawn as given, in standard deviations from each feature's mean. Missing views are
        grey.
    labels : array-like of shape (n_samples,), default=None
        The groups, in place of the samples' clusters.
    n_markers : int, default=3
        The most for each cluster in each view.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    fitted(estimator, "labels_")
    n_markers, views = check_count("n_markers", n_markers), estimator._views_
    samples, _ = read_samples(read_new_table(X, views, type(estimator).__name__), views, "own", 0)
    groups, _ = rows_by_class(X, estimator._clusters(X) if labels is None else labels)
    strips, names, ends = [], [], []
    for view, present in enumerate(samples.present.T):
        having = [rows[present[rows]] for rows in groups.values()]
        found = _markers(
            [samples[rows].of_views([view]) for rows in having if len(rows)], n_markers
        )
        for column in found:
            cells = samples.values[:, [views.bounds[view] + column]]
            cells = (cells.toarray() if sparse.issparse(cells) else cells).ravel()
            cells = np.where(present, cells, np.nan)
            strips.append((cells - np.nanmean(cells)) / np.nanstd(cells))
            names.append(f"{views.names[view]}: {views.feature_labels(view)[column]}")
        ends.append(len(strips))
    ax = axes(ax, (8, 1.5 + 0.16 * max(len(strips), 8)))
    if not strips:
        ax.text(0.5, 0.5, "No feature marks a cluster", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    colours = plt.get_cmap("RdBu_r").with_extremes(bad="0.6")
    image = _by_sample(ax, np.array(strips), names, groups, colours, -_COLOUR_RANGE, _COLOUR_RANGE)
    ax.tick_params("y", labelsize="small")
    for end in set(ends) - {0, len(strips)}:
        ax.axhline(end - 0.5, color="black", linewidth=0.8)
    ax.figure.colorbar(image, ax=ax, label="Standard deviations", aspect=40)
    return ax


def view_presence(X: Any, views: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Chart which samples have which view. Each view's name is followed by its count.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    views : list of int or dict
        As for the estimators.
    labels : array-like of shape (n_samples,), default=None
        Clusters or classes to group the samples by. It shows if one of them merely lacks a view.
    ax : matplotlib Axes, default=None
        Where to draw.
    """
    table, views = read_training_table(X, views)
    present = views_present(core_values(table, views, 0), views, 0)
    groups, unknown = rows_by_class(X, [""] * len(present) if labels is None else labels)
    groups |= {"unknown": unknown} if len(unknown) else {}
    groups = {name: rows[np.lexsort(~present[rows].T[::-1])] for name, rows in groups.items()}
    names = [f"{name} ({n:,})" for name, n in zip(views.names, present.sum(axis=0), strict=True)]
    ax = axes(ax, (8, 1.2 + 0.3 * len(views)))
    _by_sample(ax, present.T, names, groups, ListedColormap(["0.9", "C0"]), 0, 1)
    ax.hlines(np.arange(len(views) - 1) + 0.5, *ax.get_xlim(), color="white")
    ax.set_xlabel(f"{len(present):,} samples, of which {present.all(axis=1).sum():,} are complete")
    return ax


def _markers(groups: list[Samples], most: int) -> list[int]:
    """Columns, group by group. One that marks several groups is listed once."""
    sizes = np.array([len(group) for group in groups])[:, None]
    if len(groups) < 2 or sizes.sum() <= len(groups):
        return []
    moments = [core.column_moments(group, None, 0) for group in groups]
    means, variances = np.array([(each.mean, each.variance) for each in moments]).swapaxes(0, 1)
    n, within = sizes.sum(), (sizes * variances).sum(axis=0) / (sizes.sum() - len(groups))
    others = ((sizes * means).sum(axis=0) - sizes * means) / (n - sizes)
    # The floor lets a column that is constant in each group be a marker, but not a constant one.
    effects = (means - others) / np.sqrt(within + 1e-18 * np.square(means).max(axis=0) + 1e-300)
    by_chance = np.sqrt(2 * np.log(effects.size)) + _BEYOND_CHANCE
    needed = np.maximum(_LEAST_EFFECT, by_chance * np.sqrt(1 / sizes + 1 / (n - sizes)))
    best = np.argsort(-effects, axis=1, kind="stable")[:, :most]
    return list(dict.fromkeys(best[np.take_along_axis(effects, best, 1) > needed].tolist()))


def _by_sample(
    ax: Axes,
    cells: np.ndarray,
    names: list[str],
    groups: dict[Any, np.ndarray],
    colours: Any,
    low: float,
    high: float,
) -> Any:
    """Draw the named rows of `cells`, with their columns in the order of the groups."""
    shown = cells[:, np.concatenate(list(groups.values()))]
    image = ax.imshow(shown, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    sizes, titles = np.array([len(rows) for rows in groups.values()]), list(map(str, groups))
    ax.set_xticks(sizes.cumsum() - (sizes + 1) / 2, titles, **literal(titles))
    ax.set_yticks(range(len(names)), names, **literal(names))
    ax.tick_params(length=0)
    for end in sizes.cumsum()[:-1]:
        ax.axvline(end - 0.5, color="black", linewidth=0.8)
    return image
