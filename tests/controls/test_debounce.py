"""`debounce=` and `expires=`, for jobs that PHP pushes."""

import json
import time

import pytest

from pyresque import Call, JobCancelled, JobFailed, current_job, job
from pyresque.admin import Admin
from tests.support.marks import mark, wait_at
from tests.support.records import OWN
from tests.support.source import paste
from tests.support.waiting import eventually


def app_jobs():
    @job("Reindex", debounce=60, debounce_key="product:{id}", retry=[0], lock="index")
    def reindex(id: int, version: int = 0, fails: int = 0):
        mark([id, version])
        if current_job().attempt <= fails:
            raise OSError
        return version

    job("Same", debounce=0.3)(lambda a, b: mark([a, b]))
    job("Stale", expires=60, retry=[0], rate="1/h")(lambda: mark("ran"))
    job("Late", expires=2, retry=[2])(lambda: mark("ran") or 1 / 0)


@pytest.fixture
def site(site):
    site.jobs(app_jobs)
    return site


def end_the_wait(site):
    site.redis.zadd(OWN + "waiting", dict.fromkeys(site.redis.zrange(OWN + "waiting", 0, -1), 0))


def leftovers(site):
    return (
        site.keys(OWN + "follow*")
        + site.keys(OWN + "flows")
        + site.keys(OWN + "aside")
        + site.keys(OWN + "waiting")
    )


@pytest.mark.parametrize("settings", [{}, {"CONCURRENCY": 8, "COUNT": 2}])
@pytest.mark.parametrize(("fails", "state", "runs"), [(0, 4, 1), (1, 4, 2), (2, 3, 2)])
def test_the_newest_runs_once_and_every_token_gets_its_ending(site, settings, fails, state, runs):
    tokens = [site.push("Reindex", {"id": 1, "version": n, "fails": fails}) for n in range(50)]
    other = site.push("Reindex", {"id": "2"})
    site.drain(**settings)
    assert ({site.status(token)["status"] for token in tokens}, site.marks()) == ({1}, [])
    assert Admin(site.resque).show(tokens[0]).state == "scheduled"

    end_the_wait(site)
    site.drain(**settings)
    assert sorted(site.marks()) == [[1, 49]] * runs + [[2, 0]]
    endings = [(site.status(token)["status"], site.status(token)["result"]) for token in tokens]
    assert endings == [(state, 49 if state == 4 else None)] * 50
    assert (site.status(other)["status"], leftovers(site)) == (4, [])


def test_by_default_only_equal_jobs_share_a_run_and_only_within_the_time(site):
    now = time.time()
    for args, age in (({"a": 1, "b": 2}, 5), ({"b": 2, "a": 1}, 4.8), ({"a": 1, "b": 2}, 4.6)):
        site.push("Same", args, track=False, queue_time=now - age)
    last = site.push("Same", {"a": 1, "b": 3})
    site.worker(CONCURRENCY=4)
    site.reaches(last, 4)
    assert sorted(site.marked(3)) == [[1, 2], [1, 2], [1, 3]]
    assert site.resque.size("q") + len(leftovers(site)) == 0


def test_a_job_with_bad_arguments_displaces_no_other(site):
    good, bad = (site.push("Reindex", {"id": 1, "version": version}) for version in (1, "x"))
    site.drain()
    assert [site.status(token)["status"] for token in (good, bad)] == [1, 3]


def test_a_cancel_ends_an_older_token_alone_and_the_newest_with_the_rest(site):
    first, second, third, newest = (site.push("Reindex", {"id": 1}) for _ in range(4))
    site.drain()
    assert (site.resque.dequeue("q", id=third), site.status(third)) == (1, {})
    admin = Admin(site.resque)
    assert (admin.cancel(first), admin.show(first).state) == (1, "cancelled")
    assert [site.status(token)["status"] for token in (second, newest)] == [1, 1]
    assert (admin.cancel(newest), admin.show(second).state) == (1, "cancelled")
    assert leftovers(site) == []


def test_an_operators_retry_of_an_old_job_displaces_no_newer_one(site):
    site.jobs("")
    old = site.push("Reindex", {"id": 1, "version": 1})
    site.drain()
    site.jobs(app_jobs)
    new = site.push("Reindex", {"id": 1, "version": 2})
    site.cli("failed", "retry", old)
    site.drain()
    end_the_wait(site)
    site.drain()
    assert [site.status(token)["result"] for token in (old, new)] == [1, 2]


@pytest.mark.parametrize(
    "options", ["debounce=0.01, debounce_key='{id}'", "unique=True, unique_key='{id}'"]
)
def test_a_newer_job_supersedes_the_retry_of_an_older_one(site, options):
    @site.jobs
    def _():
        @job("Price", **paste(options), retry=[3600], lock="price:{id}")
        def price(id: int, cents: int):
            assert cents == 20 or current_job().attempt == 2
            mark([id, cents])

    site.worker()
    old, other = (site.push("Price", {"id": n, "cents": 10}) for n in (1, 2))
    eventually(lambda: site.stat("processed") == 2)
    site.reaches(site.push("Price", {"id": 1, "cents": 20}), 4)
    end_the_wait(site)
    with pytest.raises(JobCancelled, match="superseded"):
        site.resque.wait(old, 45)
    site.reaches(other, 4)
    assert (site.marks(), site.failures(), leftovers(site)) == ([[1, 20], [2, 10]], [], [])


def test_a_job_does_not_wait_until_it_has_expired(site):
    @site.jobs
    def _():
        job("Soon", debounce=50, expires=60)(lambda: None)

    site.push("Soon", queue_time=time.time() - 30)
    site.drain()
    [(_, due)] = site.redis.zrange(OWN + "waiting", 0, -1, withscores=True)
    assert 20 < due / 1000 - time.time() < 30


def test_older_tokens_end_when_php_has_run_or_dequeued_the_newest(site):
    (ran, by_php), (lost, _), (waits, _) = (
        [site.push("Reindex", {"id": n}) for _ in range(2)] for n in range(3)
    )
    site.drain()
    site.redis.zpopmin(OWN + "waiting", 2)
    site.redis.set(f"resque:job:{by_php}:status", '{"status":4,"result":"php"}')
    site.redis.zadd(OWN + "flows", dict.fromkeys(site.redis.zrange(OWN + "flows", 0, -1), 1000))
    site.worker()
    assert site.resque.wait(ran, 45) == "php"
    with pytest.raises(JobFailed, match="vanished"):
        site.resque.wait(lost, 45)
    assert site.status(waits)["status"] == 1


def test_older_tokens_wait_for_the_flow_that_the_newest_returns(site):
    @site.jobs
    def _():
        job("Plan", debounce=60)(lambda: Call("later", "Mark", ["step"]))

    older, newest = site.push("Plan"), site.push("Plan")
    site.drain()
    end_the_wait(site)
    site.drain()
    site.redis.zadd(OWN + "flows", dict.fromkeys(site.redis.zrange(OWN + "flows", 0, -1), 1000))
    site.worker()
    eventually(lambda: not site.redis.zcount(OWN + "flows", 0, 1000))
    site.drain(QUEUE="later")
    assert [site.reaches(token, 4) for token in (older, newest)] == ["step"] * 2


def test_handback_keeps_the_newest_and_leaves_no_token_waiting(site):
    older, _ = (site.push("Reindex", {"id": 1, "version": n}) for n in range(2))
    site.drain()
    site.cli("handback", "--yes")
    [delayed] = site.keys("resque:delayed:*")
    assert json.loads(site.redis.lindex(delayed, 0))["args"] == [{"id": 1, "version": 1}]
    assert (site.status(older), site.keys(OWN + "*")) == ({}, [])


def test_an_expired_job_is_cancelled_with_that_reason_and_uses_up_no_rate(site):
    stale, fresh = site.push("Stale", queue_time=time.time() - 61), site.push("Stale")
    site.drain()
    with pytest.raises(JobCancelled, match="expired"):
        site.resque.wait(stale)
    shown = site.json("show", stale)
    assert "expired" in site.cli("status", stale)
    assert (shown["state"], "expired" in shown["error"]) == ("cancelled", True)
    assert (site.status(fresh)["status"], site.marks(), site.failures()) == (4, ["ran"], [])


def test_a_job_with_a_checkpoint_does_not_expire(site):
    token = site.push("Stale", queue_time=time.time() - 61, pyresque={"checkpoint": 1})
    site.drain()
    assert site.status(token)["status"] == 4


def test_a_retry_expires_by_the_first_enqueue(site):
    site.idle_worker()
    token = site.push("Late")
    site.reaches(token, 3)
    assert ("expired" in site.status(token)["reason"], site.marks()) == (True, ["ran"])


def test_blocked_jobs_that_expire_pass_their_turn_on(site):
    @site.jobs
    def _():
        job("Turn", expires=60, lock="one")(lambda: mark("ran") or wait_at())

    site.worker(CONCURRENCY=4)
    site.push("Turn")
    site.marked(1)
    expiry = time.time() + 2
    stale = [site.push("Turn", queue_time=expiry - 60) for _ in range(200)]
    last = site.push("Turn")
    eventually(lambda: time.time() > expiry and not site.resque.size("q"))
    site.open_gate()
    site.reaches(last, 4)
    assert ({site.status(token)["status"] for token in stale}, len(site.marks())) == ({3}, 2)


@pytest.mark.parametrize(("is_in_window", "state"), [(True, 4), (False, 3)])
def test_a_delayed_job_is_older_than_one_that_is_enqueued_after_it(site, is_in_window, state):
    old = site.resque.enqueue_in(30, "q", "Reindex", {"id": 1, "version": 1}, track=True)
    [delayed] = site.redis.zrange(OWN + "waiting", 0, -1)
    site.redis.zrem(OWN + "waiting", delayed)
    new = site.push("Reindex", {"id": 1, "version": 2})
    site.drain()
    if not is_in_window:
        end_the_wait(site)
        site.drain()
    site.redis.zadd(OWN + "waiting", {delayed: 0})
    site.drain()
    end_the_wait(site)
    site.drain()
    assert (site.marks(), site.status(new)["result"]) == ([[1, 2]], 2)
    assert (site.status(old)["status"], leftovers(site)) == (state, [])
