"""Connections that close, lose a reply, deliver a request late, or fall silent."""

import contextlib
import os
import signal

import pytest

from pyresque import Call, Resque, chain, job
from pyresque.errors import OutcomeUnknown, RedisUnavailable
from pyresque.store import enqueue, fetch, flows, limits, sessions
from tests.faults.tools import FETCH, assert_completed_once, assert_serves
from tests.support.marks import mark, wait_at
from tests.support.processes import stop
from tests.support.records import OWN
from tests.support.versions import needs_redis
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(autouse=True)
def through_proxy(site, proxy):
    site.env["REDIS_BACKEND"] = proxy.address
    # Or the request that a test picks would only be told that Redis lacks its script.
    for script in (fetch.FETCH, fetch.REPORT, limits.ADMIT, sessions.OPEN_RUNNER, enqueue.ENQUEUE):
        site.redis.script_load(script.source)


def deliver(trap):
    trap.released.set()
    assert trap.answered.wait(PATIENCE)


@pytest.mark.usefixtures("both_modes")
def test_a_connection_closed_during_a_job_costs_nothing(site, proxy):
    token = site.push("Wait")
    site.worker()
    site.marked(1)
    proxy.cut()
    site.redis.script_flush()
    site.open_gate()
    assert_completed_once(site, token)


@pytest.mark.usefixtures("both_modes")
def test_a_job_runs_once_when_the_replies_to_its_claim_and_its_report_are_lost(site, proxy):
    token = site.push("Wait", {"value": "unmistakable"})
    traps = [proxy.lose_reply(FETCH), proxy.lose_reply(b'"unmistakable"\r\n')]
    site.open_gate()
    site.drain()
    assert all(trap.answered.is_set() for trap in traps)
    assert_completed_once(site, token)


@pytest.mark.usefixtures("both_modes")
def test_a_flow_starts_and_advances_once_when_those_replies_are_lost(site, proxy):
    @site.jobs
    def _():
        steps = Call("q", "Mark", {"value": "first"}), Call("q", "Mark", {"value": "second"})
        job("Flow")(lambda: chain(*steps))

    token = site.push("Flow")
    stages, starts, advances = b"node:c", b"$4\r\nflow\r\n", b'"first"\r\n'
    traps = list(map(proxy.lose_reply, (stages, starts, advances)))
    site.drain()
    assert all(trap.answered.is_set() for trap in traps)
    assert (site.marks(), site.reaches(token, 4)) == (["first", "second"], "second")


def test_a_late_request_to_stage_a_flow_does_not_undo_it_once_it_has_started(site, proxy):
    @site.jobs
    def _():
        job("Flow")(lambda: chain(Call("q", "Wait"), Call("q", "Mark", {"value": "last"})))

    site.redis.script_load(flows._STAGE.source)
    trap, token = proxy.hold_request(flows._STAGE.sha), site.push("Flow")
    site.worker()
    site.marked(1)
    deliver(trap)
    while flows.discard_abandoned(site.resque.store):
        pass
    site.open_gate()
    assert site.reaches(token, 4) == "last"


def test_a_failure_whose_reply_is_lost_is_recorded_once(site, proxy):
    site.push("Fail")
    trap = proxy.lose_reply(b"failed_at")
    site.drain()
    assert trap.answered.is_set()
    assert (len(site.failures()), site.stat("failed"), site.stat("processed")) == (1, 1, 1)


def test_a_job_claimed_for_a_runner_that_never_heard_goes_back_to_its_queue(site, proxy):
    token = site.push("Mark")
    traps = [proxy.lose_reply(FETCH) for _ in range(100)]
    worker = site.worker()
    assert traps[0].answered.wait(PATIENCE)
    stop(worker)
    assert (site.status(token)["status"], site.redis.llen("resque:queue:q")) == (1, 1)
    assert (site.marks(), site.stat("processed")) == ([], 0)


def test_a_dead_runners_last_fetch_claims_nothing(site, proxy):
    trap = proxy.hold_request(FETCH)
    worker = site.idle_worker()
    assert trap.sprung.wait(PATIENCE)
    blocker = site.push("Wait")
    site.marked(1)
    os.kill(*worker.children(), signal.SIGKILL)
    site.reaches(blocker, 3)
    site.push("Wait")
    site.marked(2)
    left = site.push("Mark")
    deliver(trap)
    assert (site.status(left)["status"], site.redis.llen("resque:queue:q")) == (1, 1)


def test_a_late_request_to_open_a_session_does_not_let_a_late_fetch_in(site, proxy):
    traps = [proxy.hold_request(sessions.OPEN_RUNNER.sha), proxy.hold_request(FETCH)]
    token = site.push("Wait")
    site.worker()
    site.marked(1)
    left = site.push("Echo")
    for trap in traps:
        deliver(trap)
    assert site.status(left)["status"] == 1
    site.open_gate()
    site.reaches(left, 4)
    assert (site.status(token)["status"], site.stat("processed")) == (4, 2)


def test_a_late_request_to_start_does_not_put_a_running_job_back_to_wait(site, proxy):
    @site.jobs
    def _():
        job("Rated", rate="1/s")(lambda name: mark(name) or wait_at())

    trap = proxy.hold_request(limits.ADMIT.sha)
    site.push("Rated", {"name": "a"})
    site.worker(CONCURRENCY=4)
    site.marked(1)
    for name in "bcd":
        site.push("Rated", {"name": name})
    site.marked(2)  # so the rate has forgotten the first
    deliver(trap)
    site.open_gate()
    eventually(lambda: site.stat("processed") >= 4 and not site.redis.exists(OWN + "blocked"))
    assert site.marks() == ["a", "b", "c", "d"]


@needs_redis(6, 2, "BLMOVE")
@pytest.mark.usefixtures("both_modes")
def test_after_its_connections_fall_silent_a_worker_is_woken_at_once_again(site, proxy):
    def waiting():
        return {client["id"] for client in site.redis.client_list() if client["cmd"] == "blmove"}

    site.worker(INTERVAL=0.2)
    silent = eventually(waiting)
    proxy.blackhole()
    eventually(lambda: waiting() - silent)
    assert_serves(site)


def test_an_enqueue_is_never_resent_and_its_error_says_whether_it_may_have_happened(site, proxy):
    with contextlib.closing(Resque(proxy.address)) as resque:
        proxy.lose_reply()
        with pytest.raises(OutcomeUnknown, match="may or may not"):
            resque.enqueue("q", "Mark")
        assert site.redis.llen("resque:queue:q") == 1
        site.server.stop()
        with pytest.raises(RedisUnavailable):
            resque.enqueue("q", "Mark")


def test_a_client_whose_idle_connection_was_closed_enqueues_on_a_new_one(site):
    site.resque.enqueue("q", "Mark")
    site.redis.client_kill_filter(_type="normal")
    site.resque.enqueue("q", "Mark")
    assert site.redis.llen("resque:queue:q") == 2


@needs_redis(6, 2, "BLMOVE")
def test_no_connection_is_opened_on_the_event_loop_that_jobs_share(site, proxy):
    """A silent network would hold up every async job, and the stop of a locked one."""

    @site.jobs
    def _():
        import asyncio
        import contextlib

        from pyresque.store.redis.connection import Connection

        def open_and_tell(connection, really_open=Connection.open):
            with contextlib.suppress(RuntimeError):
                mark(f"opened on {asyncio.get_running_loop()}")
            really_open(connection)

        Connection.open = open_and_tell

    def watches():
        return {client["id"] for client in site.redis.client_list() if client["cmd"] == "blmove"}

    site.worker(CONCURRENCY=2)
    first = eventually(watches)
    proxy.cut()
    eventually(lambda: watches() - first)
    assert site.marks() == []
