import numpy as np
import pytest
from scipy.io import loadmat

from bench.common import data as sets
from viewfold.datasets import load_mat

SHAPES = {
    "Handwritten": (2000, 10, [240, 76, 216, 47, 64, 6]),
    "100Leaves": (1600, 100, [64] * 3),
    "BBCSport": (544, 5, [3183, 3203]),
    "NGs": (500, 5, [2000] * 3),
    "MSRC": (210, 7, [24, 576, 512, 256, 254]),
    "Prokaryotic": (551, 4, [393, 3, 438]),
    "WebKB": (1051, 2, [1840, 3000]),
    "Wikipedia": (2866, 10, [128, 10]),
    "LandUse21": (2100, 21, [20, 59, 40]),
    "PIE680": (680, 68, [484, 256, 279]),
    "PIE5pose": (1340, 67, [1024] * 5),
    "ORL": (400, 40, [1024]),
    "Yale": (165, 15, [1024]),
    "COIL20": (1440, 20, [1024]),
    "PIE27": (2856, 68, [1024]),
    "TDT2": (9394, 30, [36771]),
    "digits": (1797, 10, [64]),
    "v73_cells": (165, 15, [9, 512, 50]),
    "named_sparse_views": (169, 6, [3560, 3631, 3068]),
    "numbered_views_in_columns": (2000, 10, [240, 76, 6]),
}


def shape(data):
    assert data.data.shape == (len(data.target), max(s.stop for s in data.views.values()))
    return len(data.target), len(set(data.target)), [s.stop - s.start for s in data.views.values()]


@pytest.mark.parametrize("name", SHAPES)
def test_a_public_file_loads_without_arguments(data_dir, name):
    assert shape(sets.load(data_dir, name)) == SHAPES[name]


def test_the_file_with_a_mask(data_dir):
    path = sets.find(data_dir, "incomplete_views")
    with pytest.raises(ValueError, match="mask='ind'"):
        load_mat(path)
    data = load_mat(path, mask="ind")
    assert shape(data) == (416, 6, [3560, 3631, 3068])
    present = np.column_stack([~np.isnan(data.data[:, s]).all(axis=1) for s in data.views.values()])
    assert np.array_equal(present, loadmat(path, spmatrix=False)["ind"])
    assert np.isfinite(data.data).all(axis=1).sum() == 169


@pytest.mark.parametrize("part", ["train", "test"])
def test_the_file_with_a_train_and_test_pair(data_dir, part):
    path = sets.find(data_dir, "train_test_cells")
    with pytest.raises(ValueError, match=f"views='X_{part}'"):
        load_mat(path)
    data = load_mat(path, views=f"X_{part}")
    assert shape(data) == (105, 7, [1302, 48, 512, 100, 256, 210])
    assert np.array_equal(data.target, loadmat(path, spmatrix=False)[f"Y_{part}"].ravel())


def test_benchmark_sets_carry_their_protocol(data_dir):
    msrc = sets.load_classification(data_dir, "MSRC")
    assert [len(train) for train, _ in msrc.cv.split(msrc.data, msrc.target)] == [35] * 20
    sport = sets.load_clustering(data_dir, "BBCSport")
    assert (sport.views, sport.n_clusters) == (None, 5)
