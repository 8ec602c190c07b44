"""The partition from which a fit starts: the graph that it cuts, and what corrects the cut."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph

from tests.concepts.problems import blobs, dense_affinity, first_labels, measured_cut
from viewfold import LRCCF, LRCF
from viewfold._cluster.affinity import Affinity, Weighting, bridged_affinity
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.groups import Groups
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.partition import spectral_partitions
from viewfold._cluster.products import InnerProducts
from viewfold._runtime.native import core
from viewfold.metrics import clustering_accuracy

SEEDS = pytest.mark.parametrize("seed", range(3))


def accuracy(X, y, graph=None, seed=0):
    model = LRCF(len(set(y)), scaling=None, tol=0, max_iter=1, random_state=seed)
    return clustering_accuracy(y, model.fit(X, graph=graph).start_labels_)


def given_affinity(X, links, k):
    """For these links between the samples, with their bridges."""
    lengths = sparse.csr_array(links * cdist(X, X, "sqeuclidean"))
    index = NeighbourIndex.of(X, False, False, 1)
    return bridged_affinity(index, lengths, Weighting(len(X), 2, 1), k, 1)


def start(X, affinity, k, spare=0, seed=0):
    """The spectral start on exactly these weights."""
    matrix = sparse.csr_array(affinity)
    given = Affinity(matrix, 5, sparse.csgraph.connected_components(matrix)[0])
    settings = SimpleNamespace(n_clusters=k, seed=lambda: seed, threads=1)
    kernel, groups = InnerProducts(X, False, np.square(X).sum()), Groups(np.arange(len(X)), 0)
    return spectral_partitions(given, [k + spare], kernel, groups, settings)[0]


def same(first, second):
    return clustering_accuracy(first, second) == 1


# The affinity


@pytest.mark.parametrize(("n", "few", "many"), [(30, 5, 7), (250, 7, 14), (1500, 11, 20)])
def test_the_two_affinities_and_their_cuts_follow_the_manual(n, few, many):
    X = np.random.default_rng(0).uniform(size=(n, 2))
    settings = SimpleNamespace(n_clusters=2, n_neighbors=None, threads=1)
    graph = NeighbourGraph.of(NeighbourIndex.of(X, False, False, 1), None, settings)
    clusters = (3 * X[:, 0]).astype(int)
    for found, weighting in [(graph.sharp, (few, 2, 0.25)), (graph.smooth, (many, 1, 1))]:
        expected = dense_affinity(X, *weighting)
        assert_allclose(found.matrix.toarray(), expected, atol=1e-8)
        cuts = core.measure_cuts(found.matrix, clusters[None], 3)
        assert_allclose([*cuts.leak, *cuts.modularity], measured_cut(expected, clusters))


def rings(sizes, radii):
    """Evenly spaced points on circles about the origin."""
    y = np.arange(len(sizes)).repeat(sizes)
    angles = 2 * np.pi * np.concatenate([np.arange(size) / size for size in sizes])
    return np.c_[np.cos(angles), np.sin(angles)] * np.array(radii)[y, None], y


@SEEDS
def test_curves_are_held_together_across_their_gaps(seed):
    """Rings of beads. Five neighbours do not get out of a bead."""
    X, y = (values.repeat(7, axis=0) for values in rings([15, 30], [1, 2]))
    X = np.pad(X, [(0, 0), (0, 3)]) + np.random.default_rng(seed).normal(0, 0.04, (len(y), 5))
    assert accuracy(X, y) > 0.97


@SEEDS
def test_close_sheets_of_more_dimensions_are_parted(seed):
    y = np.arange(2000) % 2
    assert accuracy(np.c_[np.random.default_rng(seed).uniform(size=(2000, 4)), 0.24 * y], y) > 0.97


@SEEDS
def test_components_that_are_the_clusters_are_not_joined_by_more_links(seed):
    """A few neighbours stay on each of two close rings. More would make it cheaper to cut both."""
    X, y = rings([400, 400], [64, 68.5])
    assert accuracy(X + np.random.default_rng(seed).normal(0, 0.05, X.shape), y) == 1


@SEEDS
def test_a_stray_clump_does_not_take_a_cluster(seed):
    X, y = make_blobs([500, 500], centers=[(0, 0), (5, 0)], random_state=seed)
    model = LRCF(2, random_state=0).fit(np.r_[X, [2, 9] + 0.2 * X[:4] / X.std()])
    assert clustering_accuracy(y, model.labels_[:1000]) > 0.98


@SEEDS
@pytest.mark.parametrize("width", [2, 8])
def test_small_clusters_that_stand_apart_are_kept(width, seed):
    X, y = make_blobs([1500, 40, 15], centers=14 * np.eye(3, width), random_state=seed)
    assert clustering_accuracy(y, LRCF(3, random_state=seed).fit_predict(X)) == 1


@SEEDS
def test_rings_of_random_points_hold_together(seed):
    angles, y = np.random.default_rng(seed).uniform(0, 2 * np.pi, 3000), np.arange(3000) % 3
    X = np.c_[np.cos(angles), np.sin(angles)] * (1 + y[:, None])
    assert clustering_accuracy(y, LRCF(3, random_state=seed).fit_predict(X)) == 1


@pytest.mark.parametrize("init", ["spectral", "random"])
def test_identical_rows_share_a_cluster(init):
    X = np.random.default_rng(0).integers(0, 3, (400, 3))
    model = LRCF(7, init=init, random_state=0).fit(X)
    assert len(np.unique(np.c_[X, model.embedding_], axis=0)) == len(np.unique(X, axis=0))


def test_clusters_past_the_distinct_rows_stay_empty():
    y = np.arange(30) % 3
    with pytest.warns(ConvergenceWarning, match="only 3 of the clusters"):
        model = LRCF(5, random_state=0).fit(X := np.eye(3)[y])
    assert same(model.labels_, y)
    assert_array_equal(model.predict(X), model.labels_)
    assert model.transform(X).shape == model.embedding_.shape == (30, 5)
    assert_allclose(model.inverse_transform(model.embedding_), X, atol=0.05)


def test_a_given_graph_is_kept_in_low_dimensions():
    """Its two strands lie along one line, and meet only at one end."""
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    graph = abs(X - X.T) == 2
    graph[0, 1] = True
    assert accuracy(X, y, graph) > 0.9


def cliques(sizes):
    parts = np.arange(len(sizes)).repeat(sizes)
    return (parts[:, None] == parts) - np.eye(len(parts)), parts


@pytest.mark.parametrize(("size", "n_components"), [(16, 1), (40, 2)])
def test_a_component_is_bridged_unless_it_has_a_fair_size(size, n_components):
    links, parts = cliques([200, size])
    X = np.random.default_rng(0).normal(size=(len(parts), 5))
    assert given_affinity(X, links, 2).n_components == n_components


@pytest.mark.parametrize("gap", [2, 50, 1e4, 1e9])
def test_a_bridge_is_weaker_the_longer_it_is_but_never_vanishes(gap):
    """Its measure is the usual distance to a fifth neighbour, which is 3 here."""
    X = np.r_[-gap, np.arange(40.0)][:, None]
    affinity = given_affinity(X, cliques([1, 40])[0], 20)
    assert affinity.n_components == 1
    assert affinity.matrix[0, 1] == pytest.approx(max((1 + (gap / 3) ** 2) ** -2, 1e-8), rel=1e-9)


@pytest.mark.parametrize(("pairs", "n_components"), [(20, 1), (30, 31)])
def test_small_components_are_bridged_only_while_they_are_the_exception(pairs, n_components):
    """Otherwise every cluster would be tied to the one large component."""
    links, parts = cliques([50] + [2] * pairs)
    X = np.random.default_rng(0).normal(size=(len(parts), 3))
    assert given_affinity(X, links, 2).n_components == n_components


@pytest.mark.parametrize(("size", "n_components"), [(1, 1), (2, 3)])
def test_among_tiny_clusters_a_pair_can_be_one_but_a_lone_sample_cannot(size, n_components):
    links, parts = cliques([30, size, size])
    X = np.random.default_rng(0).normal(size=(len(parts), 3))
    assert given_affinity(X, links, 12).n_components == n_components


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
@pytest.mark.parametrize("n", [2000, pytest.param(20_000, marks=pytest.mark.heavy)])
def test_long_thin_components_are_resolved(n, seed):
    """Along two spirals many eigenvalues are nearly one, which is hard on the eigensolver."""
    assert accuracy(*spirals(n, seed), seed=seed) == 1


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
def test_spare_parts_are_joined_by_their_means(k, halved):
    X, affinity, y = topics_in_halves(k, halved)
    assert same(start(X, affinity, k, spare=k // 4 + 1), y)


@pytest.mark.parametrize(("link", "joined"), [(0, [0, 1, 1, 2]), (0.01, [0, 0, 1, 2])])
def test_parts_are_joined_by_their_means_alone_only_where_none_are_linked(link, joined):
    """The second part is most like the third, but may have a link to the first."""
    affinity, parts = cliques([20, 20, 20, 60])
    affinity[0, 20] = affinity[20, 0] = link
    angles = np.radians([0, 50, 70, 225])[parts]
    clusters = start(np.c_[np.cos(angles), np.sin(angles)], affinity, 3, spare=1)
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


# The spread of labels


@pytest.mark.parametrize("decay", [0.1, 1e-3, 1e-7])
@pytest.mark.parametrize("width", [1, 2, 10])
def test_the_spread_solves_its_equations(width, decay):
    """The differences between the classes matter, and a low decay makes them tiny."""
    X = np.random.default_rng(0).uniform(size=(2000, width))
    affinity = sparse.csr_array(kneighbors_graph(X, 20))
    affinity = affinity + affinity.T
    affinity.sort_indices()
    sources = np.eye(2000, 2)
    expected = spsolve(
        sparse.diags_array((1 + decay) * affinity.sum(axis=1)).tocsr() - affinity, sources
    )
    errors = (core.spread(affinity, sources, decay, 1) - expected) @ [1, -1]
    assert np.linalg.norm(errors) < 0.1 * np.linalg.norm(expected @ [1, -1])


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
