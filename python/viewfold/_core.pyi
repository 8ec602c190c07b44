"""The interface that every variant of the compiled core shares. `threads=0` follows OpenMP.

The classes here describe the named fields of results. Only `Spectrum` exists at run time.
"""

from typing import Any

from numpy import ndarray

from viewfold._classify.anchors import LeftOut as LeftOutRows
from viewfold._classify.selection import Reweighing
from viewfold._classify.settings import Settings
from viewfold._classify.view_features import ViewFeatures
from viewfold._cluster.affinity import Weighting
from viewfold._cluster.factorize import Objective
from viewfold._cluster.groups import Groups
from viewfold._cluster.inverted_file import InvertedFile
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.start import Factors
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.progress import Progress

# Samples, or a bare dense or CSR matrix. With a scaling, they stand for the matrix Z of
# cpp/rows/rows.h, whose rows are multiplied by the roots of their weights except in `project`.
type Rows = Samples | Any

eigen_version: str

class RowScan:
    squared_lengths: ndarray
    keys: Any  # None unless asked for

class Moments:
    mean: ndarray
    variance: ndarray

class CsrArrays:
    data: ndarray
    indices: ndarray
    indptr: ndarray

class CellSurvey:  # cpp/rows/cells.h
    count: ndarray
    mean: ndarray
    low: ndarray
    high: ndarray
    sound_low: ndarray
    sound_high: ndarray

class Solved:
    root: ndarray  # upper triangular, with rootᵀ root = the matrix
    solution: ndarray

def openmp_threads() -> int: ...
def cap_default_threads(most: int, /) -> None: ...
def scan_rows(rows: Rows, with_keys: bool, threads: int, /) -> RowScan: ...
def column_moments(rows: Rows, scaling: Scaling | None, threads: int, /) -> Moments: ...
def constant_values(rows: Rows, /) -> ndarray: ...
def densify(rows: Rows, scaling: Scaling | None, threads: int, /) -> ndarray: ...
def scale_in_place(rows: Samples, scaling: Scaling, threads: int, /) -> ndarray: ...
def sparsify(rows: Rows, scaling: Scaling | None, threads: int, /) -> CsrArrays: ...
def sample_grams(
    rows: Rows, scaling: Scaling | None, threads: int, single: bool = False
) -> ndarray: ...
def project(rows: Rows, scaling: Scaling | None, right: ndarray, threads: int, /) -> ndarray: ...
def project_views(
    rows: Rows, scaling: Scaling | None, right: ndarray, threads: int, /
) -> ndarray: ...
def survey_cells(rows: Samples, threads: int, finds_gross: bool = True) -> CellSurvey: ...
def signed_roots(values: ndarray, threads: int, /) -> ndarray: ...
def whitening(
    rows: Samples, scaling: Scaling, guess: ndarray, ridge: float, threads: int, /
) -> ndarray: ...
def solve_positive(matrix: ndarray, right: ndarray, threads: int, /) -> Solved: ...
def back_project(
    rows: Rows, scaling: Scaling | None, dual: ndarray, threads: int, /
) -> ndarray: ...
def row_major(values: ndarray, threads: int, /) -> ndarray: ...

class Centring:  # cpp/lwdr/kernel_matrix.h
    means: ndarray
    gain: float

class Pivots:
    rows: ndarray
    inverse_root: ndarray

def radial_gram(
    profile: Any, gamma: float, basis: Any, out: ndarray, threads: int, /
) -> ndarray: ...
def radial_product(
    profile: Any,
    gamma: float,
    basis: Any,
    rows: Rows,
    scaling: Scaling | None,
    mixtures: ndarray | None,
    offset: ndarray | None,
    out: ndarray,
    threads: int,
    /,
) -> ndarray: ...
def centre_kernel(
    matrix: ndarray, weights: ndarray, size: float, least: float, threads: int, /
) -> Centring: ...
def independent_rows(matrix: ndarray, tolerance: float, threads: int, /) -> Pivots: ...

class LeftOut:  # cpp/lwdr/margins.h and hits.h
    hits: ndarray
    log_likelihoods: ndarray
    margins: ndarray
    mean_margin: float

class Subsample:  # cpp/lwdr/subsample.h
    rows: ndarray
    weights: ndarray
    shares: ndarray

class Influence:  # cpp/lwdr/solve.h
    features: ndarray
    leverages: ndarray
    intercept: ndarray
    gains: ndarray
    degrees_of_freedom: float

class Solution:  # cpp/lwdr/problem.h
    space: str
    status: str
    coefficients: ndarray
    view_weights: ndarray
    view_norms: ndarray
    intercept: ndarray
    fitted: ndarray
    left_out: LeftOut | None
    influence: Influence  # None unless asked for
    objectives: ndarray
    gap: float

class Rule:  # and the other fields of cpp/lwdr/rule.h
    reach: float

class PatternModel:  # cpp/lwdr/pattern.h
    coefficients: ndarray
    intercept: ndarray
    rule: Rule

def solve_in_sample_space(
    grams: ndarray,
    targets: Samples,
    settings: Settings,
    start_weights: ndarray,
    leave_one_out: bool,
    with_influence: bool,
    progress: Progress,
) -> Solution: ...
def solve_in_feature_space(
    samples: Samples,
    scaling: Scaling | None,
    single_precision: bool,
    settings: Settings,
    start_weights: ndarray,
    leave_one_out: bool,
    probes: Samples | None,
    progress: Progress,
) -> Solution: ...
def explained_by_view(
    grams: ndarray, views: ndarray, rows: ndarray, targets: Samples, shift: float, threads: int, /
) -> ndarray: ...
def reweigh_columns(
    rows: Samples, scaling: Scaling, plan: Reweighing, threads: int, /
) -> ndarray: ...
def subsample(rows: Samples, limit: int, /) -> Subsample: ...
def reduce_strata(
    rows: Samples, scaling: Scaling, stratum_bounds: ndarray, threads: int, /
) -> ndarray | None: ...
def fit_rule(
    training: Samples,
    fitted: ndarray,
    anchors: Samples,
    left_out: LeftOutRows,
    offset: ndarray,
    hide_anchors: bool,
    settings: Settings,
) -> Rule: ...
def fit_patterns(
    features: ViewFeatures, patterns: ndarray, settings: Settings, /
) -> list[PatternModel | None]: ...
def class_scores(features: ndarray, rule: Rule, threads: int, /) -> ndarray: ...
def log_probabilities(features: ndarray, rule: Rule, threads: int, /) -> ndarray: ...

class Neighbours:
    indices: ndarray
    distances: ndarray  # squared

class Csr:
    data: ndarray
    indices: ndarray
    indptr: ndarray

class Cuts:  # cpp/graph/affinity.h, with an entry for each partition
    leak: ndarray
    modularity: ndarray

class Trials(Cuts):  # cpp/concepts/trial.h
    directions: ndarray

class QuickCuts:  # cpp/concepts/quick_cuts.h
    labels: list[ndarray]
    eigenvalues: ndarray

class Spectrum: ...  # cpp/concepts/start.h

class Factorization:
    w: ndarray
    v: ndarray
    projections: ndarray  # KW
    gram: ndarray  # WᵀKW
    overlaps: ndarray  # VᵀV
    history: ndarray  # (n_iter + 1, 3): the objective's terms
    converged: bool

def nearest_neighbours(
    queries: Rows | None,
    references: Rows,
    is_kernel: bool,
    count: int,
    threads: int,
    cells: InvertedFile | None = None,
    probes: ndarray | None = None,
) -> Neighbours: ...
def local_predictors(
    queries: Rows | None,
    references: Rows,
    is_kernel: bool,
    links: Any,
    ridge: float,
    most_links: int,
    threads: int,
) -> ndarray: ...
def link_lengths(rows: Rows, is_kernel: bool, links: Any, threads: int, /) -> ndarray: ...
def affinity(links: Any, bridges: Any, weighting: Weighting, threads: int, /) -> Csr: ...
def coarse_nodes(affinity: Any, most: int, threads: int, /) -> ndarray: ...
def measure_cuts(affinity: Any, partitions: ndarray, n_clusters: int, /) -> Cuts: ...
def try_metrics(
    grams_and_ridges: list[tuple[ndarray, float]],
    n_clusters: int,
    weighting: Weighting,
    threads: int,
    /,
) -> Trials: ...
def quick_cuts(affinity: Any, counts: Any, seed: int, threads: int, /) -> QuickCuts: ...
def leading_variance(products: InnerProducts, guess: ndarray, threads: int, /) -> float: ...
def rows_in_graph_order(groups: Groups, graph: Any, /) -> ndarray: ...
def graph_spectrum(
    affinity: Any, groups: Groups, wanted: int, held: int, seed: int, threads: int
) -> Spectrum: ...
def spectral_start(
    products: InnerProducts,
    groups: Groups,
    spectrum: Spectrum,
    n_clusters: int,
    n_parts: list[int],
    fit_leads: bool,
    threads: int,
) -> list[ndarray]: ...
def spread(affinity: Any, sources: ndarray, decay: float, threads: int, /) -> ndarray: ...
def factorize(
    objective: Objective, start: Factors, settings: ConceptSettings, progress: Progress, /
) -> Factorization: ...
def embed_rows(
    coupling: ndarray, ridge: float, linear_terms: ndarray, start: ndarray, threads: int, /
) -> ndarray: ...
def kmeans(points: ndarray, count: int, seed: int, threads: int, /) -> ndarray: ...
