"""What each named scaling does, and how exactly distances are measured."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from tests.concepts.problems import blobs, fit
from viewfold import LRCF

SEEDS = pytest.mark.parametrize("seed", range(3))


COUNTS = np.random.default_rng(0).poisson(
    0.5 + 2 * (np.arange(20) % 3 == np.arange(90)[:, None] % 3)
)
BY_HAND = {
    "range": lambda X: (X - X.mean(axis=0)) / np.ptp(X, axis=0),
    "cosine": normalize,
    "hellinger": lambda X: np.sqrt(X / X.sum(axis=1, keepdims=True)),
    "tf-idf": lambda X: TfidfTransformer().fit_transform(np.sqrt(X)).toarray(),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_named_scalings_are_the_textbook_ones(name):
    model = LRCF(3, scaling=name, random_state=0).fit(COUNTS)
    assert model.scaling_ == {"view0": name}
    assert_allclose(model.components_, model.concept_weights_.T @ BY_HAND[name](COUNTS), atol=1e-12)


def whitened_products(X):
    X = X - X.mean(axis=0)
    products = X @ np.linalg.solve(X.T @ X + 0.01 * np.square(X).sum() * np.eye(X.shape[1]), X.T)
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


@pytest.mark.parametrize("name", ["range", "cosine", "hellinger"])
def test_whitening_is_exact_in_few_columns(name):
    rows = LRCF(3, scaling=f"whitened {name}").fit(COUNTS)._predictor_.space.index.values
    assert_allclose(rows @ rows.T, whitened_products(BY_HAND[name](COUNTS)), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(3000, 150), (80, 900)])
def test_whitening_finds_the_leading_directions_among_many(shape, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 30)) / np.arange(1, 31) @ rng.normal(size=(30, shape[1]))
    rows = (
        LRCF(3, scaling="whitened range").fit(X.astype(dtype))._predictor_.space.index.values[:80]
    )
    assert_allclose(rows @ rows.T, whitened_products(BY_HAND["range"](X))[:80, :80], atol=0.05)


def test_views_with_their_own_scalings_vary_equally():
    X = np.c_[COUNTS, 1e6 + 1e3 * COUNTS[:, :4]]
    model = LRCF(3, view_weights={}, views=[20, 4], scaling=["hellinger", None]).fit(X)
    assert_allclose(np.add.reduceat(model._predictor_.space.index.values.var(axis=0), [0, 20]), 1)


@pytest.mark.parametrize(("one_in", "is_centred"), [(7, True), (9, False)])
def test_only_a_view_that_is_mostly_zero_keeps_its_zeros(one_in, is_centred):
    filled = np.add.outer(np.arange(63), np.arange(63)) % one_in == 0
    X = filled * np.random.default_rng(0).uniform(1, 2, filled.shape)
    model = LRCF(3, scaling="standard", random_state=0).fit(X)
    scaled = (X - is_centred * X.mean(axis=0)) / (X.std(axis=0) * np.sqrt(63))
    assert_allclose(model.components_, model.concept_weights_.T @ scaled, atol=1e-12)


def smoothness(X):
    """What the local predictors make of a fixed start, which rests on the neighbours' distances."""
    model = LRCF(3, scaling=None, init=np.arange(len(X)) // 20, tol=0, max_iter=1, random_state=0)
    return model.fit(X).objective_terms_["smoothness"][0] / model.regularization_


@SEEDS
@pytest.mark.parametrize("offset", [10, 1e4, 1e6, 1e8])
def test_distances_in_wide_data_do_not_depend_on_the_origin(offset, seed):
    """With more columns than rows the kernel is at hand, but far out it has lost the distances."""
    X, _ = blobs(60, 200, seed=seed)
    assert smoothness(X + offset) == pytest.approx(smoothness(X), rel=1e-7)


@SEEDS
def test_short_distances_in_wide_data_survive_single_precision(seed):
    """They are a few millionths of the kernel's entries, which hold seven digits."""
    X = blobs(60, 200, seed=seed, spread=0.003)[0].astype(np.float32)
    assert smoothness(X) == pytest.approx(smoothness(X.astype(np.float64)), rel=1e-4)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("dtype", "exponent"), [(np.float32, 15), (np.float64, 50)])
def test_lengths_work_up_to_the_stated_limit_and_are_refused_past_it(dtype, exponent, sign):
    X, y = blobs()
    X /= np.sqrt(np.square(X).sum(axis=1).mean())
    inside, outside = ((X * (f * 10.0**exponent) ** sign).astype(dtype) for f in (0.5, 2))
    found, expected = (fit(LRCF, each, y, scaling=None).transform(each) for each in (inside, X))
    assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(ValueError, match="Rescale X"):
        fit(LRCF, outside, y, scaling=None)
