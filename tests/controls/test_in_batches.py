"""Retries, rates and expiry for the jobs of a batch handler."""

import time

import pytest

from pyresque import group, job
from tests.support.marks import mark
from tests.support.processes import frozen
from tests.support.site import both_modes
from tests.support.source import paste
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("concurrency", "trouble"),
    [(1, "1 / 0"), (4, "1 / 0"), (1, "os._exit(9)"), (1, "time.sleep(60)")],
)
def test_a_bad_item_fails_alone(site, concurrency, trouble):
    @site.jobs
    def _():
        @job("Each", batch=8, linger=30, retry=[0], timeout=0.5)
        def each(numbers: list[int]):
            mark(numbers)
            if 7 in numbers:
                paste(trouble)

    tokens = [site.push("Each", [number]) for number in range(8)]
    site.worker(CONCURRENCY=concurrency)
    for token in tokens[:7]:
        site.reaches(token, 4)
    site.reaches(tokens[7], 3)
    first, *later = site.marks()
    assert (sorted(first), {len(call) for call in later}) == (list(range(8)), {1})


def test_an_operators_retry_takes_a_failed_batch_apart_too(site):
    @site.jobs
    def _():
        job("Each", batch=8)(lambda items: [1 / item[0] for item in items])

    tokens = [site.push("Each", [number]) for number in range(4)]
    site.drain()
    site.cli("failed", "retry", "--all", "--yes")
    site.drain()
    assert [site.status(token)["status"] for token in tokens] == [3, 4, 4, 4]


@both_modes
def test_a_rate_holds_when_the_call_starts(site, concurrency):
    @site.jobs
    def _():
        @job("Each", batch=8, linger=30, rate="2/s")
        def each(items):
            for _ in items:
                mark(time.time())

    site.worker(CONCURRENCY=concurrency)
    site.push("Each")
    site.marked(1)
    for _ in range(4):
        site.push("Each")
    starts = sorted(site.marked(5))
    assert min(later - first for first, later in zip(starts, starts[2:], strict=False)) > 0.8


def test_a_batch_does_not_linger_until_a_job_expires(site):
    @site.jobs
    def _():
        job("Each", batch=8, linger=60, expires=60)(lambda items: mark(time.time()))

    site.idle_worker()
    expiry = time.time() + 2
    token = site.push("Each", queue_time=expiry - 60)
    site.reaches(token, 4)
    assert site.marks()[0] < expiry


def test_a_job_that_has_expired_all_the_same_is_left_out_of_the_call(site):
    @site.jobs
    def _():
        job("Each", batch=8, linger=60, expires=60)(mark)

    worker = site.idle_worker()
    expiry = time.time() + 4
    stale, fresh = site.push("Each", ["stale"], queue_time=expiry - 60), site.push("Each", ["new"])
    site.reaches(fresh, 2)
    with frozen(*worker.children()):
        eventually(lambda: time.time() > expiry)
    for token, state in ((fresh, 4), (stale, 3)):
        site.reaches(token, state)
    assert (site.marks(), "expired" in site.status(stale)["reason"]) == ([[["new"]]], True)


def test_the_keys_of_unique_and_debounce_name_an_items_fields_and_spare_a_flows_jobs(site):
    @site.jobs
    def _():
        options = {"unique": True, "unique_key": "{id}", "debounce": 0.1, "debounce_key": "{id}"}
        each = job("Each", queue="q", batch=8, **options)(lambda items: [*map(mark, items)])

        @job("Start")
        def start():
            for cents in (10, 20):
                each.enqueue(id=1, cents=cents)
            return group(each.prepare(id=1, cents=cents) for cents in (1, 2))

    site.push("Start")
    site.worker()
    assert sorted(item["cents"] for item in site.marked(3)) == [1, 2, 20]
