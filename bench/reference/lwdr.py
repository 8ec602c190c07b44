"""LWDR in pure NumPy, without scaling or an intercept: baselines for speed, and test oracles."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular


class Result(NamedTuple):
    coefficients: np.ndarray  # (n_features, n_classes)
    view_weights: np.ndarray
    n_iter: int


def view_slices(widths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]))]


def literal_algorithm_1(
    X: np.ndarray,
    y: np.ndarray,
    widths: list[int],
    alpha: float,
    beta: float,
    gamma: float,
    max_iter: int,
) -> Result:
    """The paper's equations as printed, with samples in columns and a d × d inverse."""
    X = X.T
    Y = (np.unique(y)[:, None] == y).astype(float)
    H, T, E, Z = Y.copy(), Y.copy(), np.zeros_like(Y), np.zeros_like(Y)
    W = np.zeros((len(X), len(Y)))
    delta, theta, n_iter = np.full(len(widths), 1 / len(widths)), 1e-3, 0
    while n_iter < max_iter:
        n_iter += 1
        before = W, E, H
        W = np.linalg.inv(2 * beta * np.diag(np.repeat(1 / delta, widths)) + X @ X.T) @ X @ H.T
        H = (W.T @ X - E + Y + theta * T + Z) / (2 + theta)
        E = np.array([max(0, 1 - gamma / np.linalg.norm(q)) * q for q in Y - H])
        for members in Y.astype(bool):
            U, s, Vt = np.linalg.svd((H - Z / theta)[:, members], full_matrices=False)
            T[:, members] = U @ np.diag(np.maximum(s - alpha / theta, 0)) @ Vt
        norms = np.array([np.linalg.norm(W[view]) for view in view_slices(widths)])
        delta = norms / norms.sum()
        Z, theta = Z + theta * (T - H), min(1e6, 1.1 * theta)
        if sum(((new - old) ** 2).sum() for new, old in zip((W, E, H), before, strict=True)) < 1e-6:
            break
    return Result(W, delta, n_iter)


class _Problem:
    """Rows sorted by class, with Gram matrices built once, in the cheaper space."""

    def __init__(self, X: np.ndarray, y: np.ndarray, widths: list[int]) -> None:
        labels = np.unique(y, return_inverse=True)[1]
        if (np.diff(labels) < 0).any():
            order = labels.argsort(kind="stable")
            X, labels = X[order], labels[order]
        self.X, self.widths, self.views = X, widths, view_slices(widths)
        self.Y = np.eye(labels[-1] + 1, dtype=X.dtype)[labels]
        sizes = np.bincount(labels)
        starts = sizes.cumsum() - sizes
        # Classes of one size share one batched decomposition.
        self.batches = [starts[sizes == size][:, None] + np.arange(size) for size in set(sizes)]
        self.wide = X.shape[0] <= X.shape[1]
        self.gram = (
            np.array([X[:, view] @ X[:, view].T for view in self.views]) if self.wide else X.T @ X
        )

    def factorise(self, delta: np.ndarray, shift: float) -> None:
        self.delta, self.shift = delta.astype(self.X.dtype), float(shift)
        self.roots = np.repeat(np.sqrt(self.delta), self.widths)[:, None]
        matrix = (
            np.tensordot(self.delta, self.gram, 1)
            if self.wide
            else self.roots * self.gram * self.roots.T
        )
        matrix.flat[:: len(matrix) + 1] += shift
        self.factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A = (ΣδK + sI)⁻¹B, and q[k] = ‖X_kᵀA‖²."""
        if self.wide:
            self.A = cho_solve(self.factor, B, check_finite=False)
            return self.A, self.gram.reshape(len(self.views), -1) @ (self.A @ self.A.T).ravel()
        solved = cho_solve(self.factor, self.roots * (self.X.T @ B), check_finite=False)
        self.W, self.gradient = self.roots * solved, solved / self.roots
        self.A = (B - self.X @ self.W) / self.shift
        return self.A, np.array([(self.gradient[view] ** 2).sum() for view in self.views])

    def coefficients(self) -> np.ndarray:
        return self.roots**2 * (self.X.T @ self.A) if self.wide else self.W

    def state(self) -> np.ndarray:
        """W, or in sample space each view's δA, which stands for it."""
        return self.delta[:, None, None] * self.A if self.wide else self.W

    def squared_distance(self, state: np.ndarray) -> float:
        change = self.state() - state
        return np.vdot(change, self.gram @ change if self.wide else change)

    def hessian(self) -> np.ndarray:
        if self.wide:
            pushed = solve_triangular(
                self.factor[0], np.hstack(self.gram @ self.A), lower=True, check_finite=False
            )
            by_view = np.array(np.hsplit(pushed, len(self.views))).reshape(len(self.views), -1)
            return 2 * (by_view @ by_view.T).astype(float)
        pushed = np.hstack([self.gram[:, view] @ self.gradient[view] for view in self.views])
        pushed = cho_solve(self.factor, self.roots * pushed, check_finite=False) / self.roots
        blocks = np.hsplit(pushed, len(self.views))
        return 2 * np.array(
            [[np.vdot(self.gradient[k], b[k]) for b in blocks] for k in self.views], float
        )

    def shrink(self, S: np.ndarray, threshold: float) -> tuple[np.ndarray, float]:
        """Shrink the singular values of each class, and add up what is left of them."""
        T, total = np.empty_like(S), 0.0
        for rows in self.batches:
            U, s, Vt = np.linalg.svd(S[rows], full_matrices=False)
            s = np.maximum(s - threshold, 0)
            T[rows], total = (U * s[:, None]) @ Vt, total + float(s.sum())
        return T, total


def algorithm_1(
    X: np.ndarray,
    y: np.ndarray,
    widths: list[int],
    alpha: float = 0.1,
    beta: float = 0.1,
    gamma: float = 1.0,
    max_iter: int = 500,
) -> Result:
    """Algorithm 1 as a careful NumPy user would write it. This is the headline baseline."""
    problem = _Problem(X, y, widths)
    Y = problem.Y
    H, T, E, Z = Y, Y, np.zeros_like(Y), np.zeros_like(Y)
    delta, theta, n_iter, before = np.full(len(widths), 1 / len(widths)), 1e-3, 0, 0
    while n_iter < max_iter:
        n_iter += 1
        problem.factorise(delta, 2 * beta)
        A, q = problem.solve(H)
        H_before, E_before = H, E
        H = (H - 2 * beta * A - E + Y + theta * T + Z) / (2 + theta)
        E = (Y - H) * (1 - gamma / np.maximum(np.linalg.norm(Y - H, axis=0), gamma))
        T, _ = problem.shrink(H - Z / theta, alpha / theta)
        norms = np.maximum(delta * np.sqrt(np.maximum(q, 0)), 1e-20)
        delta = norms / norms.sum()
        Z, theta = Z + theta * (T - H), min(1e6, 1.1 * theta)
        # The change in W is the costly one, so it is taken only once the rest has settled.
        change = ((H - H_before) ** 2).sum() + ((E - E_before) ** 2).sum()
        if change < 1e-6 and change + problem.squared_distance(before) < 1e-6:
            break
        before = problem.state()
    return Result(problem.coefficients(), delta, n_iter)


def admm(
    X: np.ndarray,
    y: np.ndarray,
    widths: list[int],
    alpha: float = 0.1,
    beta: float = 0.1,
    gamma: float = 1.0,
    tol: float = 1e-4,
) -> Result:
    """viewfold's own algorithm, which tells the gain of the algorithm from that of the core."""
    problem = _Problem(X, y, widths)
    Y, norm = problem.Y, lambda M: float(np.linalg.norm(M))
    size = norm(Y) / Y.shape[1] ** 0.5
    theta = np.array(
        [min(1, gamma / size), 3 * (min(1, gamma / size) * alpha / size) ** 0.5]
    ).tolist()
    delta, newton = np.full(len(widths), 1 / len(widths)), _Newton()
    S1 = S2 = H = Y
    age = retunings = n_iter = 0
    while n_iter < 500:
        n_iter += 1
        V = (Y - S1) * (
            gamma / np.maximum(np.linalg.norm(Y - S1, axis=0), gamma * (1 + 1 / theta[0]))
        )
        L = S1 + V / theta[0]
        T, nuclear = problem.shrink(S2, alpha / theta[1])
        Z = theta[1] * (S2 - T)
        if n_iter > 1:
            ratio = norm(V) / norm(Y - L)
            wanted = [ratio, 3 * (ratio * norm(Z) / norm(H)) ** 0.5]
            if (
                age >= 5
                and retunings < 10
                and np.abs(np.log(np.divide(wanted, theta))).max() > np.log(2.9)
            ):
                age, retunings = 0, retunings + 1
            theta = theta if age else wanted
        rho = sum(theta)
        if not age:
            problem.factorise(delta, 2 * beta * (1 + 1 / rho))
        age += 1
        B = (theta[0] * L + theta[1] * T + V - Z) / rho
        A, q = problem.solve(B)
        H = B - 2 * beta / rho * A

        primal = (
            norm(B - problem.shift * A - T) ** 2 / 2
            + _huber(Y - T, gamma)
            + alpha * nuclear
            + beta * (delta @ np.sqrt(q)) ** 2
        )
        U = 2 * beta * A
        kept = gamma / np.maximum(np.linalg.norm(U + Z, axis=0), gamma)
        dual = (
            np.vdot(kept * (U + Z), Y)
            - (norm(kept * (U + Z)) ** 2 + norm(kept * U) ** 2) / 2
            - beta * q.max()
        )
        if primal - dual <= tol * primal:
            break
        S1, S2 = L - V / theta[0] + 1.6 * (H - L), T + Z / theta[1] + 1.6 * (H - T)
        if age >= 2 and beta * (q.max() - delta @ q) > (primal - dual) / 2:
            delta, age = newton.step(delta, q, problem.hessian()), 0
    return Result(problem.coefficients(), delta, n_iter)


class _Newton:
    def __init__(self) -> None:
        self.previous: np.ndarray | None = None
        self.damping = 1.0

    def step(self, delta: np.ndarray, q: np.ndarray, M: np.ndarray) -> np.ndarray:
        M = M + 1e-8 * np.diag(M.diagonal())
        free = np.ones(len(q), bool)
        while True:
            d = np.where(free, 0, -0.9 * delta)
            system = np.pad(M[np.ix_(free, free)], (0, 1), constant_values=1)
            system[-1, -1] = 0
            d[free] = np.linalg.solve(system, [*(q - M @ d)[free], -d.sum()])[:-1]
            if not (low := free & (d < -0.9 * delta)).any():
                break
            free &= ~low
        if (p := self.previous) is not None:
            self.damping = np.clip(self.damping / max(1 - d @ M @ p / (p @ M @ p), 0.5), 0.1, 1)
        self.previous = d
        return delta + self.damping * d


def _huber(residual: np.ndarray, gamma: float) -> float:
    distance = np.linalg.norm(residual, axis=0)
    capped = np.minimum(distance, gamma)
    return float(capped @ (distance - capped / 2))


def objective(
    X: np.ndarray,
    y: np.ndarray,
    widths: list[int],
    W: np.ndarray,
    alpha: float = 0.1,
    beta: float = 0.1,
    gamma: float = 1.0,
) -> float:
    """The objective at W, with the best H, E and δ for it, so that solvers compare fairly."""
    problem = _Problem(X.astype(float) @ W.astype(float), y, [W.shape[1]])
    F, Y = problem.X, problem.Y
    H = F
    # The smooth part has curvature between 1 and 2, so each proximal step halves the error.
    for _ in range(30):
        pull = (Y - H) * (gamma / np.maximum(np.linalg.norm(Y - H, axis=0), gamma))
        H, nuclear = problem.shrink(H - (H - F - pull) / 2, alpha / 2)
    norms = sum(np.linalg.norm(W[view].astype(float)) for view in view_slices(widths))
    return ((F - H) ** 2).sum() / 2 + _huber(Y - H, gamma) + alpha * nuclear + beta * norms**2


class Rule:
    """The default classification rule, with the fields of a fitted one."""

    def __init__(self, fitted: Any) -> None:
        self.fitted, self.centres = fitted, fitted.centres.T.copy()
        self.halves = (fitted.centres**2).sum(axis=1) / 2
        stored, sizes = (
            np.split(fitted.anchors, fitted.class_bounds[1:-1]),
            np.diff(fitted.class_bounds),
        )
        # Classes of one size share one product and one partition. Normal classes need neither.
        self.members = [np.flatnonzero(sizes == size) for size in np.unique(sizes[fitted.gain > 0])]
        self.stored = [np.concatenate([stored[j] for j in members]).T for members in self.members]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        rule, squares = self.fitted, np.einsum("ij,ij->i", features, features)[:, None]
        costs = squares / 2 - features @ self.centres + self.halves
        for members, stored in zip(self.members, self.stored, strict=True):
            cosines = (features / np.sqrt(squares) @ stored).reshape(
                len(features), len(members), -1
            )
            count = int(cosines.shape[2] ** 0.5)
            cosines.partition(-count)
            costs[:, members] += rule.gain[members] * (1 - cosines[..., -count:].mean(axis=2))
        return (rule.bias - rule.sharpness * np.log1p(costs / rule.reach)).argmax(axis=1)
