"""The compiled core under extreme, malformed, threaded and interrupted use."""

import signal
import subprocess
import sys
from itertools import starmap
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.concepts.problems import BOTH, blobs, documents, fit
from viewfold import LRCCF, LRCF
from viewfold._cluster.affinity import Weighting
from viewfold._cluster.factorize import Objective
from viewfold._cluster.groups import Groups
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.start import Factors
from viewfold._data.samples import Samples
from viewfold._runtime.native import core
from viewfold.metrics import clustering_accuracy


@pytest.mark.filterwarnings("ignore:X has too few distinct rows")
@pytest.mark.parametrize("seed", range(80))
def test_any_shape_rank_scale_and_layout(seed):
    rng = np.random.default_rng(seed)
    n, width = int(2 ** rng.uniform(1, 7.5)), int(2 ** rng.uniform(0, 7))
    rank, k = rng.integers(1, width + 1), int(rng.integers(2, min(n, 20) + 1))
    X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, width)) * 10 ** rng.uniform(-12, 12)
    X = (np.abs(X) if rng.random() < 0.5 else X) * (rng.random(X.shape) < rng.choice([0.05, 1]))
    dtype = [np.float64, np.float32][seed % 2]
    X = [np.asarray, np.asfortranarray, sparse.csc_array][seed % 3](X.astype(dtype))
    choices = {
        "regularizer": ["local", "laplacian", None],
        "scaling": ["auto", "auto", "cosine", "standard", "whitened hellinger", "tf-idf", None],
        "kernel": ["linear", "linear", "rbf"],
        "init": ["spectral", "spectral", "random"],
        "solver": ["coordinate", "multiplicative"],
        "n_neighbors": [1, 5, 12, "auto"],
    }
    params = {name: options[rng.integers(len(options))] for name, options in choices.items()}
    partial = np.r_[0, 1, np.full(n - 2, -1)]
    model = BOTH[rng.integers(2)](k, tol=0, max_iter=4, random_state=seed, **params).fit(X, partial)
    for factor in (model.embedding_, model.concept_weights_, model.transform(X)):
        assert (factor.shape, factor.dtype) == ((n, k), dtype)
        assert 0 <= factor.min() <= factor.max() < np.inf
    history = model.objective_history_
    # The fit term is a difference of numbers as large as the kernel's trace.
    trace = (
        n
        if params["kernel"] == "rbf"
        else (model._predictor_.space.index.values.astype(float) ** 2).sum()
    )
    assert np.diff(history).max() <= (1e-9, 1e-4)[seed % 2] * max(history[0], trace)


@pytest.mark.parametrize("solver", ["coordinate", "multiplicative"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(scale, dtype, solver):
    X, y = blobs()
    params = {"solver": solver, "tol": 0, "max_iter": 5}
    model = fit(LRCCF, (X * scale).astype(dtype), y, **params)
    expected = fit(LRCCF, X, y, **params).transform(X)
    assert_allclose(model.transform((X * scale).astype(dtype)), expected, atol=1e-4)


def test_scales_past_the_range_of_the_type_are_refused():
    X, y = blobs()
    for extreme in (X * 1e-100, (X * 1e18).astype(np.float32)):
        with pytest.raises(ValueError, match="Rescale X"):
            fit(LRCF, extreme, y, scaling=None)
    with pytest.raises(ValueError, match="Rescale X"):
        fit(LRCF, np.c_[y * 1e25].astype(np.float32), y)
    with pytest.raises(ValueError, match="fitted in float32"):
        fit(LRCF, X.astype(np.float32), y, scaling=None).predict(X * 1e100)


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("solver", ["coordinate", "multiplicative"])
@pytest.mark.parametrize("name", ["plane", "dense", "words"])
def test_same_bits_on_any_number_of_threads(name, solver, kind):
    X, y = (
        documents(1500, k=6)
        if name == "words"
        else blobs(1500, 2 if name == "plane" else 120, 6, spread=4)
    )
    one, *others = (
        fit(kind, X, y, solver=solver, tol=0, max_iter=2, n_threads=t) for t in (1, 2, 3)
    )
    for other in others:
        for attribute in ("embedding_", "components_", "objective_history_"):
            assert_array_equal(getattr(other, attribute), getattr(one, attribute))
        assert_array_equal(other.transform(X[:400]), one.transform(X[:400]))


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize(
    "phase", ["nearest_neighbours", "graph_spectrum", "spectral_start", "factorize"]
)
def test_ctrl_c_stops_the_core_and_keeps_the_last_fit(phase, monkeypatch):
    X, y = blobs()
    model, original, finished = fit(LRCF, X, y), getattr(core, phase), []
    rng = np.random.default_rng(0)
    shape = {"nearest_neighbours": (16_000, 400), "factorize": (300, 9)}.get(phase, (6000, 2))

    def interrupted(*args):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        finished.extend(starmap(original, [args]))  # from C, before Python can see the signal

    monkeypatch.setattr(core, phase, interrupted)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(n_clusters=250, tol=0, max_iter=10**9).fit(rng.normal(size=shape))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    monkeypatch.undo()
    assert not finished
    assert clustering_accuracy(y, model.predict(X)) == 1


@pytest.mark.parametrize("kind", BOTH)
def test_a_kernel_that_cannot_fit_is_refused(kind):
    y = np.arange(3_000_000) % 2
    with pytest.raises(MemoryError, match=r'72,000\.0 GB.*kernel="linear"'):
        kind(2, kernel="rbf").fit(y[:, None], y)


CAPPED = """
import resource, numpy, psutil, viewfold
X = numpy.random.default_rng(0).normal(size=(16_000, 8))
cap = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(len(viewfold.LRCF(2, n_threads=1).fit_predict(X)))
viewfold.LRCF(2, kernel="rbf").fit(X)
"""


@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_under_a_memory_cap_the_linear_kernel_fits_and_rbf_is_refused():
    run = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert run.stdout.split() == ["16000"]
    assert "MemoryError: The kernel of 16,000 samples would take 2.0 GB" in run.stderr


def ring(**arrays):
    graph = sparse.csr_array(np.roll(np.eye(6), 1, axis=0) + np.roll(np.eye(6), -1, axis=0))
    vars(graph).update({name: change(getattr(graph, name)) for name, change in arrays.items()})
    return graph


ROWS, GROUPS, FACTOR = np.arange(18.0).reshape(6, 3), Groups(np.arange(6), 0), np.ones((6, 2))
KERNEL = InnerProducts(ROWS, False, 1785.0)
BAD_GRAPHS = [
    ring(indices=lambda a: a + 1),
    ring(indices=lambda a: a - 1),
    ring(indices=lambda a: a[::-1]),
    ring(indptr=lambda a: 2 * a),
    ring(indptr=lambda a: a[:-1]),
    ring(data=lambda a: a[:-1]),
    ring(data=lambda a: a * np.nan),
    ring().tocsc(),
    ring()[:5],
]
BAD_GROUPS = [
    Groups(np.arange(5), 0),
    Groups(np.arange(6) - 1, 0),
    Groups(np.array([0, 0, 2, 3, 4, 5]), 0),
    Groups(np.arange(6), 7),
]
BAD_KERNELS = [
    InnerProducts(ROWS, True, 1.0),
    InnerProducts(ROWS, False, -1.0),
    InnerProducts(Samples(ROWS, np.array([0, 3]), np.arange(6)), False, 1.0),
]
BAD_AFFINITIES = [*BAD_GRAPHS, -ring()]
OBJECTIVE = Objective(KERNEL, GROUPS, 1.0, ring(), 1.0, False)
BAD_OBJECTIVES = [
    *(OBJECTIVE._replace(products=kernel) for kernel in BAD_KERNELS),
    *(OBJECTIVE._replace(groups=groups) for groups in BAD_GROUPS),
    *(OBJECTIVE._replace(penalty=graph) for graph in BAD_GRAPHS),
    OBJECTIVE._replace(stiffness=-1.0),
]
BAD_FACTORS = [
    *(Factors(GROUPS, w, FACTOR) for w in (FACTOR[:5], -FACTOR, FACTOR[:, :0])),
    *(Factors(GROUPS, FACTOR, z) for z in (FACTOR[:5], FACTOR[:, :1])),
]
SETTINGS = SimpleNamespace(solver="coordinate", tol=0.0, max_iter=1, threads=1)


def cells(bounds, members=range(6)):
    return SimpleNamespace(bounds=bounds, members=members)


# For each function, good arguments, and bad values for some of their positions.
CALLS = {
    "nearest_neighbours": (
        [None, ROWS, False, 2, 1, cells([0, 2, 6]), np.array([[0, 1]] * 6)],
        {
            0: [FACTOR, sparse.csr_array(ROWS)],
            2: [True],
            3: [0, 6],
            5: [cells([0, 2, 7]), cells([0, 7, 6]), cells([0, 2, 6], np.arange(6) + 1)],
            6: [None, *map(np.array, ([[0, 2]] * 6, [[0, -1]] * 6, [[0, 1]] * 5))],
        },
    ),
    "local_predictors": ([None, ROWS, False, ring(), 0.1, 5, 1], {3: BAD_GRAPHS, 4: [0], 5: [0]}),
    "graph_spectrum": (
        [ring(), GROUPS, 2, 4, 0, 1],
        {0: BAD_AFFINITIES, 1: BAD_GROUPS, 2: [0, 5], 3: [1]},
    ),
    "spectral_start": (
        [KERNEL, GROUPS, core.graph_spectrum(ring(), GROUPS, 2, 4, 0, 1), 2, [2, 3], False, 1],
        {
            0: BAD_KERNELS,
            1: [*BAD_GROUPS, Groups(np.arange(6) % 5, 1)],
            3: [1, 4],
            4: [[], [1], [3, 2], [7]],
        },
    ),
    "spread": (
        [ring(), FACTOR, 0.1, 1],
        {0: BAD_AFFINITIES, 1: [FACTOR[:5], FACTOR * np.nan], 2: [0]},
    ),
    "coarse_nodes": ([ring(), 2, 1], {0: BAD_AFFINITIES[:-2]}),
    "link_lengths": ([ROWS, False, ring(), 1], {1: [True], 2: BAD_GRAPHS}),
    "affinity": (
        [ring(), ring(), Weighting(2, 1, 1), 1],
        {
            0: BAD_AFFINITIES,
            1: [*BAD_AFFINITIES, ring()[:5, :5]],
            2: [Weighting(0, 1, 1), Weighting(2, 1, 0)],
        },
    ),
    "measure_cuts": (
        [ring(), [[0, 0, 0, 1, 1, 1]], 2],
        {0: BAD_AFFINITIES, 1: [[[0, 1]], [[-1] * 6]], 2: [1]},
    ),
    "try_metrics": (
        [[(ROWS @ ROWS.T, 0.01)], 2, Weighting(2, 1, 1), 1],
        {0: [[(ROWS, 0)], [(np.eye(6) * np.nan, 0)]], 1: [0, 7], 2: [Weighting(3, 1, 1)]},
    ),
    "leading_variance": ([KERNEL, FACTOR, 1], {0: BAD_KERNELS, 1: [FACTOR[:5], FACTOR[:, :0]]}),
    "whitening": ([ROWS, None, np.eye(3), 1.0, 1], {2: [np.eye(4), np.zeros((3, 0))], 3: [0]}),
    "factorize": (
        [OBJECTIVE, Factors(GROUPS, FACTOR, FACTOR), SETTINGS, None],
        {0: BAD_OBJECTIVES, 1: BAD_FACTORS},
    ),
    "rows_in_graph_order": ([GROUPS, ring()], {0: BAD_GROUPS, 1: BAD_GRAPHS}),
    "embed_rows": ([np.eye(2), 1.0, FACTOR, FACTOR, 1], {0: [np.eye(3)], 3: [FACTOR[:5]]}),
    "kmeans": ([FACTOR, 2, 0, 1], {0: [FACTOR * np.nan, FACTOR[0]], 1: [0, 7]}),
}


@pytest.mark.parametrize("name", CALLS)
def test_bindings_refuse_malformed_arguments(name):
    function, (good, bad) = getattr(core, name), CALLS[name]
    function(*good)
    for position, values in bad.items():
        for value in values:
            with pytest.raises(ValueError, match=r"must|shape|malformed|range|finite|kernel"):
                function(*good[:position], value, *good[position + 1 :])


@pytest.mark.parametrize("array", ["indices", "indptr"])
def test_a_malformed_sparse_graph_is_refused(array):
    graph = ring()
    getattr(graph, array)[3] = 10**8
    with pytest.raises(ValueError, match=r"ind(ex|ices|ptr)"):
        LRCF(2).fit(ROWS, graph=graph)
