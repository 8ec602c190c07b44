"""The partition from which a fit starts: the graph that it cuts, and what corrects the cut."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tests.concepts.problems import blobs, first_labels
from viewfold import LRCCF, LRCF
from viewfold._cluster.affinity import start_affinity
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.groups import Groups
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.start import graph_factors
from viewfold._runtime.native import core
from viewfold.metrics import clustering_accuracy

SEEDS = pytest.mark.parametrize("seed", range(3))


def accuracy(X, y, graph=None, seed=0):
    model = LRCF(len(set(y)), scaling=None, tol=0, max_iter=1, random_state=seed)
    return clustering_accuracy(y, model.fit(X, graph=graph).start_labels_)


def searched_graph(X):
    return NeighbourGraph.of(NeighbourIndex.of(X, False, False, 1), None, 5, 1)


def given_graph(X, affinity, trust=10):
    """A graph with exactly these symmetric weights, which a user's graph would take from X."""
    halves = sparse.csr_array(affinity / 2)
    return NeighbourGraph(NeighbourIndex.of(X, False, False, 1), 5, halves, trust, True)


def start(X, affinity, k, trust=10, codes=None, seed=0):
    groups = Groups.from_codes(np.full(len(X), -1) if codes is None else codes)
    settings = SimpleNamespace(n_clusters=k, seed=lambda: seed, threads=1, solver="coordinate")
    kernel = InnerProducts(X, False, np.square(X).sum())
    factors = graph_factors(given_graph(X, affinity, trust), kernel, groups, settings)
    return factors.z.argmax(axis=1)[factors.groups.rows]


def same(first, second):
    return clustering_accuracy(first, second) == 1


# The affinity


@pytest.mark.parametrize(("n", "count"), [(60, 5), (250, 7), (3000, 12), (40_000, 16)])
def test_low_dimensional_samples_get_more_links_as_they_grow_in_number(n, count):
    """Random points need about log n to stay connected. The weights fall with distance."""
    X = np.random.default_rng(0).uniform(size=(n, 2)) * [1, min(n / 1000, 1)]
    distances, nearest = (found[:, 1:] for found in KDTree(X).query(X, count + 1))
    weights = (1 + distances**2 / np.median(distances[:, 4] ** 2)) ** -2
    links = sparse.csr_array((weights.ravel(), nearest.ravel(), count * np.arange(n + 1)), (n, n))
    assert abs(start_affinity(searched_graph(X), 2, 1)[0] - links - links.T).max() < 1e-9


def rings(sizes, radii):
    """Evenly spaced points on circles about the origin."""
    y = np.arange(len(sizes)).repeat(sizes)
    angles = 2 * np.pi * np.concatenate([np.arange(size) / size for size in sizes])
    return np.c_[np.cos(angles), np.sin(angles)] * np.array(radii)[y, None], y


@SEEDS
def test_curves_are_held_together_across_their_gaps(seed):
    """Rings of beads, with a trust of about 950. Five neighbours do not get out of a bead."""
    X, y = (values.repeat(7, axis=0) for values in rings([15, 30], [1, 2]))
    X = np.pad(X, [(0, 0), (0, 3)]) + np.random.default_rng(seed).normal(0, 0.04, (len(y), 5))
    assert accuracy(X, y) > 0.97


@SEEDS
def test_the_predictors_weights_part_close_sheets_of_more_dimensions(seed):
    """With a trust of about 180. Links by distance would cross from one sheet to the other."""
    y = np.arange(2000) % 2
    assert accuracy(np.c_[np.random.default_rng(seed).uniform(size=(2000, 4)), 0.24 * y], y) > 0.97


@SEEDS
def test_components_that_are_the_clusters_are_not_joined_by_more_links(seed):
    """Five neighbours stay on each of two close rings. More would make it cheaper to cut both."""
    X, y = rings([400, 400], [64, 68.5])
    assert accuracy(X + np.random.default_rng(seed).normal(0, 0.05, X.shape), y) == 1


@SEEDS
def test_a_stray_clump_does_not_make_the_components_the_clusters(seed):
    """One of the two is tiny. So the ring is still to be cut, and gets more links."""
    X, _ = rings([400], [64])
    X = np.r_[X, np.random.default_rng(seed).normal(0, 0.1, (6, 2))]
    affinity, _ = start_affinity(searched_graph(X), 2, 1)
    assert np.diff(affinity.indptr)[:400].min() > 6


def test_a_given_graph_is_kept_in_low_dimensions():
    """Its two strands lie along one line, and meet only at one end."""
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    graph = abs(X - X.T) == 2
    graph[0, 1] = True
    assert accuracy(X, y, graph) > 0.9


def cliques(sizes):
    parts = np.arange(len(sizes)).repeat(sizes)
    return (parts[:, None] == parts) - np.eye(len(parts)), parts


@SEEDS
@pytest.mark.parametrize(("size", "is_a_cluster"), [(16, False), (40, True)])
def test_a_component_takes_a_cluster_only_if_it_has_a_fair_size(size, is_a_cluster, seed):
    """It lies among the samples of one of two cliques, which are joined by a few links."""
    affinity, parts = cliques([100, 100, size])
    affinity[range(100), range(100, 200)] = affinity[range(100, 200), range(100)] = 1
    affinity[200:] /= size
    affinity[:200] /= 100
    X = np.random.default_rng(seed).normal(size=(len(parts), 5)) + 3 * (parts == 1)[:, None]
    assert same(start(X, affinity, 2), parts == (2 if is_a_cluster else 1))


@pytest.mark.parametrize("gap", [2, 50, 1e4, 1e9])
def test_a_bridge_is_weaker_the_longer_it_is_but_never_vanishes(gap):
    """Its measure is the distance to the fifth neighbour at its far end, which is 5 here."""
    X = np.r_[-gap, np.arange(40.0)][:, None]
    affinity, n_components = start_affinity(given_graph(X, cliques([1, 40])[0]), 20, 1)
    assert n_components == 1
    assert affinity[0, 1] == pytest.approx(np.clip((5 / gap) ** 4, 1e-8, 1), rel=1e-9)


@pytest.mark.parametrize(("pairs", "n_components"), [(20, 1), (30, 31)])
def test_small_components_are_bridged_only_while_they_are_the_exception(pairs, n_components):
    """Otherwise every cluster would be tied to the one large component."""
    affinity, parts = cliques([50] + [2] * pairs)
    X = np.random.default_rng(0).normal(size=(len(parts), 3))
    assert start_affinity(given_graph(X, affinity), 2, 1)[1] == n_components


@pytest.mark.parametrize(("size", "n_components"), [(1, 1), (2, 3)])
def test_among_tiny_clusters_a_pair_can_be_one_but_a_lone_sample_cannot(size, n_components):
    affinity, parts = cliques([30, size, size])
    X = np.random.default_rng(0).normal(size=(len(parts), 3))
    assert start_affinity(given_graph(X, affinity), 12, 1)[1] == n_components


# The spectral start


def two_cuts(leak, extra):
    """Four equal blocks, whose graph has the eigenvalues 1, 1 - leak, 1 - leak - extra and 0.

    The second belongs to one way of halving them, and the third to another.
    """
    first, second = np.arange(80) % 2, np.arange(80) // 40
    cuts = [np.array([[1 - c / 2, c / 2], [c / 2, 1 - c / 2]]) for c in (leak, leak + extra)]
    return cuts[0][first][:, first] * cuts[1][second][:, second], first, second


@pytest.mark.parametrize(
    ("leak", "extra", "follows_features"),
    [(0.05, 0.07, True), (0.05, 0.14, False), (1e-6, 1.4e-3, True), (1e-6, 2.8e-3, False)],
)
def test_features_overrule_the_graph_by_as_much_as_it_leaks(leak, extra, follows_features):
    """Their cut wins if it costs up to twice the leak more. With no leak they break near ties."""
    affinity, by_graph, by_features = two_cuts(leak, extra)
    clusters = start(by_features[:, None] + 1.0, affinity, 2)
    assert same(clusters, by_features if follows_features else by_graph)


def noisy_graph(y, inside, across, seed):
    """Each sample links to about `inside` others of its class, and to `across` of any class."""
    chances = inside * (y[:, None] == y) / np.bincount(y)[y] + across / len(y)
    links = np.random.default_rng(seed).random(chances.shape) < chances
    return 1.0 * (links | links.T)


@SEEDS
def test_features_correct_a_noisy_graph_of_many_clusters(seed):
    X, y = blobs(480, 40, 16, seed)
    assert clustering_accuracy(y, start(X, noisy_graph(y, 2, 3, seed), 16)) > 0.97


@SEEDS
@pytest.mark.parametrize(("pieces", "floor"), [(3, 0.999), (8, 0.88)])
def test_features_gather_the_pieces_of_a_graph_and_seldom_break_them(pieces, floor, seed):
    """The features are too noisy to place single samples. A few pieces stay whole."""
    affinity, parts = cliques([240 // pieces] * 3 * pieces)
    y = parts // pieces
    X = np.eye(3)[y] + np.random.default_rng(seed).normal(size=(720, 3))
    assert clustering_accuracy(y, start(X, affinity, 3, seed=seed)) > floor


@SEEDS
def test_features_lead_where_the_graph_is_in_many_pieces(seed):
    """Each of its 30 pieces holds samples of both classes."""
    y, pieces = np.arange(300) // 5 % 2, np.arange(300) // 10
    affinity = (pieces[:, None] == pieces) * np.where(y[:, None] == y, 3.0, 1.0)
    X = y[:, None] + np.random.default_rng(seed).normal(0, 0.1, (300, 3))
    assert same(start(X, affinity, 2, seed=seed), y)


def spirals(n, seed):
    y, angles = np.arange(n) % 2, 6 * np.pi * np.sqrt(np.linspace(0.02, 1, n))
    X = angles[:, None] * np.c_[np.cos(angles + np.pi * y), np.sin(angles + np.pi * y)]
    return X + np.random.default_rng(seed).normal(0, 0.02, X.shape), y


@pytest.mark.parametrize("seed", range(8))
def test_long_thin_components_are_resolved(seed):
    """Along two spirals many eigenvalues are nearly one, which is hard on the eigensolver."""
    assert accuracy(*spirals(2000, seed), seed=seed) == 1


@pytest.mark.parametrize("n", [1000, 2000, 7000])
def test_labels_reach_the_far_end_of_long_thin_clusters(n):
    X, y = spirals(n, 0)
    assert_array_equal(LRCCF().fit(X, first_labels(y, 2)).transduction_, y)


def topics_in_halves(k, halved):
    """Topics that the graph's cheapest cuts would halve, and others that it would leave together.

    Next in cost is a cut through the last topic, half of which has the features of another.
    """
    affinity, parts = cliques([10] * (k + halved + 1))
    y = np.r_[np.arange(halved).repeat(2), np.arange(halved, k), k - 1][parts]
    affinity += (y[:, None] == y) * np.where(y == k - 1, 0.2, 0.01)
    affinity += 0.05 / k * np.outer(y >= halved, y >= halved) + 1e-4
    return np.eye(k)[np.where(parts == parts.max(), k - 2, y)], affinity, y


@pytest.mark.parametrize(("k", "halved"), [(3, 1), (12, 4)])
def test_a_doubtful_graph_is_cut_a_quarter_finer_and_joined_by_the_means(k, halved):
    X, affinity, y = topics_in_halves(k, halved)
    assert same(start(X, affinity, k, trust=0.7), y)


def test_a_trusted_graph_is_not_overruled_by_the_means():
    X, affinity, y = topics_in_halves(3, 0)
    assert same(start(X, affinity, 3, trust=1.4), y)


@pytest.mark.parametrize(("link", "joined"), [(0, [0, 1, 1, 2]), (0.01, [0, 0, 1, 2])])
def test_parts_are_joined_by_their_means_alone_only_where_none_are_linked(link, joined):
    """The second part is most like the third, but may have a link to the first."""
    affinity, parts = cliques([20, 20, 20, 60])
    affinity[0, 20] = affinity[20, 0] = link
    angles = np.radians([0, 50, 70, 225])[parts]
    clusters = start(np.c_[np.cos(angles), np.sin(angles)], affinity, 3, trust=0.5)
    assert same(clusters, np.array(joined)[parts])


def test_several_runs_of_kmeans_find_the_best_cut():
    """On this graph the pivots miss it, and so do most single random starts."""
    affinity = np.triu(np.random.default_rng(181).random((10, 10)) ** 3, 1)
    affinity += affinity.T

    def association(clusters):
        members = np.eye(3)[clusters]
        within = (affinity @ members * members).sum(axis=-2)
        return (within / (affinity.sum(axis=1) @ members).clip(min=1e-9)).sum(axis=-1)

    best = association(np.indices([1] + [3] * 9).reshape(10, -1).T).max()
    found = [start(np.zeros((10, 1)), affinity, 3, seed=seed) for seed in range(40)]
    assert np.isclose(association(np.array(found)), best).mean() > 0.8


def test_the_eigensolver_keeps_going_on_a_long_chain():
    """Its leading eigenvalues are within 10⁻⁴ of one, so that each round gains little."""
    chain = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(4000, 4000)).tocsr()
    values, _ = core.parts.graph_eigenpairs(chain, np.zeros((4000, 0)), 0, 5, 16, 1)
    exact = np.cos(np.pi * np.arange(16) / 3999)
    assert (exact - values)[:5].mean() < 0.14 * (1 - exact[-1])


# The start from labels


def harmonic_classes(affinity, codes, prior, weight):
    """The best classes of a harmonic function, less each class's constant."""
    known, degrees = codes >= 0, affinity.sum(axis=1)
    values = np.eye(prior.shape[1])[codes]
    system = (np.diag((1 + weight) * degrees) - affinity)[~known]
    pulls = weight * (degrees[:, None] * prior)[~known] - system[:, known] @ values[known]
    values[~known] = np.linalg.solve(system[:, ~known], pulls)
    rows = np.r_[np.eye(prior.shape[1]), values[~known]]
    means, shares = rows.mean(axis=0), np.bincount(codes[known]) / known.sum()
    contrast = np.sqrt(rows.var(axis=0).sum() / (1 - means @ means))
    return np.where(known, codes, (values - means + contrast * shares).argmax(axis=1))


def test_labels_spread_twice_as_the_manual_says():
    """The solver stops early, so samples on a boundary may differ."""
    agreements = []
    for seed in range(6):
        X, y = blobs(600, 6, 3, seed, spread=4)
        affinity, codes = noisy_graph(y, 3, 2, seed), first_labels(y, 14)
        affinity += 0.1 * (np.eye(600, k=3) + np.eye(600, k=-3))  # no sample is out of reach
        first = harmonic_classes(affinity, codes, np.zeros((600, 3)), 0)
        nearest = cdist(X, [X[first == c].mean(axis=0) for c in range(3)]).argmin(axis=1)
        cut = affinity[first[:, None] != first].sum() / affinity.sum()
        expected = harmonic_classes(affinity, codes, np.eye(3)[nearest], 0.2 * cut)
        agreements.append(start(X, affinity, 3, codes=codes) == expected)
    assert np.mean(agreements) > 0.98


def test_labels_reach_the_far_ends_of_thin_clusters():
    """Each of two chains has one label, at its start. Their features mislead."""
    y, steps = np.arange(300) % 2, np.arange(300)
    affinity = 1.0 * (abs(steps[:, None] - steps) == 2)
    X = np.where(steps < 200, y, 1 - y)[:, None] * 1.0
    assert_array_equal(start(X, affinity, 2, codes=first_labels(y, 2)), y)


def test_labels_cross_chains_that_are_too_long_for_single_steps():
    """Each sample links to the next ten, with random weights. The features mislead as above."""
    y, steps = np.arange(6000) % 2, np.arange(6000)
    offsets = 2 * np.arange(1, 11)
    weights = np.random.default_rng(0).random((10, 6000))
    links = sparse.dia_array((weights, offsets), shape=(6000, 6000)).tocsr()
    X = np.where(steps < 4000, y, 1 - y)[:, None] * 1.0
    assert_array_equal(start(X, links + links.T, 2, codes=first_labels(y, 2)), y)


# k-means


def test_kmeans_finds_every_one_of_many_clusters():
    """A single start usually leaves two centres in one cluster, and none in another."""
    grid, found = np.indices((10, 10)).reshape(2, -1).T, []
    for seed in range(50):
        points = grid.repeat(10, axis=0) + np.random.default_rng(seed).normal(0, 0.11, (1000, 2))
        found.append(cdist(grid, core.kmeans(points, 100, seed, 1)).min(axis=1).max() < 0.4)
    assert np.mean(found) > 0.8


def test_kmeans_stops_where_another_step_gains_little():
    gains = []
    for seed in range(10):
        points = np.random.default_rng(seed).normal(size=(4000, 2))
        distances = cdist(points, core.kmeans(points, 30, seed, 1), "sqeuclidean")
        means = [points[distances.argmin(axis=1) == c].mean(axis=0) for c in range(30)]
        after = cdist(points, means, "sqeuclidean").min(axis=1).sum()
        gains.append(1 - after / distances.min(axis=1).sum())
    assert np.mean(gains) < 1e-3
