"""How soon the default solver reaches the objective of 1,000 multiplicative iterations in NumPy.

Both begin from the same factors and the same lists of neighbours. Our time is the whole `fit`,
local predictors included; NumPy's is its iterations alone.
"""

from functools import partial

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from bench.common import timing
from bench.common.data import load_clustering
from bench.common.table import print_header, print_row
from bench.concepts.protocol import neighbour_lists, parser, peer_features, reference_problem
from viewfold import LRCF


def main() -> None:
    options = parser(__doc__).parse_args()
    timing.start()
    print_header(
        "Set", "NumPy, s", "Ours, s", "Sooner", "Objective, ours / NumPy's", "At default tol"
    )
    for name in options.sets:
        data = load_clustering(options.folder, name)
        X = peer_features(data)
        graph = neighbour_lists(X)
        model = LRCF(data.n_clusters, scaling=None, random_state=0).fit(X, graph=graph)
        start = np.eye(data.n_clusters)[model.start_labels_]
        start += 0.05 * start.mean(axis=0)
        start /= np.linalg.norm(start, axis=0)
        problem = reference_problem(model, X, graph)

        trial = partial(problem.multiplicative, start, start, 5)
        with threadpool_limits(min((1, 2), key=partial(timing.seconds, trial))):
            factors, theirs = timing.once(partial(problem.multiplicative, start, start, 1000))
        goal = problem.terms(*factors).sum()

        # The loosest tolerance that gets there, as judged by the reference's own objective.
        for tol in np.geomspace(1e-3, 1e-7, 9):
            ours = clone(model).set_params(init=(start, start), tol=tol).fit(X, graph=graph)
            reached = problem.terms(ours.concept_weights_, ours.embedding_).sum()
            if reached <= goal:
                break
        seconds = timing.best_seconds(partial(ours.fit, X, graph=graph))
        sooner = f"{theirs / seconds:.0f}×" if reached <= goal else "never"
        print_row(
            name, [theirs, seconds, sooner, reached / goal, model.objective_history_[-1] / goal], 3
        )


if __name__ == "__main__":
    main()
