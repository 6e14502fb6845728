"""Either side schedules delayed jobs, and either side cancels or releases them."""

import pytest

from compat.support import delayed, snapshots
from compat.support.delayed import ARGUMENTS, BUNDLED, FUTURE, KERNEL, PAST, STRATEGY
from tests.support.waiting import eventually

SCHEDULE = "resque:delayed_queue_schedule"
SIGN = r"Compat\Sign"


def make_due(site):
    """Bring everything forward in one step: PHP loses what is filed while it empties a list."""
    step = site.redis.pipeline()
    for second in site.redis.zrange(SCHEDULE, 0, -1):
        due = int(second) - FUTURE + PAST
        step.rename(b"resque:delayed:" + second, f"resque:delayed:{due}")
        step.zrem(SCHEDULE, second).zadd(SCHEDULE, {due: due})
    step.execute()


def test_we_file_the_bytes_that_php_filed(site):
    delayed.schedule_with_python(site.resque, FUTURE)
    assert snapshots.take(site.redis) == snapshots.recorded("scheduler")["filed"]


def test_our_scheduler_releases_the_bytes_that_phps_released(site):
    recording = snapshots.recorded("scheduler")
    snapshots.restore(site.redis, recording["due"])
    site.scheduler()
    eventually(lambda: not site.redis.exists(SCHEDULE))
    assert snapshots.take(site.redis) == recording["released"]


def test_we_cancel_what_php_filed(site):
    snapshots.restore(site.redis, snapshots.recorded("scheduler")["filed"])
    remove = site.resque.remove_delayed
    assert remove("q", SIGN, {"a": 2, "b": 1}) == 0  # PHP has these keys in the other order
    assert remove("q", SIGN, ARGUMENTS[0], at=FUTURE + 1) == 0
    assert [remove("q", SIGN, args) for args in ARGUMENTS] == [1] * len(ARGUMENTS)
    assert remove("q", "BundledJob", BUNDLED, at=FUTURE, bundle=KERNEL, retry=STRATEGY) == 1
    assert snapshots.take(site.redis) == {}


@pytest.mark.needs("bundle")
def test_php_cancels_what_we_filed(site, php):
    delayed.schedule_with_python(site.resque, FUTURE)
    first, *others = ARGUMENTS
    assert php("ResqueScheduler::removeDelayedJobFromTimestamp", FUTURE, "q", SIGN, first) == 1
    removed = [php("ResqueScheduler::removeDelayed", "q", SIGN, args) for args in others]
    assert removed == [1] * len(others)
    assert php("bundle", "removedDelayed", [], BUNDLED, KERNEL, STRATEGY) == 1
    assert site.keys("resque:delayed:*") == []


@pytest.mark.needs("scheduler")
@pytest.mark.parametrize("schedulers", ["php", "python", "php python"])
def test_any_scheduler_releases_each_sides_jobs_once(site, php, schedulers):
    if "python" in schedulers:
        site.resque.enqueue_at(FUTURE - 1, "first", SIGN)
        make_due(site)
        site.scheduler()
        eventually(lambda: site.resque.size("first"))  # so it is up in time for the race
    if "php" in schedulers:
        php.scheduler()

    for n in range(0, 1000, 2):
        php("ResqueScheduler::enqueueAt", FUTURE + n // 20, "q", SIGN, {"n": n})
        site.resque.enqueue_at(FUTURE + n // 20, "q", SIGN, {"n": n + 1})
    make_due(site)
    eventually(lambda: site.resque.size("q") >= 1000 and not site.redis.exists(SCHEDULE))
    site.drain()
    numbers = [args["n"] for _, args in site.marks()]
    assert (sorted(numbers) if " " in schedulers else numbers) == list(range(1000))


@pytest.mark.needs("scheduler")
def test_a_php_worker_runs_what_our_scheduler_released(site, php):
    php("ResqueScheduler::enqueueIn", 1, "q", SIGN, {"by": "php"})
    token = site.resque.enqueue_in(2, "q", SIGN, {"by": "python"}, track=True)
    site.scheduler()
    php.worker()
    eventually(lambda: php("status", "get", token) == 4)
    assert sorted(args["by"] for _, args in site.marked(2)) == ["php", "python"]
