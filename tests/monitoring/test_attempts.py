"""Each job's attempts, and the size of what a failure leaves behind."""

import json
import time

import pytest

from pyresque import current_job, job
from pyresque.admin import Admin
from pyresque.store.history import attempts
from pyresque.store.history.attempts import Attempt
from tests.support.waiting import eventually


def attempts_of(site, job_id):
    return [(one.number, one.outcome, one.error) for one in history(site).attempts(job_id)]


def history(site):
    return Admin(site.resque).history


@pytest.mark.parametrize("concurrency", [1, 4])
def test_attempts_outlast_the_job_and_the_latest_runs(site, concurrency):
    @site.jobs
    def _():
        @job("Flaky", retry=[0, 0], timeout=0.3)
        def flaky(password):
            if current_job().attempt == 1:
                raise OSError(f"{password}\nis wrong")
            time.sleep(600 if current_job().attempt == 2 else 0)

    flaky, failed = site.push("Flaky", {"password": "hunter2"}, track=False), site.push("Fail")
    plain = site.resque.enqueue("q", "Pid", retry=[1])
    began, worker = time.time(), site.drain(CONCURRENCY=concurrency)
    assert attempts_of(site, plain) == [(1, "done", None)]
    site.redis.delete("resque:pyresque:1:history")

    assert attempts_of(site, flaky) == [
        (1, "retry", "OSError: [hidden] is wrong"),
        (2, "retry", "pyresque.JobTimeout: Job ran past its timeout of 0.3 s"),
        (3, "done", None),
    ]
    first, second, third = history(site).attempts(flaky)
    assert began < first.started < second.started < third.started - 0.29
    assert second.duration > 0.29 and f":{worker.pid}:" in third.worker
    assert attempts_of(site, failed) == [(1, "failed", "ValueError: boom")]
    assert site.keys("*attempts:*") == sorted(
        f"resque:pyresque:1:attempts:{job_id}" for job_id in (flaky, failed)
    )


def test_an_attempt_shows_while_the_next_job_is_still_running(site):
    token = site.push("Fail")
    site.push("Wait")
    site.worker()
    site.marked(1)
    assert attempts_of(site, token) == [(1, "failed", "ValueError: boom")]


def test_each_job_of_a_batch_has_its_own_attempts(site):
    @site.jobs
    def _():
        @job("Halve", batch=4, retry=[0])
        def halve(items: list[int]):
            return [ValueError(f"{n} is odd") if n % 2 else n // 2 for n in items]

    odd, even = (site.push("Halve", [n]) for n in (1, 2))
    site.drain()
    error = "ValueError: 1 is odd"
    assert attempts_of(site, odd) == [(1, "retry", error), (2, "failed", error)]
    assert attempts_of(site, even) == [(1, "done", None)]


def test_an_operators_retry_adds_to_the_attempts(site):
    @site.jobs
    def _():
        from pathlib import Path

        job("Needs")(lambda: Path("gate").open().close())

    token, admin = site.push("Needs"), Admin(site.resque)
    site.worker()
    site.reaches(token, 3)
    site.open_gate()
    site.cli("failed", "retry", token)
    eventually(lambda: len(attempts.of(site.resque.store, token)) == 2)
    assert [one.outcome for one in admin.history.attempts(token)] == ["failed", "done"]


def test_attempts_are_bounded_for_a_job_in_all_and_in_time(site):
    def made(job_id, count, since):
        return [(job_id, Attempt(n, since + n, 0, "retry", "w")) for n in range(1, count + 1)]

    store = site.resque.store
    attempts.add(store, made("often", 30, 0))
    assert [one.number for one in attempts.of(store, "often")] == list(range(11, 31))
    attempts.add(store, [made(f"job {n}", 1, 1000)[0] for n in range(25_000 - 5)])
    assert [one.number for one in attempts.of(store, "often")] == list(range(26, 31))
    assert site.redis.llen("resque:pyresque:1:attempts") == 25_000
    assert 6 * 86400 < site.redis.ttl("resque:pyresque:1:attempts:often") <= 7 * 86400

    history(site).forget(before=500)
    assert (attempts.of(store, "often"), len(attempts.of(store, "job 0"))) == ([], 1)


def test_error_text_is_cut_everywhere_and_the_payload_nowhere(site):
    @site.jobs
    def _():
        @job("Loud")
        def loud(text):
            try:
                raise KeyError("the cause")
            except KeyError as cause:
                raise ValueError("start " + "é line\n" * 3_000_000 + "end") from cause

    token = site.push("Loud", {"text": "x" * 100_000})
    worker = site.drain()
    [failure] = site.failures()
    assert failure["payload"]["args"] == [{"text": "x" * 100_000}]
    assert len(failure["error"]) <= 5000
    assert failure["error"].startswith("start") and failure["error"].endswith("end")
    backtrace = "\n".join(failure["backtrace"])
    assert len(backtrace) <= 20_000 and "the cause" in backtrace and "in loud" in backtrace
    assert len(history(site).attempts(token)[0].error.encode()) <= 503
    assert len(worker.output) < 50_000 and "in loud" in worker.output


def test_a_storm_on_a_full_redis_keeps_every_job_in_a_small_record_and_nothing_else(site):
    site.resque.enqueue_many("q", "Fail", [None] * 100)
    payloads = site.resque.items("q")
    site.redis.config_set("maxmemory", 1)
    site.drain()
    records = site.redis.lrange("resque:failed", 0, -1)
    assert [json.loads(one)["payload"] for one in records] == list(map(json.loads, payloads))
    assert len(records[0]) < len(payloads[0]) + len(str(site.folder)) + 350
    assert site.keys("*attempts*") == site.keys("*trend*") == []
