"""How many workers `COUNT=2-16` wants, by a clock that the test moves."""

import itertools
import random

import pytest

from pyresque.errors import ConfigurationError
from pyresque.settings import Settings
from pyresque.worker.scaling import LOOK_EVERY, Scaler


class FakePool:
    def __init__(self, concurrency=1, size=2):
        self.size, self._concurrency = size, concurrency
        self._scaler = Scaler(2, 16, concurrency)
        self._clock = itertools.count(0, LOOK_EVERY)

    def meet(self, jobs, seconds, others=0):
        """`others` are waiting jobs that it does not take. Returns its size after each look."""
        sizes = []
        for now in itertools.islice(self._clock, int(seconds / LOOK_EVERY)):
            used = min(jobs, self.size * self._concurrency)
            self.size = self._scaler.size_for(now, self.size, used, jobs - used + others)
            sizes.append(self.size)
        return sizes


def test_it_doubles_up_to_the_most_and_shrinks_after_half_a_minute_without_need():
    pool = FakePool()
    assert pool.meet(1000, 4) == [2, 4, 4, 8, 8, 16, 16, 16]
    assert pool.meet(5, 31) == [16] * 59 + [5] * 3
    assert pool.meet(0, 31) == [5] * 59 + [2] * 3


@pytest.mark.parametrize(
    ("concurrency", "jobs", "size"), [(1, 2, 2), (1, 3, 3), (10, 20, 2), (10, 21, 3), (10, 95, 10)]
)
def test_it_adds_just_the_workers_that_the_jobs_fill(concurrency, jobs, size):
    sizes = FakePool(concurrency).meet(jobs, 100)
    assert max(sizes) == sizes[-1] == size


def test_a_job_that_waits_for_a_moment_adds_no_worker():
    pool = FakePool()
    assert {size for jobs in [50, 2] * 50 for size in pool.meet(jobs, LOOK_EVERY)} == {2}


@pytest.mark.parametrize(("concurrency", "jobs"), [(1, 0), (1, 1), (10, 10)])
def test_jobs_that_its_free_slots_do_not_take_add_no_worker(concurrency, jobs):
    assert set(FakePool(concurrency).meet(jobs, 100, others=1000)) == {2}


def test_a_worker_that_an_operator_has_stopped_is_not_replaced_without_need():
    assert set(FakePool(size=1).meet(1, 100)) == {1}


def test_under_any_load_it_stays_in_range_and_keeps_a_new_worker_for_half_a_minute():
    pool, load, sizes = FakePool(), random.Random(1), [2]
    for _ in range(300):
        sizes += pool.meet(load.choice([0, 1, 3, 9, 40]), load.choice([0.5, 2, 20]))
    assert (min(sizes), max(sizes)) == (2, 16)
    for at, (before, after) in enumerate(itertools.pairwise(sizes), 1):
        assert after <= before or min(sizes[at : at + 60]) == after


@pytest.mark.parametrize("typed", ["2-16", " 2 - 16\r\n", "2\N{EN DASH}16", "02\N{MINUS SIGN}16"])
def test_a_range_is_read_as_people_type_it(typed):
    assert Settings.read({"COUNT": typed}).count == (2, 16)


@pytest.mark.parametrize(
    "typed", ["0-4", "4-2", "2-", "-4", "2-0", "1-1001", "1001", "1-2-3", "2.5"]
)
def test_a_wrong_range_is_refused_in_one_line(typed):
    with pytest.raises(ConfigurationError, match=rf"^COUNT must be .* 2-16, not '{typed}'\.$"):
        Settings.read({"COUNT": typed})
