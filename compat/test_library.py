"""Behaviour that php-resque's own tests pin down, and that leaves no trace in the scenario."""

import pytest

from pyresque import (
    DontCreate,
    DontPerform,
    Job,
    RedisUnavailable,
    Resque,
    UnreadableValue,
    hooks,
    job,
)
from tests.support.marks import mark
from tests.support.processes import stop


@pytest.fixture(autouse=True)
def own_listeners(monkeypatch):
    for event in (hooks.before_enqueue, hooks.after_enqueue):
        monkeypatch.setattr(event, "listeners", [])


def test_the_enqueue_hooks_surround_the_push_until_they_are_removed(site):
    seen = []

    def listener(job):
        seen.append((job.id, job.queue, job.class_name, job.args, site.resque.size("q")))

    hooks.before_enqueue(listener)
    hooks.after_enqueue(listener)
    token = site.resque.enqueue("q", "A", {"a": 1})
    hooks.before_enqueue.remove(listener)
    hooks.after_enqueue.remove(listener)
    site.resque.enqueue("q", "A")
    assert seen == [(token, "q", "A", {"a": 1}, 0), (token, "q", "A", {"a": 1}, 1)]


def test_dont_create_cancels_an_enqueue(site):
    def refuse(job):
        raise DontCreate

    hooks.before_enqueue(refuse)
    assert site.resque.enqueue("q", "A", track=True) is None
    assert site.keys() == []


def test_the_fork_hooks_fire_and_before_perform_can_skip_a_job(site):
    @site.jobs
    def _():
        for name in ("before_first_fork", "before_fork", "after_fork"):
            getattr(hooks, name)(lambda name=name: mark(name))

        @hooks.before_perform
        def skip(job):
            raise DontPerform

    tokens = [site.push("Mark"), site.push("Mark")]
    site.drain()
    assert site.marks() == ["before_first_fork", "before_fork", "after_fork"]
    assert [site.reaches(token, 4) for token in tokens] == [False, False]


@pytest.mark.parametrize(("args", "error"), [(object(), UnreadableValue), ("text", TypeError)])
def test_arguments_that_are_no_array_are_refused(site, args, error):
    with pytest.raises(error):
        site.resque.enqueue("q", "A", args)
    assert site.keys() == []


def test_an_enqueue_raises_when_redis_is_away(start_redis):
    server = start_redis()
    server.stop()
    with pytest.raises(RedisUnavailable):
        Resque(server.address).enqueue("q", "A")


def test_a_class_without_perform_stops_the_worker_from_starting(site):
    @site.jobs
    def _():
        @job("Idle")
        class Idle(Job): ...

    site.push("Idle")
    worker = site.worker()
    assert worker.finish() != 0
    assert "has no perform method" in worker.output
    assert site.resque.size("q") == 1


def test_tracking_can_be_stopped(site):
    token = site.resque.enqueue("q", "A", track=True)
    site.resque.stop_tracking(token)
    assert site.resque.status(token) is None


def test_a_job_without_an_id_runs_and_blocking_is_accepted(site):
    worker = site.idle_worker(BLOCKING=1)
    site.push_raw(r'{"class":"Compat\\Sign","args":[{"a":1}]}')
    assert site.marked(1) == [["python", {"a": 1}]]
    stop(worker)
    assert (site.stat("processed"), site.keys("resque:job:*")) == (1, [])
