"""Every job is claimed in the same way, and what a fetch leaves to other scripts still happens."""

import contextlib
import json
import os

import pytest

from pyresque import Resque, current_job, job
from pyresque.errors import StoreError
from pyresque.lifecycle import Outcome, Verdict
from pyresque.store import cancels, sessions, statuses
from pyresque.store.fetch import FETCH, REPORT, FetchScripts, Report
from tests.support.migration import payload
from tests.support.site import both_modes
from tests.support.waiting import eventually


@pytest.fixture
def fetch(site):
    """Sends a fetch as a runner does, in one write, and gives its claims."""
    store = site.resque.store
    sessions.register(store, sessions.Registration("worker", "host:1:q", 3600, "today"), {})
    sessions.open_runner(store, "worker", "runner", 1, is_new=True)
    scripts = FetchScripts(store, "runner", "host:1:q", 2, None)
    for script in (FETCH, REPORT):
        site.redis.script_load(script.source)

    def send(*others):
        requests = scripts.requests(Report([], list(others)), 1, [b"q"], None, "today", None)
        scripts.connection.send_scripts(requests)
        return scripts.parse(scripts.connection.receive())[2]

    with contextlib.closing(scripts.connection):
        yield send


@both_modes
def test_a_job_finds_its_keys_written_however_many_short_jobs_came_first(site, concurrency):
    @site.jobs
    def _():
        import json

        @job("Look")
        def look():
            store, job_id = Resque().store, current_job().id
            [worker] = store.call("SMEMBERS", store.keys.workers)
            keys = store.keys.status(job_id), store.keys.pid(job_id), store.keys.working(worker)
            status, pid, working = store.call("MGET", *keys)
            return [json.loads(status)["status"], int(pid) == os.getpid(), bool(working)]

        job("Nothing")(lambda value: None)

    site.push_raw(*(payload("Nothing", n) for n in range(500)))
    token = site.push("Look")
    site.drain(CONCURRENCY=concurrency)
    assert site.reaches(token, 4) == [2, True, True]
    assert (site.stat("processed"), site.keys("*:pid")) == (501, [])


def test_a_large_payload_is_shown_whole(site, fetch):
    site.push("Mark", {"value": "x" * 5000})
    [claim] = fetch()
    shown = json.loads(site.redis.get("resque:worker:host:1:q"))
    assert shown == {"queue": "q", "run_at": "today", "payload": json.loads(claim.raw)}


def test_nothing_is_claimed_until_the_report_ahead_has_been_carried_out(site, fetch):
    site.push("Fail")
    waiting = site.push("Mark")
    failure = Outcome(*fetch(), Verdict.FAILED, b"{}")
    site.redis.set("resque:failed", "no list")
    with pytest.raises(StoreError):
        fetch(failure)
    assert site.queued_ids() == [waiting]
    site.redis.delete("resque:failed")
    assert (len(fetch(failure)), site.failures()) == (1, [{}])


@both_modes
def test_while_a_cancel_is_open_its_job_ends_unrun_and_others_run(site, concurrency):
    tokens = [site.push(name, {"value": name}) for name in ("Wait", "Unknown", "Mark")]
    for token in tokens[:2]:
        cancels.begin(site.resque.store, token)
    site.drain(CONCURRENCY=concurrency)
    assert [site.status(token).get("cancelled") for token in tokens] == [True, True, None]
    assert (site.marks(), site.failures(), site.stat("processed")) == (["Mark"], [], 1)


def test_the_heartbeat_finds_the_late_status_of_each_of_many_running_jobs(site):
    tokens = [site.push("AsyncWait", track=False) for _ in range(250)]
    site.worker(CONCURRENCY=250)
    site.marked(250)
    for token in tokens:
        site.track(token)
    eventually(lambda: {site.status(token)["status"] for token in tokens} == {2})
    site.open_gate()
    eventually(lambda: site.stat("processed") == 250 and not site.keys("*:fresh:*"))


def test_a_job_that_ends_on_an_earlier_jobs_status_still_gets_its_own(site, fetch):
    site.track("order-7")
    site.push("Mark", id="order-7", track=False)
    [claim] = fetch()
    fetch(Outcome(claim, Verdict.DONE, b'"new"'))
    site.track("order-7")
    statuses.apply_all_pending(site.resque.store)
    assert site.resque.wait("order-7", 0) == "new"
