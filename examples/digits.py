"""Recognise scikit-learn's digits from four views of each image, with ten examples of each."""

import numpy as np
from sklearn.datasets import load_digits

from viewfold import LWDR, stack_views, view_importance
from viewfold.model_selection import PerClassSplit


def describe(images: np.ndarray) -> dict[str, np.ndarray]:
    """Four descriptions of each 8 × 8 image, in units that have nothing in common."""
    down, across = np.gradient(images, axis=(1, 2))
    angles = np.arctan2(down, across)[..., None] - np.arange(8) * np.pi / 4
    strokes = np.hypot(down, across)[..., None] * np.maximum(np.cos(angles), 0) ** 4
    views = {
        "pixels": images,
        "profiles": np.hstack([images.sum(axis=1), images.sum(axis=2)]),
        "spectrum": np.abs(np.fft.rfft2(images)),
        "strokes": strokes.reshape(-1, 2, 4, 2, 4, 8).sum(axis=(2, 4)),
    }
    return {name: view.reshape(len(images), -1) for name, view in views.items()}


def main() -> None:
    digits = load_digits()
    X, views = stack_views(describe(digits.images))
    y = digits.target
    train, test = next(PerClassSplit(10, random_state=0).split(X, y))

    model = LWDR(views).fit(X[train], y[train])
    print(f"Accuracy on {len(test)} unseen digits: {model.score(X[test], y[test]):.1%}\n")

    importance = view_importance(model, X[test], y[test]).importances_mean
    print(f"{'view':10}{'weight':>8}{'importance':>12}{'accuracy alone':>16}")
    for k, (name, columns) in enumerate(views.items()):
        alone = LWDR().fit(X[train, columns], y[train]).score(X[test, columns], y[test])
        print(f"{name:10}{model.view_weights_[k]:8.2f}{importance[k]:12.3f}{alone:16.1%}")


if __name__ == "__main__":
    main()
