"""The parameters of one concept factorization."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viewfold._classify.settings import Settings
from viewfold._data.kernels import Kernel
from viewfold._data.views import Views


@dataclass(frozen=True)
class ConceptSettings:
    """What the user asked for, checked as far as that is possible without the data."""

    views: Views
    n_clusters: int
    regularizer: str | None
    n_neighbors: int | None  # None is "auto"
    alpha: float
    orthogonality: float
    scaling: Any  # one name, or one for each view
    view_weights: np.ndarray | None  # None is "auto"
    kernel: Kernel
    init_kind: str  # "spectral", "random" or "given"
    init: Any  # what was given
    solver: str
    tol: float
    max_iter: int
    random: np.random.RandomState
    threads: int
    guide: Settings  # of the classifier that learns from the labelled rows

    @property
    def scalings(self) -> list[Any]:
        """What was asked for each view."""
        return self.views.for_each("scaling", self.scaling, "auto")

    def seed(self) -> int:
        return int(self.random.randint(2**31 - 1))
