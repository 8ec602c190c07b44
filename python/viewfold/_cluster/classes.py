"""The probability of each class, from three witnesses: the graph, the guide and the factors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import softmax

from viewfold._classify.subsample import fold_numbers
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.guide import N_FOLDS
from viewfold._runtime.native import core

# Labels spread for a few times the steps that it takes to stray into another class.
_DECAY_A_LEAK, _LEAST_DECAY = 0.25, 1e-7
# The graph gives every class a little, by as much as it leaks.
_FLOOR_A_LEAK, _LEAST_FLOOR = 0.4, 1e-6
# The guide's usual weight is one from this leak on. On a cleaner graph it is less, down to that.
_GUIDES_LEAK, _LEAST_GUIDE = 0.05, 0.01
# A priori a weight is the usual one, give or take so many times it, and so many labels are right.
_WEIGHT_DEVIATION, _RIGHT_A_PRIORI = 2, 3
_WRONG_RANGE = (1e-4, 0.45)
_CLEAN_LEAK = 0.002
# Enough rows to match two mean confidences, which a root search computes many times.
_ROWS_FOR_CONFIDENCE = 2048
# Steps that estimate the classes' shares. One that is this many times its share of the labels is
# met halfway.
_SHARE_STEPS, _DOUBTED_RATIO = 5, 2


@dataclass(frozen=True)
class ClassRule:
    """logits = weights · (log(the neighbours' spread + floor), evidence, memberships) + bias."""

    spread: np.ndarray  # (n_samples, n_classes): how much of each class reaches a training sample
    floor: float
    weights: np.ndarray
    bias: np.ndarray

    def logits(self, links: Any, evidence: Any, memberships: Any = 0) -> np.ndarray:
        """For samples with the local predictors `links`, and this `evidence` from the guide."""
        graph, guide, factors = self.weights
        near = _nearby(links, self.spread)
        # Where no label reaches, the guide is the only witness, however clean the graph.
        guide = np.where(near.any(axis=1, keepdims=True), guide, max(guide, 1))
        from_labels = graph * _log_shares(near, self.floor) + guide * evidence
        return from_labels + factors * memberships + self.bias

    def with_memberships(self, links: Any, evidence: Any, memberships: np.ndarray) -> Self:
        """Give the factors their say. They cannot be held out, so on average it stays as sure."""
        step = len(memberships) // _ROWS_FOR_CONFIDENCE + 1
        before, memberships = self.logits(links[::step], evidence[::step]), memberships[::step]
        calibrated = _confidence(before)

        def excess(share: float) -> float:
            return _confidence(share * (before + memberships)) - calibrated

        share = brentq(excess, 0, 1, xtol=1e-3) if excess(0) < 0 < excess(1) else 1
        return replace(self, weights=share * np.r_[self.weights[:2], 1], bias=share * self.bias)


def weigh_labels(
    graph: NeighbourGraph, links: Any, codes: np.ndarray, evidence: np.ndarray, threads: int
) -> tuple[ClassRule, np.ndarray]:
    """Learn how far to believe the graph, the guide and the labels, on labels that are held out.

    Also returns the codes without the labels that are more likely wrong than right.
    """
    rows, n_classes = np.flatnonzero(codes >= 0), evidence.shape[1]
    labels, folds = codes[rows], fold_numbers(codes, N_FOLDS)[rows]
    counts = np.bincount(labels)
    affinity, leak = _choose_affinity(graph, codes, evidence, threads)
    decay = max(_DECAY_A_LEAK * leak, _LEAST_DECAY)
    floor = max(_FLOOR_A_LEAK * leak / n_classes, _LEAST_FLOOR)

    near = np.empty((len(rows), n_classes))
    for fold in range(N_FOLDS):
        held = folds == fold
        others = _spread(affinity, _without(codes, rows[held]), n_classes, decay, threads)
        near[held] = _nearby(links[rows[held]], others)
    usual = np.array([1, np.clip(leak / _GUIDES_LEAK, _LEAST_GUIDE, 1)])
    witnesses = usual * np.stack([_log_shares(near, floor), evidence[rows]], axis=-1)
    witnesses[counts[labels] == 1] = 0  # no other label could speak for these
    log_shares = np.log(counts / len(rows))
    weights, wrong = _fit_weights(witnesses, labels, log_shares)

    chances = _chances(witnesses, weights, log_shares)
    right = chances[np.arange(len(rows)), labels]
    is_doubted = np.array(right * (1 - wrong) < (1 - right) * wrong / (n_classes - 1))
    # Clusters that hardly leak hold one class each. If more labels are outvoted than chance
    # explains, they are wrong, also where they all err the same way.
    is_outvoted = (chances.argmax(axis=1) != labels) & (counts[labels] > 1)
    if leak < _CLEAN_LEAK and is_outvoted.mean() > len(rows) ** -0.5:
        is_doubted |= is_outvoted
    is_doubted[np.lexsort((right, labels))[counts.cumsum() - 1]] = False  # each class keeps one
    sound = _without(codes, rows[is_doubted])

    spread = _spread(affinity, sound, n_classes, decay, threads)
    rule = ClassRule(spread, floor, np.r_[usual * weights, 0], np.zeros(n_classes))
    return replace(rule, bias=_priors(rule.logits(links, evidence)[codes < 0], counts)), sound


def _choose_affinity(
    graph: NeighbourGraph, codes: np.ndarray, evidence: np.ndarray, threads: int
) -> tuple[Any, float]:
    """The one whose classes cut the graph best when labels spread without end, and their leak."""
    matrices, partitions = (graph.sharp.matrix, graph.smooth.matrix), []
    for matrix in matrices:
        values = _spread(matrix, codes, evidence.shape[1], _LEAST_DECAY, threads)
        is_reached = values.any(axis=1, keepdims=True)
        partitions.append(np.where(is_reached, values, evidence).argmax(axis=1))
    best, leak = graph.judge(np.array(partitions), evidence.shape[1])
    return matrices[best], leak


def _spread(
    affinity: Any, codes: np.ndarray, n_classes: int, decay: float, threads: int
) -> np.ndarray:
    """Every class spreads the same total, however many labels it has."""
    sources = 1.0 * (codes[:, None] == np.arange(n_classes))
    sources /= np.maximum(sources.sum(axis=0), 1)
    return core.spread(affinity, sources, decay, threads).clip(min=0)


def _without(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    fewer = codes.copy()
    fewer[rows] = -1
    return fewer


def _nearby(links: Any, spread: np.ndarray) -> np.ndarray:
    return links.maximum(0) @ spread


def _log_shares(values: np.ndarray, floor: float) -> np.ndarray:
    return np.log(values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300) + floor)


def _confidence(logits: np.ndarray) -> float:
    return float(softmax(logits, axis=1).max(axis=1).mean())


def _chances(witnesses: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return softmax(np.einsum("icw,w->ic", witnesses, weights) + bias, axis=1)


def _priors(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The classes' log shares of the labels, corrected where the other rows disagree."""
    of_labels, of_all = np.log(counts / counts.sum()), np.zeros(len(counts))
    for _ in range(_SHARE_STEPS):
        totals = counts + softmax(logits + of_all, axis=1).sum(axis=0)
        of_all = np.log(totals / totals.sum())
    gaps = of_all - of_labels
    return of_labels + gaps**3 / (gaps**2 + np.log(_DOUBTED_RATIO) ** 2)


def _fit_weights(
    witnesses: np.ndarray, labels: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, float]:
    """The most probable weights, and share of wrong labels, each of which names any other class."""
    rows, others = np.arange(len(labels)), witnesses.shape[1] - 1

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        weights, wrong = x[:-1], x[-1]
        chances, strays = _chances(witnesses, weights, bias), (weights - 1) / _WEIGHT_DEVIATION
        right = chances[rows, labels]
        likelihoods = (1 - wrong) * right + wrong * (1 - right) / others
        value = np.square(strays).sum() / 2 - _RIGHT_A_PRIORI * np.log1p(-wrong)
        slopes = witnesses[rows, labels] - np.einsum("ic,icw->iw", chances, witnesses)
        pulls = (1 - wrong - wrong / others) * right / likelihoods
        by_weights = strays / _WEIGHT_DEVIATION - np.einsum("i,iw->w", pulls, slopes)
        by_wrong = (
            _RIGHT_A_PRIORI / (1 - wrong) - (((1 - right) / others - right) / likelihoods).sum()
        )
        return value - np.log(likelihoods).sum(), np.r_[by_weights, by_wrong]

    bounds = [(0, None), (0, None), _WRONG_RANGE]
    # L-BFGS-B would wake the threads of BLAS, which then take the cores from ours.
    x = minimize(loss, [1, 1, 0.05], jac=True, bounds=bounds, method="TNC").x
    return x[:-1], float(x[-1])
