"""Counts, durations and trends."""

import json
import time

import pytest

from pyresque import job
from pyresque.admin import Admin
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.store import sessions
from pyresque.store.history.buffer import HistoryBuffer
from pyresque.wire.payload import parse
from tests.support.waiting import eventually


def record(site, runs):
    """Each run is a class, a queue, a duration and a queue time. It started at 2e9."""
    buffer = HistoryBuffer("w")
    for name, queue, duration, queue_time in runs:
        payload = parse(json.dumps({"class": name, "queue_time": queue_time}).encode())
        outcome = Outcome(Claim(1, queue.encode(), b""), Verdict.DONE, b"null")
        buffer.add(name, payload, outcome, 2e9, duration)
    buffer.flush(site.resque.store)


def test_trends_count_runs_failures_and_waits_by_queue_and_class(site):
    site.push("Mark", queue_time=time.time() - 600)
    site.push("Fail", queue="mail", queue_time=time.time() - 3000)
    site.push_raw('{"class":"\\\\mark"}', queue="mail")
    site.drain(QUEUE="*")
    history = Admin(site.resque).history

    for period, steps in (("hour", 60), ("day", 96), ("week", 84)):
        trend = history.trend(period)
        assert (len(trend.points), trend.total.runs, trend.total.failed) == (steps, 3, 1)
        assert sum(point.activity.runs for point in trend.points[-2:]) == 3
        assert (trend.total.mean_wait, trend.total.longest_wait) == pytest.approx((1800, 3000), 0.1)
    assert history.trend("day", queue="mail").total.runs == 2
    assert history.trend("week", class_name="\\MARK").total.done == 2

    shown = site.json("trends", "Day")
    assert [
        (one["name"], one["activity"]["runs"]) for one in shown["queues"] + shown["classes"]
    ] == [*(("mail", 2), ("q", 1), ("Mark", 2), ("Fail", 1))]
    assert "50 min" in site.cli("trends", "--queue", "mail")
    assert "hour, day or week" in site.cli("trends", "month", code=2)
    history.forget(time.time() + 5)
    assert site.keys("*trend*") == []


def test_a_period_has_only_its_own_steps_and_they_expire(site):
    record(site, [("A", "q", 1, None)])
    for key in site.keys("*trend*"):
        family, step, start = key.rsplit(":", 2)
        assert 0 < site.redis.ttl(key) <= {"60": 3600, "900": 86400, "7200": 7 * 86400}[step]
        site.redis.rename(key, f"{family}:{step}:{int(start) - 7200}")
    history = Admin(site.resque).history
    assert [history.trend(period).total.runs for period in ("hour", "day", "week")] == [0, 1, 1]


def test_ten_thousand_queues_take_bounded_space_and_leave_the_totals_true(site):
    for first in range(0, 10_000, 1000):
        quiet = [("A", f"tenant-{n}", 1, None) for n in range(first, first + 1000)]
        record(site, quiet + [("A", "busy", 1, None)] * (5 if first else 0))
    assert max(map(site.redis.hlen, site.keys("*trend*"))) == 201
    history = Admin(site.resque).history
    shares = history.breakdown("week", "queue")
    assert (shares[0].name, shares[0].activity.runs, shares[-1].name) == ("busy", 45, None)
    assert sum(one.activity.runs for one in shares) == history.trend("week").total.runs == 10_045
    assert not history.trend("week", queue="tenant-7").is_complete
    assert history.trend("week", class_name="A").is_complete


def test_a_queue_time_that_makes_no_sense_is_no_wait(site):
    for nonsense in ("soon", [], True, 0, 2e12, 10**400):
        record(site, [("A", "q", 1, nonsense), ("A", "q", 1, 2e9 - 10), ("A", "q", 1, 2e9 + 3)])
    total = Admin(site.resque).history.trend().total
    assert (total.runs, total.mean_wait, total.longest_wait) == (18, 5, 10)


def test_no_percentile_is_above_the_longest_run_and_spellings_are_one_class(site):
    record(site, [("Slow", "q", 3.6, None)] * 3)
    record(site, [("slow", "q", 3.7, None), ("Slow", "q", 0.1, None)])
    [stats] = Admin(site.resque).history.classes()
    assert (stats.class_name, stats.done, stats.p99, stats.longest) == ("Slow", 5, 3.7, 3.7)


def test_a_job_that_must_be_killed_has_its_duration_and_costs_no_earlier_run(site):
    @site.jobs
    def _():
        job("Hog", timeout=0.5)(lambda: sum(range(10**14)))

    site.resque.enqueue_many("q", "Pid", [None] * 45)
    token = site.push("Hog")
    site.drain()
    history = Admin(site.resque).history
    hog, quick = history.classes()
    assert (hog.failed, quick.done) == (1, 45)
    [attempt] = history.attempts(token)
    assert "JobTimeout" in attempt.error and 2 < attempt.duration < 60
    assert hog.p50 == pytest.approx(attempt.duration, abs=1e-5)


def test_the_job_of_a_pruned_worker_has_its_class_and_its_start(site):
    def seen_running_for():
        for session in sessions.leases(site.resque.store):
            starts, last_seen = sessions.starts(site.resque.store, session)
            yield from (last_seen - start for start in starts.values())

    token, admin = site.push("Wait", track=False), Admin(site.resque)
    worker = site.worker(CONCURRENCY=2)
    eventually(lambda: max(seen_running_for(), default=0) > 0.3)
    worker.kill()
    worker.wait()
    killed_at = time.time()
    assert len(site.json("workers", "prune")["pruned"]) == 1

    assert [(one.class_name, one.failed) for one in admin.history.classes()] == [("Wait", 1)]
    [attempt] = admin.history.attempts(token)
    assert attempt.duration > 0.3 and attempt.started + attempt.duration <= killed_at
    assert "its worker died" in attempt.error


def test_each_queue_has_its_own_classes_and_each_class_its_queues(site):
    record(site, [("A", "q", 1, None), ("A", "mail", 1, None), ("B", "mail", 1, None)])
    history = Admin(site.resque).history

    def runs(by, **only):
        return {share.name: share.activity.runs for share in history.breakdown(by=by, **only)}

    assert (runs("class", queue="q"), runs("queue", class_name="b")) == ({"A": 1}, {"mail": 1})
    assert history.trend(queue="mail", class_name="A").total.runs == 1
    site.redis.delete(*site.keys("*trend:both:*"))  # as 0.2.0 left it
    assert runs("class", queue="mail") == {None: 2}


def test_history_that_cannot_be_written_is_logged(site, caplog, monkeypatch):
    monkeypatch.setattr("pyresque.store.best_effort._quiet_until", {})
    site.redis.set("resque:pyresque:1:history", "not a list")
    for _ in range(2):
        record(site, [("A", "q", 1, None)])
    assert caplog.text.count("Could not write the history") == 1
