"""The candidates of LWDRCV, as dicts of LWDR's parameters."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from viewfold._data.scaling import WIDE

Params = dict[str, Any]
SELECT = "n_features_to_select"

# Each beta, and the rows a class that it takes to be tried. More rows support a closer fit.
_BETAS = {0.1: 0, 1.0: 0, 10.0: 0, 0.01: 20, 0.001: 200}
# Of the Gaussian kernel on scaled views, where the default is 0.5 to 1. Those of the second list
# are tried in turn, for as long as the narrowest wins.
_GAMMAS, _NARROWER = (0.25, 1.0, 4.0), (16.0, 64.0, 256.0)


def read_choices(search: Any, rows_a_class: float) -> dict[str, Any]:
    """The values to try for each parameter. The Gaussian kernel of "auto" is not among them."""
    choices = {
        "kernel": ["linear"] if is_auto(search.kernels) else search.kernels,
        "scaling": search.scalings,
        "alpha": search.alphas,
        "beta": search.betas,
    }
    if is_auto(search.betas):
        choices["beta"] = [beta for beta, fewest in _BETAS.items() if rows_a_class >= fewest]
    for name, values in choices.items():
        if not (isinstance(values, list | tuple | np.ndarray) and len(values)):
            raise ValueError(f"{name}s must be a list of one or more candidates; got {values!r}.")
    return choices


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def read_selections(asked: Any) -> list[Any]:
    selections = list(asked) if isinstance(asked, list | tuple | range | np.ndarray) else [asked]
    if not selections:
        raise ValueError(f"{SELECT} is empty. List the counts to try.")
    return selections


def full_grid(search: Any, choices: dict[str, Any], shape: tuple[int, int]) -> list[Params]:
    """Every combination. A selection has only the first scaling."""
    asked, first = search.n_features_to_select, {"scaling": choices["scaling"][:1]}
    grids = [
        choices if each is None else choices | first | {SELECT: [each]}
        for each in read_selections(asked)
    ]
    is_wide = shape[1] >= max(shape[0], WIDE)
    if asked is None and is_auto(search.kernels) and is_wide and choices["scaling"][0]:
        grids.append(choices | first | {"alpha": choices["alpha"][:1], SELECT: ["soft"]})
    return [
        dict(zip(grid, values, strict=True)) for grid in grids for values in product(*grid.values())
    ]


def gaussian_start(choices: dict[str, Any], search: Any, n_views: int, has_roots: bool) -> Params:
    """Few rows cannot tell good view weights or bad roots, so it takes evidence to change those."""
    start = {name: values[0] for name, values in choices.items()} | {"kernel": "rbf"}
    if search.kernel_params is None:
        start["kernel_params"] = {"roots": has_roots}
    if n_views > 1:
        start["learn_view_weights"] = False
    return start


def gaussian_steps(
    search: Any, choices: dict[str, Any], widest: int, best: Callable[[], Params]
) -> Iterator[list[Params]]:
    """Candidates that differ in one parameter from the `best` so far.

    Narrow views can have boundaries so fine that all else is chance until the width is right.
    """

    def varied(name: str, values: Any) -> list[Params]:
        return [best() | {name: value} for value in values]

    def with_kernel(name: str, values: Any) -> list[Params]:
        return varied("kernel_params", [best()["kernel_params"] | {name: x} for x in values])

    def has_free_width() -> bool:
        return "kernel_params" in best() and best()["scaling"] is not None

    if widest < WIDE and has_free_width():
        yield with_kernel("gamma", _GAMMAS + _NARROWER)
    yield varied("alpha", choices["alpha"])
    if "learn_view_weights" in best():
        yield varied("learn_view_weights", [search.learn_view_weights])
    if "kernel_params" in best():
        yield with_kernel("roots", [False])
    yield varied("scaling", choices["scaling"])
    yield varied("beta", choices["beta"])
    if has_free_width():
        yield with_kernel("gamma", _GAMMAS)
        for gamma in _NARROWER:
            if best()["kernel_params"].get("gamma", 0) * 4 == gamma:
                yield with_kernel("gamma", [gamma])
    yield varied("beta", choices["beta"])
