"""What the pictures share: their axes, their text, and the reading of their arguments."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from viewfold._data.frames import check_same_index
from viewfold._data.labels import encode_labels


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def fitted(estimator: Any, attribute: str) -> Any:
    check_is_fitted(estimator)
    if not hasattr(estimator, attribute):
        raise ValueError(
            f"This {type(estimator).__name__} has no {attribute} to draw. Of a Pipeline, pass the "
            "last step, and of a search, its best_estimator_."
        )
    return getattr(estimator, attribute)


def rows_by_class(X: Any, labels: Any) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """The rows of each class, in sorted order, and the rows without one."""
    check_consistent_length(X, labels)
    check_same_index(X, labels, "labels")
    names, codes = encode_labels(labels)
    unknown, *rows = np.split(codes.argsort(kind="stable"), np.bincount(codes + 1).cumsum()[:-1])
    return dict(zip(names, rows, strict=True)), unknown


def legend(ax: Axes, handles: Sequence[Any], names: list[str], **placement: Any) -> None:
    # Names are set afterwards, because a legend drops those that start with an underscore.
    box = ax.legend(handles, [""] * len(names), frameon=False, **placement)
    style = literal(names)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **style)


def literal(names: list[str]) -> dict[str, Any]:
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
