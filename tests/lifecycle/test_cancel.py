"""A cancel that meets a claim, a retry or a dead worker."""

import asyncio
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyresque import JobCancelled, current_job, job
from pyresque.admin import Admin, CancelUnconfirmed
from pyresque.store import cancels, places
from pyresque.wire.records import exception_name
from tests.support.marks import mark, wait_at
from tests.support.processes import frozen
from tests.support.records import OWN
from tests.support.site import both_modes
from tests.support.source import paste
from tests.support.waiting import PATIENCE, eventually


@both_modes
@pytest.mark.parametrize(("delay", "ending"), [(0, "raise OSError"), (0.05, "raise Retry()")])
def test_a_job_that_fails_just_after_its_cancel_is_not_retried(site, concurrency, delay, ending):
    @site.jobs
    def _():
        @job("Flaky", retry=[delay])
        def flaky():
            mark(current_job().attempt)
            wait_at()
            paste(ending)

    token = site.push("Flaky")
    worker = site.worker(CONCURRENCY=concurrency)
    site.marked(1)
    os.kill(worker.pid, signal.SIGSTOP)  # so that the job fails before it is told to stop
    with pytest.raises(CancelUnconfirmed, match="will not be retried"):
        Admin(site.resque).cancel(token, timeout=0)
    site.open_gate()
    site.reaches(token, 3)
    os.kill(worker.pid, signal.SIGCONT)
    site.reaches(site.push("Pid"), 4)
    assert (site.marks(), site.json("status", token)["state"]) == ([1], "cancelled")
    assert (site.resque.size("q"), site.failures()) == (0, [])


@both_modes
def test_cancelled_means_no_further_work_however_close_the_claim(site, concurrency):
    @site.jobs
    def _():
        @job("Twice", retry=[0])
        async def twice(n):
            await asyncio.sleep(n % 3 / 1000)
            assert current_job().attempt == 2
            mark(n)

    site.idle_worker(CONCURRENCY=concurrency)
    admin, told = Admin(site.resque), Counter()
    for n in range(75):
        token = site.push("Twice", {"n": n})
        is_cancelled = admin.cancel(token)
        told[n] = is_cancelled
        assert site.resque.status(token).state.name == ("CANCELLED" if is_cancelled else "COMPLETE")
    site.reaches(site.push("Pid"), 4)
    assert site.marks() == [n for n in range(75) if not told[n]]


@both_modes
def test_a_job_that_is_being_cancelled_is_not_claimed(site, concurrency):
    first, unwanted, last = (site.push("Mark", [n]) for n in range(3))
    cancels.begin(site.resque.store, unwanted)
    site.drain(CONCURRENCY=concurrency)
    assert sorted(site.marks()) == [0, 2]
    assert [site.json("show", one)["state"] for one in (first, unwanted, last)] == [
        *("complete", "cancelled", "complete")
    ]


@pytest.mark.parametrize("retry", [[0], []])
def test_a_cancel_outlives_the_worker_that_was_to_carry_it_out(site, retry):
    @site.jobs
    def _():
        from samples import wait

        job("Again", retry=retry)(wait)

    token = site.push("Again")
    worker = site.worker()
    site.marked(1)
    os.kill(worker.pid, signal.SIGSTOP)
    assert "still running" in site.cli("cancel", token, "--yes", "--timeout", "100ms", code=1)
    worker.kill()
    worker.finish()
    site.drain()
    assert (len(site.marks()), site.json("show", token)["state"]) == (1, "cancelled")
    assert [failure["exception"] for failure in site.failures()] == [exception_name(JobCancelled)]


def test_a_cancel_does_not_touch_a_later_job_with_the_same_id(site):
    site.push("Wait", id="nightly")
    site.worker()
    site.marked(1)
    admin = Admin(site.resque)
    assert admin.cancel("nightly") == 1
    site.open_gate()
    assert admin.failed.retry(failure.ref for failure in admin.failed.latest()) == 1
    site.reaches("nightly", 4)
    assert admin.show("nightly").state == "complete"


def test_a_cancelled_job_reads_cancelled_even_if_php_writes_its_status_later(site):
    token = site.push("Mark", track=False)
    assert Admin(site.resque).cancel(token) == 1
    site.track(token)
    site.worker()
    eventually(lambda: site.resque.status(token).state.name == "CANCELLED")


@pytest.mark.parametrize("missing", [None, ""])
def test_an_id_or_class_that_is_missing_names_no_job(site, missing):
    site.push("Mark")
    site.push_raw('{"class":"Mark"}')
    admin = Admin(site.resque)
    for attempt in (
        lambda: site.resque.dequeue("q", id=missing),
        lambda: site.resque.dequeue("q", "Mark", id=missing),
        lambda: site.resque.dequeue("q", missing),
        lambda: admin.cancel(missing),
        lambda: admin.failed.find(id=None),
    ):
        with pytest.raises(ValueError, match="names no job"):
            attempt()
    assert site.resque.size("q") == 2


def test_dequeue_reaches_plain_delayed_jobs_and_takes_none_for_no_arguments(site):
    for queue, args in (("q", None), ("q", {"a": 1}), ("other", None)):
        site.resque.enqueue_in(3600, queue, "Mark", args)
        site.resque.enqueue(queue, "Mark", args)
    assert (site.resque.dequeue("q", args=None), site.resque.dequeue("q", "Mark")) == (2, 2)
    assert [one.queue for one in Admin(site.resque).delayed] == ["other"]


def test_a_cancel_is_not_confirmed_by_the_lease_of_a_worker_that_may_be_alive(site):
    token = site.push("Wait")
    worker = site.worker(LEASE=1)
    site.marked(1)
    with frozen(worker.pid), ThreadPoolExecutor() as threads:  # its runner goes on with the job
        cancel = threads.submit(Admin(site.resque).cancel, token, timeout=PATIENCE)
        eventually(lambda: site.keys("*:orders:*"))
        site.scheduler()
        with pytest.raises(CancelUnconfirmed, match="fell silent"):
            cancel.result()
    assert site.json("status", token)["state"] == "cancelled"


def test_a_cancel_whose_caller_died_leaves_no_mark_once_its_own_has_expired(site):
    cancels.begin(site.resque.store, "abandoned")
    site.redis.delete(OWN + "cancelling:abandoned")
    assert Admin(site.resque).cancel("another") == 0
    assert site.keys(OWN + "cancel*") == []


def test_a_cancel_follows_a_job_that_pushes_at_the_head_keep_moving(site, monkeypatch):
    token, remove, pushes = site.push("Mark"), places.remove, iter(range(5))

    def remove_after_a_push(*args):
        if next(pushes, None) is not None:
            site.resque.enqueue("q", "Echo", front=True)
        return remove(*args)

    monkeypatch.setattr(places, "remove", remove_after_a_push)
    assert Admin(site.resque).cancel(token) == 1
    assert token not in site.queued_ids() and site.resque.size("q") == 5
