"""Times LRCF on shapes drawn from a seed. Each cell is the other time over ours."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading

from bench.common import timing
from bench.common.synthetic import images, texts
from bench.common.table import print_header, print_row
from bench.concepts.protocol import neighbour_lists, reference_problem, spectral_peer
from viewfold import LRCCF, LRCF
from viewfold.model_selection import hide_labels

# The maker, and rough numbers of samples, features and clusters. Sizes vary with the seed.
SHAPES = {
    "small": (images, 300, 200, 5),
    "wide": (images, 400, 12_000, 6),
    "medium": (images, 2500, 600, 12),
    "tall": (images, 12_000, 60, 8),
    "many-class": (images, 2500, 300, 60),
    "unequal": (partial(images, skew=1.5), 3000, 300, 10),
    "sparse": (texts, 5000, 20_000, 15),
    "large": (images, 20_000, 500, 10),
}


class Case(NamedTuple):
    """Non-negative rows of unit length, which every method takes as they are."""

    X: Any
    y: np.ndarray
    k: int

    def fit(self, X: Any = None, **params: Any) -> LRCF:
        return LRCF(self.k, random_state=0, **params).fit(self.X if X is None else X)


def draw(name: str, seed: int) -> Case:
    make, *sizes = SHAPES[name]
    rng = np.random.default_rng([seed, list(SHAPES).index(name)])
    n, width, k = (round(size * rng.uniform(0.8, 1.25)) for size in sizes)
    X, y = make(n, width, k, rng)
    return Case(normalize(X), y, k)


def fits(case: Case) -> timing.Comparisons:
    """The default fit, graph included, against the peers' defaults."""
    ours = timing.best_seconds(case.fit)
    spectral = spectral_peer(case.k, 0)
    yield "SpectralClustering", ours, timing.best_seconds(lambda: spectral.fit(case.X))
    yield "NMF", ours, timing.best_seconds(lambda: NMF(case.k, random_state=0).fit(case.X))


def labelled(case: Case) -> timing.Comparisons:
    """With a tenth of the labels. The peer's default kernel is n × n, so it gets its graph."""
    y = hide_labels(case.y, 0.1, minimum=2, random_state=0)
    fits = (partial(each.fit, case.X, y) for each in (LRCCF(random_state=0), LabelSpreading("knn")))
    yield "LabelSpreading", *map(timing.best_seconds, fits)


def iteration(case: Case) -> timing.Comparisons:
    """One multiplicative iteration, as the difference between a long run and a short one."""
    start = np.eye(case.k)[case.y] + 0.05
    start /= np.linalg.norm(start, axis=0)
    same = {"scaling": None, "n_neighbors": 5}
    problem = reference_problem(case.fit(**same), case.X, neighbour_lists(case.X))
    extra = int(np.clip(3e9 / (min(case.X.size, len(case.y) ** 2) * (case.k + 20)), 20, 1000))

    def ours(n_iter: int) -> None:
        case.fit(init=(start, start), solver="multiplicative", tol=0, max_iter=n_iter, **same)

    def each(run: Callable[[int], object]) -> float:
        short, long = (timing.best_seconds(partial(run, n_iter), 0.1) for n_iter in (1, 1 + extra))
        return (long - short) / extra

    yield "NumPy iteration", each(ours), each(partial(problem.multiplicative, start, start))


def hardware(case: Case) -> timing.Comparisons:
    """The default fit against itself, on one thread in float64."""
    base, single = timing.seconds(case.fit, 1), case.X.astype(np.float32)
    yield "Two threads", timing.seconds(case.fit, 2), base
    yield "float32", timing.seconds(partial(case.fit, single), 1), base


def new_samples(case: Case) -> timing.Comparisons:
    """Against a five-neighbour classifier, which needs the same search, and NMF's transform."""
    model = case.fit()
    voter, nmf = (
        KNeighborsClassifier().fit(case.X, model.labels_),
        NMF(case.k, max_iter=30).fit(case.X),
    )
    nmf.set_params(max_iter=200)
    for size, rows in (("1 row", case.X[:1]), ("batch", case.X[:1000])):
        for method, peer in (("predict", voter), ("transform", nmf)):
            calls = (partial(getattr(each, method), rows) for each in (model, peer))
            ours, other = (timing.best_seconds(call, 0.05) for call in calls)
            yield f"{method}, {size}", ours, other


def containers(case: Case) -> timing.Comparisons:
    """The default fit on a DataFrame, or on CSC if the data is sparse, against the plain one."""
    other = case.X.tocsc() if sparse.issparse(case.X) else pd.DataFrame(case.X)
    yield (
        "DataFrame or CSC",
        timing.best_seconds(partial(case.fit, other)),
        timing.best_seconds(case.fit),
    )


GROUPS = {
    group.__name__: group
    for group in (fits, labelled, iteration, hardware, new_samples, containers)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    options = parser.parse_args()
    timing.start()
    warnings.filterwarnings("ignore", module="sklearn")
    for group in options.groups:
        ratios = []
        for name in options.shapes:
            case = draw(name, options.seed)
            rows = list(GROUPS[group](case))
            if not ratios:
                print_header("Shape (n, d, k)", *(title for title, _, _ in rows))
            ratios.append([other / ours for _, ours, other in rows])
            cells = [
                f"{other / ours:.2f}× ({float(f'{ours * 1e3:.3g}'):g} ms)"
                for _, ours, other in rows
            ]
            print_row(f"{name} {(*case.X.shape, case.k)}", cells)
        means = map(timing.geometric_mean, zip(*ratios, strict=True))
        print_row("Geometric mean", [f"{mean:.2f}×" for mean in means])


if __name__ == "__main__":
    main()
