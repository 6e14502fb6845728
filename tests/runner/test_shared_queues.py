"""A class that a worker lacks is left to a worker of that queue that may have it."""

import json
import signal
import socket
import time

import pytest

from pyresque import job
from tests.support.processes import frozen
from tests.support.records import OWN
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 8])


def queued(site):
    return [json.loads(raw)["id"] for raw in site.resque.items("q")]


@both_modes
def test_a_rolling_deploy_fails_none_of_a_new_class(site, concurrency):
    site.idle_worker(CONCURRENCY=concurrency)

    @site.jobs
    def _():
        from samples import mark_value

        job("New")(mark_value)

    site.idle_worker()
    for n in range(1000):
        site.push("New" if n % 10 else "Mark", [n], track=False)
    eventually(lambda: site.stat("processed") == 1000)
    assert (sorted(site.marks()), site.failures()) == (list(range(1000)), [])


@pytest.mark.parametrize("settings", [{}, {"CONCURRENCY": 8}, {"MAX_JOBS": 1}])
def test_jobs_that_are_left_to_php_keep_their_order_and_hold_up_no_other(site, settings):
    site.redis.sadd("resque:workers", "far:1:*")
    left, own = [], []
    for n in range(450):
        (left if n % 50 else own).append(site.push("OnlyInPhp" if n % 50 else "Mark", [n]))
    site.drain(**settings)
    assert (sorted(site.marks()), site.failures()) == (list(range(0, 450, 50)), [])
    assert queued(site) == left
    assert {site.status(token)["status"] for token in left} == {1}
    assert site.stat("processed") == len(own)


def test_a_php_worker_that_never_takes_them_delays_their_failure_once(site):
    site.redis.sadd("resque:workers", "far:1:q")
    tokens = [site.push("OnlyInPhp") for _ in range(50)]
    worker = site.worker()
    site.reaches(site.push("Mark"), 4)
    assert site.failures() == []
    site.reaches(tokens[-1], 3)
    assert [failure["payload"]["id"] for failure in site.failures()] == tokens
    assert worker.output.count("far:1:q does not take") == 1


def test_workers_that_cannot_take_it_are_not_waited_for(site):
    lacking = site.idle_worker()
    lacking.send_signal(signal.SIGUSR2)
    lacking.said("Paused")
    ended = site.start("true")
    ended.finish()
    worker = site.idle_worker()
    site.redis.sadd("resque:workers", "far:1:other", f"{socket.gethostname()}:{ended.pid}:q")
    site.reaches(site.push("Nobodys"), 3)
    assert "Leaving" not in worker.output


def test_a_busy_queue_does_not_keep_a_runner_from_one_in_which_it_left_a_job(site):
    @site.jobs
    def _():
        @job("Forever", queue="low")
        def forever():
            forever.enqueue()

    site.redis.sadd("resque:workers", "far:1:*")
    site.push("OnlyInPhp")
    site.push("Forever", queue="low")
    site.worker(QUEUE="q,low").said("Leaving")
    eventually(lambda: site.stat("processed") > 10)
    site.reaches(site.push("Mark"), 4)


def test_a_class_is_left_to_a_worker_whose_lease_an_outage_has_made_overdue(site):
    lacking = site.idle_worker()

    @site.jobs
    def _():
        from samples import mark_value

        job("New")(mark_value)

    having = site.idle_worker(LEASE=600)
    with frozen(having.pid, *having.children()):
        for session in site.redis.zrangebyscore(OWN + "leases", (time.time() + 300) * 1000, "inf"):
            site.redis.zadd(OWN + "leases", {session: 1})
        token = site.push("New")
        eventually(lambda: "Leaving" in lacking.output or site.failures())
    assert site.failures() == []
    site.reaches(token, 4)
