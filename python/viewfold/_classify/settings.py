"""The parameters of one LWDR fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from viewfold._data.kernels import Kernel
from viewfold._data.scaling import Name
from viewfold._data.views import Views

# The tightest gap that float32 can certify.
_SINGLE_PRECISION_TOL = 1e-5


@dataclass(frozen=True)
class Settings:
    """What the user asked for, checked. What a fit then chooses is in its `Plan`."""

    views: Views = field(compare=False)
    alpha: float
    beta: float
    gamma: float
    scaling: Name  # in which "auto" may stand for any name
    kernels: dict[int, Kernel]  # by view; the other views are linear
    learn_view_weights: bool
    fit_intercept: bool
    class_weight: Any
    n_neighbors: int | None  # None is "auto"
    solver: str  # or "ridge", for a trial
    tol: float
    max_iter: int
    threads: int
    n_landmarks: int | None = None  # of each kernel view. None is "auto"
    selection: Any = None  # "soft", a number of features, or a tuple with one for each view
    emphasis: Any = field(default=None, compare=False)  # what a selection multiplies columns by

    @property
    def least_precision(self) -> type:
        """The shortest floats that can certify the gap."""
        return np.float32 if self.tol >= _SINGLE_PRECISION_TOL else np.float64

    @property
    def scalings(self) -> tuple[Any, ...]:
        """What was asked for each view."""
        return (
            self.scaling if isinstance(self.scaling, tuple) else (self.scaling,) * len(self.views)
        )
