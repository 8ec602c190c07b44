"""Checks of estimator parameters. Each error names the parameter, its value and what is allowed."""

import math
import os
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring


def check_number(name: str, value: Any, *, allow_zero: bool = False) -> float:
    """Return `value` if it is a finite positive number."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and (0 < float(value) < math.inf or (allow_zero and value == 0)):
        return float(value)
    bound = "zero or more" if allow_zero else "above zero"
    raise ValueError(f"{name} must be a finite number, {bound}; got {value!r}.")


def check_count(name: str, value: Any, *, least: int = 1, also: str = "") -> int:
    """Return `value` if it is a large enough integer. `also` names the other allowed values."""
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) < 2**31:
        return int(value)
    others = f", or {also}" if also else ""
    raise ValueError(f"{name} must be an integer of at least {least}{others}; got {value!r}.")


def check_option(name: str, value: Any, options: Sequence[str | bool | None]) -> Any:
    """Return `value` if it is one of `options`."""
    if isinstance(value, str | bool | np.bool_ | None) and value in options:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_scorer(estimator: Any, scoring: Any) -> Any:
    """Return the scorer for one metric."""
    if scoring is None or isinstance(scoring, str) or callable(scoring):
        return check_scoring(estimator, scoring)
    raise ValueError(
        f"scoring must be None, the name of one metric or a callable; got {scoring!r}."
    )


def check_threads(n_threads: Any) -> int:
    """Return the thread count for the core, where 0 follows OpenMP's current limit."""
    if n_threads is None or (isinstance(n_threads, Integral) and n_threads == -1):
        return 0
    # OpenMP ends the process if it cannot start a thread.
    return min(check_count("n_threads", n_threads, also="None"), 4 * (os.cpu_count() or 1))
