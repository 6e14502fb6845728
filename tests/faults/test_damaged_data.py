"""A Redis that has lost all its data or the latest of it, or holds a key of the wrong type."""

import os
import signal

import pytest

from pyresque import current_job, job
from tests.faults.tools import COMPLAINT, assert_serves, outlast
from tests.support.marks import mark, wait_at
from tests.support.records import DIRTY, OWN
from tests.support.waiting import eventually


@pytest.mark.usefixtures("both_modes")
def test_after_a_flush_a_worker_registers_again_and_reports_its_job(site):
    @site.jobs
    def _():
        job("Doomed")(lambda: (mark(1), wait_at(), 1 / 0))

    token = site.push("Doomed")
    worker = site.worker()
    site.marked(1)
    site.redis.flushall()
    site.open_gate()
    [failure] = eventually(site.failures)
    assert (failure["payload"]["id"], failure["exception"]) == (token, "ZeroDivisionError")
    assert_serves(site)
    assert (site.redis.scard("resque:workers"), site.stat("processed")) == (1, 2)
    assert "Redis has lost its data" in worker.output


def test_a_worker_outlives_a_flush_and_its_runner_at_once(site):
    worker = site.idle_worker()
    [runner] = worker.children()
    site.redis.flushall()
    os.kill(runner, signal.SIGKILL)
    assert_serves(site)


@pytest.mark.usefixtures("both_modes")
def test_a_job_whose_report_redis_forgot_does_not_stay_running_and_keep_its_lock(site):
    @site.jobs
    def _():
        job("Locked", lock="one")(lambda: mark(1) or wait_at())

    token = site.push("Locked")
    site.worker()
    site.marked(1)
    site.redis.save()
    site.open_gate()
    site.reaches(token, 4)
    assert_serves(site)
    site.server.stop()
    site.server.start()

    site.reaches(site.push("Locked"), 4)
    site.reaches(token, 3)
    [failure] = site.failures()
    assert (failure["exception"], site.marks()) == (DIRTY, [1, 1])
    assert "Redis lost" in failure["error"]


def test_the_failure_of_a_job_whose_claim_redis_forgot_is_still_recorded(site):
    @site.jobs
    def _():
        job("Doomed")(lambda: (mark(1), wait_at(), 1 / 0))

    site.worker()
    assert_serves(site)
    site.redis.save()
    token = site.push("Doomed")
    site.marked(1)
    site.server.stop()
    site.server.start()
    site.open_gate()
    assert [failure["payload"]["id"] for failure in eventually(site.failures)] == [token]


@pytest.mark.parametrize("key", ["queue:broken", "stat:processed", "workers", "queues"])
def test_a_key_of_the_wrong_type_is_passed_over_and_left_alone(site, key):
    token = site.push("Mark")
    site.redis.delete(f"resque:{key}")
    site.redis.hset(f"resque:{key}", "someone", "else's")
    site.drain(QUEUE="broken,q")
    assert (site.status(token)["status"], site.redis.hlen(f"resque:{key}")) == (4, 1)


def test_a_failure_is_kept_until_the_failed_list_is_mended(site):
    site.redis.set("resque:failed", "no list")
    token = site.push("Fail")
    worker = site.worker()
    worker.said(COMPLAINT)
    outlast(site, 1)
    assert site.status(token)["status"] == 2
    site.redis.delete("resque:failed")
    site.reaches(token, 3)
    assert (len(site.failures()), site.stat("failed"), worker.output.count(COMPLAINT)) == (1, 1, 1)


def test_a_retry_waits_for_its_broken_queue_while_the_others_are_served(site):
    @site.jobs
    def _():
        @job("Flaky", retry=[0])
        def flaky():
            mark(current_job().attempt)
            wait_at()
            assert current_job().attempt == 2

    token = site.push("Flaky", queue="broken")
    site.worker(QUEUE="broken,q", INTERVAL=0.1)
    site.marked(1)
    site.redis.set("resque:queue:broken", "no list")
    site.open_gate()
    assert_serves(site)
    assert (site.status(token)["status"], site.redis.zcard(OWN + "waiting")) == (1, 1)
    site.redis.delete("resque:queue:broken")
    site.reaches(token, 4)
    assert site.marks() == [1, 2]


def test_an_error_after_a_job_was_moved_does_not_move_it_again_with_each_try(site):
    @site.jobs
    def _():
        @job("Flaky", debounce=0.1, retry=[0.1])
        def flaky():
            mark(current_job().attempt)
            assert current_job().attempt == 2

    site.redis.set(OWN + "aside", "no set")
    token = site.push("Flaky")
    worker = site.worker()
    site.reaches(token, 4)
    assert (site.marks(), site.keys(OWN + "waiting"), site.resque.size("q")) == ([1, 2], [], 0)
    assert "WRONGTYPE" in worker.output
