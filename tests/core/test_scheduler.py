"""The scheduler, against the plain loops that it stands for: each row is visited once a round."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.core.parts import parts

PARTITIONS = {
    "one row": [1],
    "one part": [1000],
    "equal parts": [10] * 100,
    "one large part": [3, 900, 1, 40, 7],
}
# Work this heavy gets threads even on a busy machine.
HEAVY = 1e9


def visits(sizes, threads, block=7, row_work=HEAVY, rounds=1, failing=-1):
    bounds = np.cumsum([0, *sizes])
    return parts.count_visits(bounds, sum(sizes), block, row_work, rounds, failing, threads)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("row_work", [1, 1e3, 1e4, HEAVY])
@pytest.mark.parametrize("name", PARTITIONS)
def test_nested_loops_visit_each_row_once(name, row_work, threads):
    sizes = PARTITIONS[name]
    for block in (1, 7, 2000):
        assert_array_equal(visits(sizes, threads, block, row_work), np.ones(sum(sizes)))


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("sizes", [[2], [1, 1, 1], [1] * 50])
def test_many_short_loops_in_one_team_lose_no_task(sizes, threads):
    assert_array_equal(visits(sizes, threads, block=1, rounds=5000), np.full(sum(sizes), 5000))


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("name", PARTITIONS)
def test_an_error_on_any_thread_reaches_the_caller(name, threads):
    sizes = PARTITIONS[name]
    for failing in (0, sum(sizes) // 2, sum(sizes) - 1):
        with pytest.raises(ValueError, match=f"row {failing} failed"):
            visits(sizes, threads, failing=failing)
        assert_array_equal(visits(sizes, threads), np.ones(sum(sizes)))


def test_several_callers_each_get_their_own_team():
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda rounds: visits([10] * 100, 2, rounds=rounds), range(1, 21))
        for rounds, counts in enumerate(found, start=1):
            assert_array_equal(counts, np.full(1000, rounds))
