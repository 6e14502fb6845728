"""A producer may choose ids and repeat them. Nothing of one job reaches a later one."""

import json
import signal
import time

import pytest

from pyresque import current_job, job
from pyresque.store import statuses
from pyresque.wire.records import digest
from tests.support.marks import mark, wait_at
from tests.support.records import OWN
from tests.support.source import paste
from tests.support.waiting import eventually

ID = "order-7"


def state(site):
    statuses.apply_all_pending(site.resque.store)
    return site.status(ID)["status"], site.status(ID)["result"]


@pytest.mark.parametrize("gap", ["none", "seconds", "minutes"])
def test_an_ending_is_not_taken_for_the_late_status_of_a_later_job(site, gap):
    site.push("Mark", ["old"], id=ID, track=False, queue_time=time.time() - 10 * (gap != "none"))
    site.drain()
    if gap == "minutes":
        site.redis.delete(*site.keys(OWN + "late:job:*"))
        [key] = site.keys(OWN + "late:[iw]*")
        site.redis.lset(key, 0, b"%d" % (time.time() - 300) + site.redis.lindex(key, 0)[10:])
    site.push("Mark", ["new"], queue="idle", id=ID)
    if gap != "none":  # too many for the later job to be seen
        site.resque.enqueue_many("idle", "Echo", [None] * 100)
    assert state(site) == (1, None)
    site.drain(QUEUE="idle")
    assert state(site) == (4, "new")


@pytest.mark.parametrize("job_id", [ID, "flow-42", "flow-42-a-1", 7])
def test_a_chosen_id_gets_its_own_late_status_and_only_the_last_ending(site, job_id):
    for value in ("old", "new"):
        site.push("Mark", [value], id=job_id, track=False)
    pushed_at = time.time()  # a status that is seconds younger would be a later job's
    site.drain()
    site.track(job_id, pushed_at)
    statuses.apply_all_pending(site.resque.store)
    assert (site.status(job_id)["status"], site.status(job_id)["result"]) == (4, "new")


def test_a_running_job_leaves_the_status_and_the_reply_of_a_later_one_alone(site):
    @site.jobs
    def _():
        @job("Slow", reply=True)
        def slow():
            mark("started")
            wait_at()
            current_job().progress("old")

    site.push("Slow", id=ID, track=False)
    site.worker(LEASE=1)
    site.marked(1)
    site.push("Slow", queue="idle", id=ID, track=False)
    site.track(ID)  # after the push, as PHP does, or it could be taken for the running job's
    eventually(lambda: [b""] in map(site.redis.hvals, site.keys(OWN + "fresh:*")))
    site.open_gate()
    eventually(lambda: site.stat("processed"))
    assert (state(site), site.keys("resque:pyresque:reply:*")) == ((1, None), [])


def test_a_job_that_is_claimed_leaves_the_status_of_a_later_one_alone(site):
    site.push("Mark", ["old"], id=ID, track=False, queue_time=time.time() - 60)
    site.push("Mark", ["new"], queue="idle", id=ID)
    site.drain()
    assert (site.marks(), state(site)) == (["old"], (1, None))


def test_an_unread_reply_gives_way_to_the_next(site):
    @site.jobs
    def _():
        from samples import mark_value

        job("Ask", reply=True)(mark_value)

    for value in ("old", "new"):
        site.push("Ask", [value], id=ID)
    site.drain()
    replies = site.redis.lrange(f"resque:pyresque:reply:{ID}", 0, -1)
    assert [json.loads(reply)["result"] for reply in replies] == ["new"]


def test_a_cancel_does_not_reach_a_later_job(site):
    site.push("Mark", ["old"], id=ID, track=False)
    site.cli("cancel", ID, "--yes")
    site.push("Mark", ["new"], id=ID)
    assert (state(site), site.json("show", ID)["state"]) == ((1, None), "queued")
    site.drain()
    assert (state(site), site.json("show", ID)["state"]) == ((4, "new"), "complete")


@pytest.mark.parametrize(
    "options", ["retry=[0]", "retry=[60]", "retry=[60], debounce=0.001, debounce_key='k'"]
)
def test_the_retry_of_an_older_job_leaves_the_ending_of_a_later_one(site, options):
    @site.jobs
    def _():
        job("Try", **paste(options))(lambda value: mark(value) or 1 / value)

    def drain(after):
        due = site.redis.zrangebyscore(OWN + "waiting", 0, (time.time() + after) * 1000)
        for member in due:
            site.redis.zadd(OWN + "waiting", {member: 0})
        site.drain()

    for value in (0, 2):
        site.push("Try", {"value": value}, id=ID)
        for _ in range(2 if "debounce" in options else "60" in options):
            drain(after=1)
    drain(after=100)
    assert site.marks() == ([0, 2] if "debounce" in options else [0, 2, 0])
    assert (state(site), site.keys(OWN + "aside")) == ((4, 0.5), [])
    assert site.redis.ttl(f"resque:job:{ID}:status") > 0


@pytest.mark.parametrize("size", [1, 1000])
def test_a_job_that_ends_on_an_earlier_status_also_ends_the_one_that_php_then_writes(site, size):
    site.idle_worker().send_signal(signal.SIGSTOP)  # it would look before PHP has written
    site.push("Echo", {"text": "x" * size}, id=ID, queue_time=time.time() + 0.9)
    site.reaches(ID, 4)
    [old], [note] = site.redis.lrange(OWN + "late:inbox", 0, -1), site.keys(OWN + "late:job:*")
    new = (
        b"%d" % (time.time() + 1) + old[10:]
    )  # as if it had only just ended, however slow the test
    site.redis.lset(OWN + "late:inbox", 0, new)
    site.redis.set(note, json.dumps(json.loads(site.redis.get(note)) | {"ending": digest(new)}))
    assert state(site)[0] == 4
    site.track(ID)
    assert state(site) == (4, {"text": "x" * size})


@pytest.mark.parametrize("place", ["queued", "scheduled"])
def test_an_older_job_that_waits_does_not_take_the_ending_of_a_later_one(site, place):
    @site.jobs
    def _():
        job("Try", retry=[60])(lambda: 1 / 0)

    site.push("Try", queue="idle" if place == "queued" else "q", id=ID)
    site.drain()
    site.push("Wait", id=ID)
    site.worker()
    site.reaches(ID, 2)
    site.track(ID)  # as PHP does after its push, and as the older job's retry would
    site.open_gate()
    site.reaches(ID, 4)


def test_an_older_job_gives_back_an_ending_that_came_before_its_status(site):
    site.push("Mark", ["old"], queue="idle", id=ID, queue_time=time.time() - 60)
    site.track(ID, time.time() - 60)
    pushed_at = time.time()
    site.push("Mark", ["new"], id=ID, track=False)
    site.drain()
    site.track(ID, pushed_at)
    site.drain(QUEUE="idle")
    assert (site.marks(), state(site)) == (["new", "old"], (4, "new"))


def test_an_older_job_leaves_an_ending_that_came_before_any_status(site):
    pushed_at = time.time()
    site.push("Mark", ["old"], queue="slow", id=ID, track=False, queue_time=pushed_at)
    site.push("Mark", ["new"], id=ID, track=False, queue_time=pushed_at + 0.001)
    site.drain()
    site.track(ID, pushed_at)
    assert state(site) == (4, "new")
    site.drain(QUEUE="slow")
    assert site.marks() == ["new", "old"]
    assert state(site) == (4, "new")
