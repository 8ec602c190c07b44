"""The product kernel, against NumPy's in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.core.parts import typed

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])
FORMS = ["ab", "a'b", "a'a"]


def operands(form, rows, depth, cols, dtype):
    rng = np.random.default_rng([rows, depth, cols])
    a = rng.normal(size=(rows, depth) if form == "ab" else (depth, rows)).astype(dtype)
    b = a if form == "a'a" else rng.normal(size=(depth, cols)).astype(dtype)
    c = rng.normal(size=(rows, b.shape[1])).astype(dtype)
    return a, b, c + c.T if form == "a'a" else c


def check(form, rows, depth, cols, dtype):
    a, b, c = operands(form, rows, depth, cols, dtype)
    left = a if form == "ab" else a.T
    product = left.astype(np.longdouble) @ b
    bound = (depth + 2) * np.finfo(dtype).eps * (abs(left) @ abs(b) + abs(c))
    for sign in (0, 1, -1):
        # An assignment must not read what it overwrites.
        found = typed("product", a)(form, a, b, c if sign else c * np.nan, sign, 2)
        expected = c + sign * product if sign else product
        assert (abs(found - expected) <= bound).all(), (rows, depth, cols, sign)


@pytest.mark.parametrize("form", FORMS)
def test_every_remainder_of_a_register_tile(form, dtype):
    for size in range(1, 100):
        check(form, size, 5, 1 + size % 17, dtype)
        check(form, 1 + size % 17, 3, size, dtype)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "shape",
    [(5, 0, 7), (0, 4, 3), (3, 4, 0), (9, 256, 9), (49, 257, 50), (7, 700, 1), (970, 2, 965)],
    ids=str,
)
def test_empty_operands_and_the_edges_of_cache_blocks(form, shape, dtype):
    check(form, *shape, dtype)


@pytest.mark.parametrize("form", FORMS)
def test_the_bits_do_not_depend_on_the_threads(form, dtype):
    a, b, c = operands(form, 1100, 900, 1100, dtype)
    product = typed("product", a)
    assert_array_equal(product(form, a, b, c, 1, 3), product(form, a, b, c, 1, 1))


def test_a_row_does_not_depend_on_the_other_rows(dtype):
    a, b, c = operands("ab", 61, 300, 37, dtype)
    a[7] = np.nan
    product = typed("product", a)
    alone = [product("ab", a[[i]], b, c[[i]], 0, 1)[0] for i in range(len(a))]
    assert_array_equal(product("ab", a, b, c, 0, 1), alone)
