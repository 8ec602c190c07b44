"""The leave-one-out score that chooses scalings and parameters: a smooth kind of accuracy."""

import numpy as np

from viewfold._lwdr.problem import Problem


def margins(problem: Problem, left_out: np.ndarray) -> tuple[np.ndarray, float]:
    """How far each left-out row's own class leads its closest rival, and the weighted mean.

    The lengths of the features are evened out, so that a model gains nothing by confidence alone.
    The only sample of a class cannot be predicted, and has a margin of zero.
    """
    sizes = problem.classes[1:] - problem.classes[:-1]
    if len(sizes) < 2:
        return np.zeros(len(left_out)), 0.0
    own = np.arange(len(left_out)), np.arange(len(sizes)).repeat(sizes)
    squares = np.einsum("ij,ij->i", left_out, left_out)
    rivals = left_out.copy()
    rivals[own] = -np.inf
    leads = (left_out[own] - rivals.max(axis=1)) * (sizes[own[1]] > 1)
    leads /= np.sqrt(squares + squares.mean() + 1e-12)
    weights = problem.roots**2
    return leads, float((leads * weights).sum() / weights.sum())
