"""When rows lose their lengths or their origin, and how exactly their distances are measured."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.concepts.problems import blobs, fit
from viewfold import LRCF
from viewfold.metrics import clustering_accuracy

SEEDS = pytest.mark.parametrize("seed", range(3))


def ignores_length(X):
    model = LRCF(2, random_state=0).fit(X)
    return np.allclose(model.transform(3 * X), model.transform(X))


@SEEDS
@pytest.mark.parametrize("width", [10, 31])
def test_narrow_rows_are_told_apart_by_their_size(width, seed):
    y = np.arange(120) % 2
    X = (1 + y[:, None]) * np.random.default_rng(seed).uniform(0.8, 1.2, (120, width))
    assert clustering_accuracy(y, fit(LRCF, X, y).labels_) == 1


@SEEDS
@pytest.mark.parametrize("width", [32, 100])
def test_wide_rows_are_not_told_apart_by_their_exposure(width, seed):
    X, y = blobs(120, width, 2, seed, signed=False)
    X[:60] *= 100
    assert clustering_accuracy(y, fit(LRCF, X, y).labels_) == 1


def spread_over(directions, seed):
    """Signed rows in 64 columns, with equal variance along some directions and none elsewhere."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(200, directions)) @ np.linalg.qr(rng.normal(size=(64, directions)))[0].T


@pytest.mark.parametrize(("directions", "expected"), [(2, False), (4, False), (5, True), (9, True)])
def test_signed_rows_lose_their_length_if_it_is_one_of_many_directions(directions, expected):
    """Too few rows would undercount the directions, and take five for four."""
    assert [ignores_length(spread_over(directions, seed)) for seed in range(6)] == [expected] * 6


@pytest.mark.parametrize(("one_in", "is_centred"), [(7, True), (9, False)])
def test_only_a_view_that_is_mostly_zero_keeps_its_zeros(one_in, is_centred):
    filled = np.add.outer(np.arange(63), np.arange(63)) % one_in == 0
    X = filled * np.random.default_rng(0).uniform(1, 2, filled.shape)
    model = LRCF(3, scaling="standard", random_state=0).fit(X)
    scaled = (X - is_centred * X.mean(axis=0)) / (X.std(axis=0) * np.sqrt(63))
    assert_allclose(model.components_, model.concept_weights_.T @ scaled, atol=1e-12)


def trust(X):
    """What the fit made of its neighbours and their distances, from λ = alpha·trust·‖X‖²/k."""
    model = LRCF(3, scaling=None, alpha=1, tol=0, max_iter=1, random_state=0).fit(X)
    return 3 * model.regularization_ / np.square(X, dtype=float).sum()


@SEEDS
@pytest.mark.parametrize("offset", [10, 1e4, 1e6, 1e8])
def test_distances_in_wide_data_do_not_depend_on_the_origin(offset, seed):
    """With more columns than rows the kernel is at hand, but far out it has lost the distances."""
    X, _ = blobs(60, 200, seed=seed)
    assert trust(X + offset) == pytest.approx(trust(X), rel=1e-7)


@SEEDS
def test_short_distances_in_wide_data_survive_single_precision(seed):
    """They are a few millionths of the kernel's entries, which hold seven digits."""
    X = blobs(60, 200, seed=seed, spread=0.003)[0].astype(np.float32)
    assert trust(X) == pytest.approx(trust(X.astype(np.float64)), rel=1e-4)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("dtype", "exponent"), [(np.float32, 15), (np.float64, 50)])
def test_lengths_work_up_to_the_stated_limit_and_are_refused_past_it(dtype, exponent, sign):
    X, y = blobs()
    X /= np.sqrt(np.square(X).sum(axis=1).mean())
    inside, outside = ((X * (f * 10.0**exponent) ** sign).astype(dtype) for f in (0.5, 2))
    assert_allclose(fit(LRCF, inside, y).transform(inside), fit(LRCF, X, y).transform(X), atol=1e-4)
    with pytest.raises(ValueError, match="Rescale X"):
        fit(LRCF, outside, y)
