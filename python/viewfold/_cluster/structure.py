"""Whether a table has clusters at all."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from viewfold._cluster.choice import centred_gram, some
from viewfold._cluster.clouds import has_clusters
from viewfold._cluster.donors import Donors
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.metric import fit_metric
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.space import Training
from viewfold._cluster.view_metric import RECIPES, WHITENING_RIDGE
from viewfold._data.samples import read_samples
from viewfold._data.tables import Table
from viewfold._runtime.native import core

_ROWS = 600
# With this many neighbours, no chance gap parts a graph.
_SAFE_NEIGHBOURS = 12


def has_structure(
    table: Table, training: Training, graph: NeighbourGraph, best: int, settings: ConceptSettings
) -> bool:
    """Whether the samples stand apart in groups, or some of them leak less than one cloud would."""
    index, threads = graph.index, settings.threads
    if graph.smooth.n_components > 1 and graph.smooth.neighbours >= _SAFE_NEIGHBOURS:
        return True
    rows, counts = (
        index.references[some(len(index.references), _ROWS)],
        {2, settings.n_clusters, best},
    )
    if index.is_kernel:
        return has_clusters(index.values[np.ix_(rows, rows)], counts, threads)
    whitens = any(RECIPES[name].whitens for name in training.scaled.names)
    return any(
        has_clusters(gram, counts, threads, ridge)
        for gram in _plain_grams(table[rows], training, settings)
        for ridge in {0, WHITENING_RIDGE * whitens}
    )


def _plain_grams(table: Table, training: Training, asked: ConceptSettings) -> Iterator[np.ndarray]:
    """Under scalings that keep a cloud whole. Unit length around its centre would halve it."""
    views, threads = asked.views, asked.threads
    samples, blanks = read_samples(table, views, training.space.repair, threads)
    samples.is_copy = False
    lowest = np.minimum.reduceat(core.survey_cells(samples, threads, False).low, views.bounds[:-1])
    names = [name and name.removeprefix("whitened ") for name in training.scaled.names]
    names = [None if x == "cosine" and low < 0 else x for x, low in zip(names, lowest, strict=True)]
    scalings: list[Any] = [asked.scaling if asked.scaling in (None, "pareto") else names]
    if asked.scaling == "auto" and None in names:  # one column's units may hide the others
        scalings.append([name or "range" for name in names])
    for scaling in scalings:
        settings = replace(asked, scaling=scaling, view_weights=training.space.metric.weights)
        gapped = fit_metric(samples, blanks, settings)[1]
        donors = Donors.among(gapped.blanks, asked.n_clusters)
        rows = donors.complete(gapped, gapped.values, threads)
        gram, variance = centred_gram(rows.values, threads)
        yield gram if rows.unknown is None else gram + np.diagflat(rows.unknown / variance)
