"""The interface that every variant of the compiled core shares. `threads=0` follows OpenMP."""

from collections.abc import Callable
from typing import Any

from numpy import ndarray

from viewfold._concepts.labels import Groups
from viewfold._concepts.space import KernelRows
from viewfold._lwdr.settings import Settings
from viewfold._samples import Rows

eigen_version: str

def openmp_threads() -> int: ...
def scan_rows(rows: Rows, with_keys: bool, threads: int, /) -> tuple[ndarray, ndarray]: ...
def column_moments(rows: Rows, threads: int, /) -> tuple[ndarray, ndarray]: ...
def constant_levels(rows: Rows, /) -> ndarray: ...
def densify(rows: Rows, threads: int, /) -> ndarray: ...
def sample_grams(rows: Rows, threads: int, /) -> ndarray: ...
def project(rows: Rows, coefficients: ndarray, threads: int, /) -> ndarray: ...
def back_project(rows: Rows, dual: ndarray, threads: int, /) -> ndarray: ...
def row_major(values: ndarray, threads: int, /) -> ndarray: ...
def solve_in_sample_space(
    grams: ndarray,
    classes: ndarray,
    root_weights: ndarray,
    settings: Settings,
    start_weights: ndarray,
    leave_one_out: bool,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> dict[str, Any]: ...
def solve_in_feature_space(
    rows: Rows,
    classes: ndarray,
    root_weights: ndarray,
    settings: Settings,
    start_weights: ndarray,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> dict[str, Any]: ...
def left_out_ridge(
    grams: ndarray,
    classes: ndarray,
    root_weights: ndarray,
    view_weights: ndarray,
    shift: float,
    learn_view_weights: bool,
    threads: int,
    /,
) -> ndarray | None: ...
def reduce_groups(
    rows: Rows, groups: ndarray, root_weights: ndarray, threads: int, /
) -> ndarray | None: ...
def class_scores(
    features: ndarray,
    anchors: ndarray,
    classes: ndarray,
    weights: ndarray,
    quotas: ndarray,
    bias: ndarray,
    gain: ndarray,
    centres: ndarray,
    threads: int,
    /,
) -> ndarray: ...
def class_geometry(
    fitted: ndarray, classes: ndarray, root_weights: ndarray, floor: float, threads: int, /
) -> tuple[ndarray, ndarray, float]: ...
def nearest_neighbours(
    queries: Rows | None, references: Rows, is_kernel: bool, count: int, threads: int, /
) -> tuple[ndarray, ndarray]: ...
def local_predictors(
    queries: Rows | None,
    references: Rows,
    is_kernel: bool,
    links: object,
    ridge: float,
    most: int,
    threads: int,
    /,
) -> tuple[ndarray, ndarray]: ...
def breadth_first_places(graph: object, nodes: int, /) -> ndarray: ...
def concept_start(
    kernel: KernelRows,
    affinity: object,
    groups: Groups,
    clusters: int,
    components: int,
    trust: float,
    seed: int,
    threads: int,
    /,
) -> ndarray: ...
def factorize(
    kernel: KernelRows,
    magnitude: KernelRows | None,
    trace: float,
    groups: Groups,
    hold_classes: bool,
    penalty: object,
    stiffness: float,
    w: ndarray,
    z: ndarray,
    multiplicative: bool,
    tol: float,
    max_iter: int,
    progress: object,
    threads: int,
    /,
) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray, ndarray, bool]: ...
def embed_rows(
    coupling: ndarray,
    anchor: float,
    pulls: ndarray,
    start: ndarray,
    threads: int,
    /,
) -> ndarray: ...
def kmeans(points: ndarray, count: int, seed: int, threads: int, /) -> ndarray: ...
