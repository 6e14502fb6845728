"""Clocks that jump, statuses that come late, and workers that do not stay long."""

import time

import pytest

from pyresque import job
from pyresque.admin import Admin
from pyresque.process.outage import Outage
from pyresque.store import statuses
from pyresque.worker.maintenance import Maintenance
from tests.support.records import OWN
from tests.support.waiting import eventually


@pytest.mark.parametrize("is_restarted", [False, True])
def test_cron_goes_on_after_redis_clock_has_run_ahead(site, is_restarted):
    site.write("pyresque.toml", "[cron.a]\nclass='A'\nqueue='q'\ncron='* * * * * *'\noverlap=true")
    scheduler = site.scheduler()
    eventually(lambda: site.resque.size("q"))
    if is_restarted:
        scheduler.terminate()
        scheduler.finish()
    times = [field for field in site.redis.hkeys(OWN + "cron:a") if field not in (b"id", b"queue")]
    site.redis.hset(OWN + "cron:a", mapping=dict.fromkeys(times, int(time.time()) + 3600))
    site.resque.dequeue("q")
    if is_restarted:
        site.scheduler()
    eventually(lambda: site.resque.size("q") >= 2)


def test_a_rate_goes_on_after_redis_clock_has_run_ahead(site):
    @site.jobs
    def _():
        from samples import mark_value

        job("Rated", rate="1/2s")(mark_value)

    site.push("Rated")
    second = site.push("Rated")
    site.drain()
    ahead = (time.time() + 3600) * 1000
    for key in (OWN + "users:rate:Rated", OWN + "gates"):
        site.redis.zadd(key, dict.fromkeys(site.redis.zrange(key, 0, -1), ahead))
    maintenance = Maintenance(site.resque.store, Outage())
    maintenance._last_poll = ahead / 1000
    maintenance.step()
    site.worker()
    site.reaches(second, 4)


def test_a_burst_worker_records_the_job_of_one_that_died_elsewhere(site):
    @site.jobs
    def _():
        from samples import wait

        job("Locked", lock="one")(wait)

    held, blocked = site.push("Locked"), site.push("Locked", {"gate": "."})
    worker = site.worker(BURST=1, LEASE=1, CONCURRENCY=2)
    eventually(lambda: site.marks() and site.redis.exists(OWN + "blocked"))
    worker.kill()
    worker.finish()
    for session in site.keys(OWN + "life:*"):
        site.redis.hset(session, "place", "another container")
    eventually(lambda: not site.redis.zcount(OWN + "leases", time.time() * 1000, "+inf"))
    site.drain(LEASE=1)
    assert (site.status(held)["status"], site.status(blocked)["status"]) == (3, 4)


def age_pending_statuses(site, seconds):
    statuses.apply_all_pending(site.resque.store)
    key = OWN + "late:watched"
    aged = [b"%d" % (int(one[:10]) - seconds) + one[10:] for one in site.redis.lrange(key, 0, -1)]
    site.redis.delete(key)
    site.redis.rpush(key, *aged)


def test_a_status_may_come_a_minute_late_at_a_thousand_jobs_a_second(site):
    first = site.push("Mark", {"value": "x" * 1000}, track=False)
    site.resque.enqueue_many("q", "Pid", [None] * 60_000)
    last = site.push("Fail", track=False)
    site.drain(CONCURRENCY=50)
    age_pending_statuses(site, 30)
    statuses.apply_all_pending(site.resque.store)
    site.track(first)
    site.track(last)
    site.worker()
    assert (site.reaches(first, 4), site.reaches(last, 3)) == ("x" * 1000, None)

    age_pending_statuses(site, 31)
    eventually(lambda: statuses.count_pending(site.resque.store) == 0)


@pytest.mark.parametrize(("order", "between"), [(1, 600), (-1, 0)])
def test_a_late_status_shows_that_a_retry_from_failed_has_completed(site, order, between):
    @site.jobs
    def _():
        from pathlib import Path

        job("Mendable")(lambda: Path("gate").open().close() or "mended")

    token, admin = site.push("Mendable", track=False), Admin(site.resque)
    site.drain()
    site.open_gate()
    assert admin.failed.retry(failure.ref for failure in admin.failed.latest()) == 1
    site.drain()
    first, second = site.redis.lrange(OWN + "late:watched", 0, -1)[::order]
    site.redis.delete(OWN + "late:watched")
    site.redis.rpush(OWN + "late:watched", first)
    add_pending_statuses(site, "late:watched", between, age=0)
    site.redis.rpush(OWN + "late:watched", second)
    site.track(token)
    statuses.apply_all_pending(site.resque.store)
    assert site.resque.status(token).result == "mended"


def add_pending_statuses(site, name, count, age):
    """Of complete jobs, with the ids 0000000 and so on."""
    head = f"{int(time.time()) - age}425:resque:job:"
    for first in range(0, count, 10_000):
        numbers = range(first, min(first + 10_000, count))
        site.redis.rpush(OWN + name, *(f"{head}{n:07}:statusnull" for n in numbers))


def test_a_status_may_come_late_however_many_young_ones_are_pending(site):
    add_pending_statuses(site, "late:watched", 110_000, age=10)
    statuses.apply_all_pending(site.resque.store)
    assert site.redis.llen(OWN + "late:watched") <= 100_000
    site.track("0000000")
    site.worker()
    site.reaches("0000000", 4)


def test_the_number_of_pending_statuses_is_bounded(site):
    add_pending_statuses(site, "late:older", 500_000, age=10)
    add_pending_statuses(site, "late:watched", 101_000, age=10)
    while statuses.apply_pending(site.resque.store)[0]:
        pass
    assert statuses.count_pending(site.resque.store) == 600_000


def test_results_that_wait_for_a_status_take_a_bounded_amount_of_memory(site):
    @site.jobs
    def _():
        job("Large")(lambda: "x" * 1_000_000)

    tokens = [site.push("Large", track=False) for _ in range(100)]
    site.drain()
    assert sum(map(site.redis.strlen, site.keys(OWN + "late:result:*"))) <= 64 << 20
    site.track(tokens[-1])
    statuses.apply_all_pending(site.resque.store)
    assert len(site.status(tokens[-1])["result"]) == 1_000_000
