"""The `class_weight` parameter: its keys, and what it does to the rows' weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from viewfold._classify.settings import Settings
from viewfold._data.params import check_number


def require_known_keys(settings: Settings, classes: np.ndarray) -> None:
    """As in scikit-learn, a key that is no class is a mistake unless every class has a key."""
    keys = settings.class_weight if isinstance(settings.class_weight, dict) else {}
    names = set(classes.tolist())
    if (unknown := [key for key in keys if key not in names]) and names - keys.keys():
        raise ValueError(
            f"class_weight names {unknown}, but the classes are {classes[:20].tolist()}. Correct "
            "the keys or, if a class may be absent from the rows, give every class a weight."
        )


def class_factors(
    settings: Settings, classes: np.ndarray, totals: np.ndarray, n_rows: int
) -> tuple[float, np.ndarray]:
    """What turns the rows' weights into counts, and that times the weight of each class."""
    weights, seen = np.ones(len(classes)), totals > 0
    if isinstance(settings.class_weight, Mapping):
        weights = _listed_weights(settings.class_weight, classes.tolist())
    elif settings.class_weight == "balanced":
        weights = seen * (totals.sum() / seen.sum()) / np.where(seen, totals, 1)
    if not (total := (weights * totals).sum()):
        raise ValueError("class_weight gives every class that has samples a weight of zero.")
    # Weights that come to less than one sample a class cannot be counts. Read as such, they would
    # let the penalties erase the model, so they are scaled to average one.
    unit = 1.0 if totals.sum() >= seen.sum() else n_rows / totals.sum()
    return unit, weights if total >= seen.sum() else weights * n_rows / total


def _listed_weights(class_weight: Mapping, names: list[Any]) -> np.ndarray:
    # A class may be absent from a batch, so only a key of the wrong kind is a mistake.
    if any(isinstance(key, str) != isinstance(names[0], str) for key in class_weight):
        raise ValueError(f"class_weight names {list(class_weight)}, but the classes are {names}.")
    return np.array(
        [
            check_number(f"class_weight[{name!r}]", class_weight.get(name, 1), allow_zero=True)
            for name in names
        ]
    )
