"""What a fitted factorization keeps, and how it embeds new samples."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from viewfold._cluster.classes import ClassRule
from viewfold._cluster.readout import Readout
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._cluster.space import Space
from viewfold._data.kernels import Kernel
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._runtime.native import core


class Placed(NamedTuple):
    """New samples in a model's space."""

    projections: np.ndarray  # their inner products with the concepts
    links: Any  # their local predictors, or None if the model needs none
    evidence: np.ndarray | None  # the guide's


@dataclass(frozen=True)
class ConceptPredictor:
    space: Space
    kernel: Kernel
    regularizer: str | None
    n_neighbors: int
    v: np.ndarray
    basis: np.ndarray  # XᵀW for the linear kernel, and W for the others
    strength: float  # λ
    coupling: np.ndarray  # WᵀKW + λμ VᵀV, without the diagonal of VᵀV
    feature_strength: float  # the same two for features, whose λ may be lower
    feature_coupling: np.ndarray
    clusters: Readout
    classes: Readout | None
    rule: ClassRule | None

    def place(self, table: Table, views: Views, threads: int) -> Placed:
        rows, evidence = self.space.enter(table, views, threads)
        index, values = self.space.index, rows.values
        if self.kernel.function in ("linear", "precomputed"):
            projections = core.project(values, None, self.basis, threads)
        else:
            concepts = self.kernel.expansion(index.values, self.basis.T)
            projections = self.kernel.product(values, concepts, threads)
        links, count = None, self.n_neighbors
        if self.regularizer is not None or self.rule is not None:
            links = index.links(rows, count, threads)
            links = index.predictors(rows, links, count, threads)
        return Placed(projections.astype(np.float64, copy=False), links, evidence)

    def features(self, placed: Placed, threads: int) -> np.ndarray:
        return self._embed(placed, self.feature_strength, self.feature_coupling, threads)

    def cluster_scores(self, placed: Placed, threads: int) -> np.ndarray:
        v = self._embed(placed, self.strength, self.coupling, threads)
        return self.clusters.scores(v, placed.projections, threads)

    def class_scores(self, placed: Placed, threads: int) -> np.ndarray:
        """With a rule, they are log probabilities but for a constant in each row."""
        assert self.classes is not None
        v = self._embed(placed, self.strength, self.coupling, threads)
        if self.rule is None:
            return self.classes.scores(v, placed.projections, threads)
        return self.rule.logits(placed.links, placed.evidence, self.classes.shares(v, threads))

    def _embed(
        self, placed: Placed, strength: float, coupling: np.ndarray, threads: int
    ) -> np.ndarray:
        """Each row minimises v(coupling + λI)vᵀ - 2 v·linear_terms, from its neighbours' guess."""
        predicted = np.zeros_like(placed.projections)
        if self.regularizer is not None:
            predicted = REGULARIZERS[self.regularizer].weights(placed.links) @ self.v
        linear_terms = placed.projections + strength * predicted
        v = core.embed_rows(coupling, strength, linear_terms, predicted.clip(min=0), threads)
        if not np.isfinite(v).all():
            raise ValueError("X holds values that are far too large for this model. Rescale it.")
        return v
