"""Workers that die, freeze or are cut off, and those that only seem to."""

import json
import os
import signal
import time

import pytest

from pyresque import current_job, job
from tests.faults.tools import COMPLAINT, assert_completed_once, assert_serves, leases, outlast
from tests.support.marks import mark, wait_at
from tests.support.processes import frozen, is_alive
from tests.support.records import DIRTY, OWN
from tests.support.waiting import eventually


def app_jobs():
    def work():
        mark(current_job().attempt)
        wait_at(f"gate{current_job().attempt}")
        return current_job().attempt

    job("Once")(work)
    job("Soon", retry=[0])(lambda: work())
    job("Later", retry=[3600])(lambda: work())


@pytest.fixture(autouse=True)
def jobs(site):
    site.jobs(app_jobs)


def test_a_scheduler_without_the_app_records_a_killed_workers_jobs_by_their_policies(site):
    site.write("empty.py", "")
    once, soon = site.push("Once"), site.push("Soon")
    worker = site.worker(LEASE=1, CONCURRENCY=4)
    site.marked(2)
    worker.kill()
    site.scheduler(APP_INCLUDE="empty.py").said("is gone, and held 2 job(s)")

    [failure], [retry] = site.failures(), site.redis.lrange("resque:queue:q", 0, -1)
    assert (failure["payload"]["id"], failure["exception"]) == (once, DIRTY)
    assert (json.loads(retry)["id"], json.loads(retry)["pyresque"]) == (soon, {"retries": 1})
    assert (site.status(once)["status"], site.status(soon)["status"]) == (3, 1)
    eventually(lambda: not site.keys("*worker*") + site.keys("*:pid") + site.keys(OWN + "held:*"))


def test_a_worker_records_the_jobs_of_a_whole_host_once_its_leases_have_run_out(site):
    survivor = site.idle_worker(QUEUE="other")
    tokens = [site.push("Once"), site.push("Once")]
    pool = site.worker(COUNT=2, LEASE=3)
    site.marked(2)
    for pid in (*pool.children(), pool.pid)[::-1]:
        os.kill(pid, signal.SIGSTOP)  # so that none sees another die
    expiry = min(leases(site).values()) / 1000
    for pid in (*pool.children(), pool.pid):
        os.kill(pid, signal.SIGKILL)

    eventually(site.failures)
    assert time.time() >= expiry
    eventually(lambda: (site.redis.scard("resque:workers"), len(site.failures())) == (1, 2))
    assert sorted(failure["payload"]["id"] for failure in site.failures()) == sorted(tokens)
    assert f":{survivor.pid}:".encode() in site.redis.srandmember("resque:workers")


def test_a_worker_that_starts_on_the_same_host_does_not_wait_for_the_lease(site):
    token = site.push("Once")
    worker = site.worker(LEASE=3600)
    site.marked(1)
    worker.kill()
    worker.finish()
    site.drain()
    assert (site.status(token)["status"], len(site.failures()), site.marks()) == (3, 1, [1])


@pytest.mark.usefixtures("both_modes")
def test_a_frozen_worker_that_was_taken_for_dead_kills_its_job_and_starts_afresh(site):
    token = site.push("Once")
    worker = site.worker(LEASE=1)
    site.marked(1)
    [runner] = worker.children()
    with frozen(worker.pid, runner):
        scheduler = site.scheduler()
        scheduler.said("is gone")
        scheduler.kill()  # on a slow machine it could give the next life up too
        assert site.keys("resque:worker*") == []
    eventually(lambda: not is_alive(runner))
    assert_serves(site)
    assert (site.status(token)["status"], len(site.failures()), site.marks()) == (3, 1, [1])


@pytest.mark.parametrize(("name", "concurrency"), [("Once", 1), ("Soon", 4), ("Later", 1)])
def test_a_job_finished_behind_a_partition_withdraws_its_failure_or_retry(
    site, proxy, name, concurrency
):
    token = site.push(name)
    worker = site.worker(LEASE=1, CONCURRENCY=concurrency, REDIS_BACKEND=proxy.address)
    site.marked(1)
    proxy.stall()
    site.open_gate("gate1")
    scheduler = site.scheduler()
    scheduler.said("is gone, and held 1 job(s)")
    scheduler.said("Unregistered the dead worker")  # which follows its runner
    assert site.status(token)["status"] == (3 if name == "Once" else 1)
    proxy.resume()

    assert_completed_once(site, token)
    worker.said("taken for dead")
    assert not site.redis.exists("resque:queue:q", OWN + "waiting", OWN + "aside")


def test_a_retry_that_has_begun_is_not_withdrawn(site):
    token = site.push("Soon")
    first = site.worker(LEASE=1)
    site.marked(1)
    [runner] = first.children()
    with frozen(first.pid):
        site.worker()
        site.marked(2)
        site.open_gate("gate1")
        eventually(lambda: not is_alive(runner))
    assert site.status(token)["status"] == 2
    site.open_gate("gate2")
    assert (site.reaches(token, 4), site.marks(), site.stat("processed")) == (2, [1, 2], 2)


def test_a_job_that_holds_the_gil_for_longer_than_a_lease_is_not_taken_for_dead(site):
    @site.jobs
    def _():
        @job("Hog")
        def hog():
            mark("hogging")
            sum(range(10**13))

    site.scheduler().said("Starting")
    token = site.push("Hog")
    site.worker(LEASE=3, CONCURRENCY=4)
    site.marked(1)
    outlast(site, 4)
    assert (site.status(token)["status"], site.failures()) == (2, [])


def test_nobody_is_taken_for_dead_for_an_outage_longer_than_a_lease(site, proxy):
    scheduler = site.scheduler()
    token = site.push("Once")
    site.worker(LEASE=4, REDIS_BACKEND=proxy.address)
    site.marked(1)
    eventually(lambda: site.redis.exists(OWN + "schedulers"))
    outlast(site, 4)  # until then the scheduler would be too new to judge
    proxy.stall()
    [expiry] = set(leases(site).values())
    with frozen(site.server.process.pid):
        scheduler.said(COMPLAINT)
        eventually(lambda: time.time() > expiry / 1000 + 0.5)
    scheduler.said("Redis serves again")  # it has seen the stale lease
    proxy.resume()
    site.open_gate("gate1")
    assert_completed_once(site, token)
    assert "is gone" not in scheduler.output


@pytest.mark.usefixtures("both_modes")
def test_a_job_that_kills_every_runner_stops_at_the_end_of_its_policy(site):
    @site.jobs
    def _():
        @job("Poison", retry=[0, 0.05])
        def poison():
            mark(current_job().attempt)
            os.kill(os.getpid(), 9)

    token = site.push("Poison")
    site.worker()
    site.reaches(token, 3)
    assert_serves(site)
    assert (site.marks(), [f["exception"] for f in site.failures()]) == ([1, 2, 3], [DIRTY])


def test_the_lock_of_a_killed_worker_passes_to_the_job_that_it_blocked(site):
    @site.jobs
    def _():
        @job("Locked", lock="one")
        def locked(name):
            mark(name)
            wait_at(name)

    first, second = (site.push("Locked", {"name": name}) for name in ("first", "second"))
    worker = site.worker(LEASE=1, CONCURRENCY=4)
    site.marked(1)
    eventually(lambda: site.redis.exists(OWN + "blocked"))
    worker.kill()
    worker.finish()
    site.open_gate("second")
    site.worker()
    site.reaches(second, 4)
    assert (site.status(first)["status"], site.marks()) == (3, ["first", "second"])
