"""The parameters of LWDR, checked and in the form that the rest of the package uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from viewfold._params import check_count, check_flag, check_number, check_option
from viewfold._views import Views


@dataclass(frozen=True)
class Kernel:
    """A view's kernel, other than the linear one."""

    function: str | Callable
    params: dict[str, Any]


@dataclass(frozen=True)
class Settings:
    alpha: float
    beta: float
    gamma: float
    scaling: str | None
    kernels: dict[int, Kernel]  # by view; the other views are linear
    learn_view_weights: bool
    fit_intercept: bool
    class_weight: Any
    n_neighbors: int | None
    solver: str
    tol: float
    max_iter: int


def read_settings(params: Mapping[str, Any], views: Views) -> Settings:
    """Check the parameters of an LWDR."""
    neighbours, class_weight = params["n_neighbors"], params["class_weight"]
    automatic = isinstance(neighbours, str) and neighbours == "auto"
    balanced = isinstance(class_weight, str) and class_weight == "balanced"
    if not (class_weight is None or balanced or isinstance(class_weight, Mapping)):
        raise ValueError(
            "class_weight must be None, 'balanced' or a dict from class to weight; "
            f"got {class_weight!r}."
        )
    return Settings(
        alpha=check_number("alpha", params["alpha"], allow_zero=True),
        beta=check_number("beta", params["beta"]),
        gamma=check_number("gamma", params["gamma"]),
        scaling=check_option(
            "scaling", params["scaling"], ("auto", "standard", "cosine", "pareto", None)
        ),
        kernels=_read_kernels(params["kernel"], params["kernel_params"], views),
        learn_view_weights=check_flag("learn_view_weights", params["learn_view_weights"]),
        fit_intercept=check_flag("fit_intercept", params["fit_intercept"]),
        class_weight=dict(class_weight) if isinstance(class_weight, Mapping) else class_weight,
        n_neighbors=None if automatic else check_count("n_neighbors", neighbours, also="'auto'"),
        solver=check_option("solver", params["solver"], ("admm", "paper")),
        tol=check_number("tol", params["tol"], allow_zero=True),
        max_iter=check_count("max_iter", params["max_iter"]),
    )


def _read_kernels(kernel: Any, params: Any, views: Views) -> dict[int, Kernel]:
    if isinstance(kernel, str) and kernel == "linear" and params is None:
        return {}
    functions = _for_each_view("kernel", kernel, views, "linear")
    shared = isinstance(params, Mapping) and not any(
        isinstance(p, Mapping) for p in params.values()
    )
    each_params = (
        [params] * len(views) if shared else _for_each_view("kernel_params", params, views, None)
    )
    kernels = {}
    for view, (function, own) in enumerate(zip(functions, each_params, strict=True)):
        where = f"view {views.names[view]!r}"
        if not (own is None or isinstance(own, Mapping)):
            raise ValueError(f"kernel_params of {where} must be a dict or None; got {own!r}.")
        own = dict(own or {})
        if not callable(function):
            if not (isinstance(function, str) and function in ("linear", "rbf")):
                raise ValueError(
                    f"kernel of {where} must be 'linear', 'rbf' or a callable; got {function!r}."
                )
            if function == "linear":
                continue
            if own.keys() - {"gamma"}:
                raise ValueError(f"kernel_params of {where} may hold only 'gamma'; got {own!r}.")
            if own:
                check_number(f"kernel_params['gamma'] of {where}", own["gamma"])
        kernels[view] = Kernel(function, own)
    return kernels


def _for_each_view(name: str, value: Any, views: Views, default: Any) -> list[Any]:
    """Spread one value, a list of them or a dict by view name over the views."""
    if isinstance(value, Mapping):
        if unknown := [key for key in value if key not in views.names]:
            raise ValueError(f"{name} names {unknown}, but the views are {views.names}.")
        return [value.get(view, default) for view in views.names]
    if not isinstance(value, list | tuple):
        return [value] * len(views)
    if len(value) != len(views):
        raise ValueError(
            f"{name} has {len(value)} entries for the {len(views)} views {views.names}."
        )
    return list(value)
