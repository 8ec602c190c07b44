"""The accuracy that the manual promises, by the benchmark's own protocol."""

import numpy as np
import pytest

from bench.common import data
from bench.lwdr import accuracy, cohorts
from viewfold import LWDR


@pytest.fixture(scope="module")
def table(data_dir):
    methods = {name: accuracy.METHODS[name] for name in ("LWDR", "LWDRCV")}
    sets = [data.load_classification(data_dir, name) for name in data.CLASSIFICATION]
    scores = {
        name: np.array([accuracy.percent(found, method) for found in sets])
        for name, method in methods.items()
    }
    absent = np.array([cohorts.over_splits(found, cohorts.absent_at_prediction) for found in sets])
    return scores | {"missing": absent[:, 0], "refit": absent[:, 3]}


def test_defaults(table):
    assert table["LWDR"][0] >= 96.0
    assert table["LWDR"].mean() >= 84


def test_tuning_gains_on_average_and_loses_little_anywhere(table):
    assert table["LWDRCV"][0] > table["LWDR"][0]
    assert table["LWDRCV"].mean() >= 85.5
    assert (table["LWDRCV"] >= table["LWDR"] - 1).all()


def test_tuning_reaches_its_target_on_handwritten(table):
    assert table["LWDRCV"][0] >= 97.3


def test_a_missing_view_costs_no_more_than_never_having_it(table):
    assert (table["missing"] >= table["refit"] - 1.5).all()
    assert table["missing"].mean() >= table["refit"].mean() - 1


def mean_over_sets(data_dir, experiment, n_splits):
    sets = (data.load_classification(data_dir, name, n_splits) for name in data.CLASSIFICATION)
    return np.mean([cohorts.over_splits(found, experiment) for found in sets], axis=0)


def test_probabilities_are_calibrated(data_dir):
    _, loss, error = mean_over_sets(data_dir, cohorts.probabilities_of(LWDR), 5)
    assert loss <= 0.53
    assert error <= 0.05


def test_training_rows_that_lack_the_heaviest_view_help(data_dir):
    scores = mean_over_sets(data_dir, cohorts.blanked_in_training, 3).reshape(2, 2)
    assert (scores[:, 0] > scores[:, 1]).all()


def test_a_view_keeps_its_importance_when_some_training_rows_lack_it(data_dir):
    whole, lacking = cohorts.importance_of_mrna(data_dir)
    assert lacking >= 0.8 * whole


def test_incomplete_samples_help(data_dir):
    from_all, from_complete = accuracy.incomplete_samples(data_dir)
    assert from_all > from_complete


def test_noise_views_have_no_importance(data_dir):
    weights, importance = accuracy.noise_views(data_dir)
    assert weights[-3:].sum() > 0.1
    assert np.abs(importance[-3:]).max() < 0.01


def test_wrong_labels_do_little_harm(data_dir):
    assert accuracy.noisy_labels(data_dir) > 95


def test_rare_words_do_not_derail_the_gaussian_kernel(data_dir):
    linear, gaussian = accuracy.kernels_on_webkb(data_dir, n_splits=3)
    assert gaussian > linear - 1
