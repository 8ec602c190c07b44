"""Pictures of a few selected features."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from viewfold.plot._parts import axes, fitted, legend, literal


def signature(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the features of a signature by view, with how often each is chosen across folds.

    The model is an LWDR or LWDRCV with a count in ``n_features_to_select``. A feature with a short
    bar could as well have been another.
    """
    if (support := fitted(estimator, "support_")).all():
        raise ValueError("This model kept all its features, so it has no signature to draw.")
    frequency, views = estimator.selection_frequency_, estimator._views_
    ax = axes(ax, (6.4, 1.2 + 0.22 * support.sum()))
    names: list[str] = []
    bars = {}
    for view, view_name in enumerate(views.names):
        positions, labels = views.positions(view), views.feature_labels(view)
        chosen = np.flatnonzero(support[positions])
        chosen = chosen[np.argsort(-frequency[positions[chosen]], kind="stable")]
        if len(chosen):
            places = len(names) + np.arange(len(chosen))
            bars[str(view_name)] = ax.barh(places, frequency[positions[chosen]], color=f"C{view}")
            names += [str(labels[column]) for column in chosen]
    ax.set_yticks(range(len(names)), names, **literal(names))
    ax.set(xlim=(0, 1), xlabel="Share of folds that choose it")
    ax.yaxis.set_inverted(True)
    legend(ax, list(bars.values()), list(bars), loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def signature_length(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw held-out accuracy against the number of features, for an LWDRCV that tried several.

    With ``cv`` or ``scoring`` it is the folds' score. A dashed line is the model of all features,
    if None was among the counts.
    """
    results, views = fitted(estimator, "cv_results_"), estimator._views_
    is_left_out = "left_out_accuracy" in results
    shown = results["left_out_accuracy" if is_left_out else "mean_test_score"]
    best = {}
    for candidate in np.argsort(results["rank_test_score"])[::-1]:  # each count's best comes last
        count = results["params"][candidate].get("n_features_to_select")
        if isinstance(count, Mapping):
            count = np.minimum(views.for_each("counts", count, views.width), views.widths).sum()
        best[min(count, views.width) if isinstance(count, Integral) else count] = shown[candidate]
    if not (counts := sorted(int(count) for count in best if isinstance(count, Integral))):
        raise ValueError("This model tried no count. Fit LWDRCV(n_features_to_select=[5, 10, 20]).")
    ax = axes(ax)
    ax.semilogx(counts, [best[count] for count in counts], marker="o")
    if None in best:
        ax.axhline(best[None], color="0.4", linestyle="--", label="All features")
        ax.legend(frameon=False)
    ax.set_xticks(counts, list(map(str, counts)))
    ax.set_xticks([], minor=True)
    ax.set(xlabel="Features", ylabel="Left-out accuracy" if is_left_out else "Held-out score")
    return ax
