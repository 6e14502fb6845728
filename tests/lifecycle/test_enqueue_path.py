"""Hooks and `meta`, on every way by which a job is enqueued."""

import pytest

from pyresque import DontCreate, UnreadableValue, current_job, hooks, job, subscribe
from pyresque.admin import Admin
from tests.support.marks import mark
from tests.support.source import paste


def app_hooks():
    @hooks.before_enqueue
    def stamp(new_job):
        if new_job.args in ({"veto": True}, [{"veto": True}]):
            raise DontCreate
        new_job.meta["class"] = new_job.class_name

    @job("Meta", queue="q", retry=[0])
    def meta(way=None):
        assert current_job().attempt == 2
        mark([way, current_job().meta])

    subscribe("happened", retry=[0])(meta.function)


def producer():
    from jobs import meta

    from pyresque import Resque, deferred

    resque = Resque()
    meta.enqueue("handler")
    resque.enqueue_many("q", "Meta", [{"way": "many"}])
    resque.enqueue_in(0, "q", "Meta", {"way": "due"})
    resque.enqueue_in(0.1, "q", "Meta", {"way": "delayed"})
    resque.enqueue_in(0.1, "q", "Meta", {"way": "tracked"}, track=True)
    resque.enqueue("q", "Meta", {"way": "unique"}, unique=True)
    resque.enqueue("q", "happened", {"way": "event"})
    with deferred():
        meta.enqueue("deferred")


@pytest.fixture
def before_enqueue(monkeypatch):
    return lambda hook: monkeypatch.setattr(hooks.before_enqueue, "listeners", [hook])


def test_meta_reaches_the_job_and_its_retry_on_every_path(site):
    site.jobs(app_hooks)
    site.write(
        "pyresque.toml", "[cron.a]\nclass='Meta'\nqueue='q'\ncron='* * * * * *'\nargs={way='cron'}"
    )
    assert site.start("python", site.write("producer.py", producer)).finish() == 0
    site.redis.rpush("resque:delayed:1000", '{"class":"Meta","args":[{"way":"php"}],"queue":"q"}')
    site.redis.zadd("resque:delayed_queue_schedule", {1000: 1000})
    site.worker(SCHEDULER=1)

    ways = ["handler", "many", "due", "delayed", "tracked", "unique", "deferred", "cron", "php"]
    expected = {way: {"class": "Meta"} for way in ways} | {"event": {"class": "happened::meta"}}
    while len(dict(site.marks())) < len(expected):
        site.marked(len(site.marks()) + 1)
    assert dict(site.marks()) == expected


@pytest.mark.parametrize("delay", [0, 60])
@pytest.mark.parametrize("options", [{}, {"track": True}, {"retry": 1}, {"unique": True}])
def test_a_veto_holds_for_delayed_jobs_too(site, before_enqueue, delay, options):
    def veto(_):
        raise DontCreate

    before_enqueue(veto)
    assert site.resque.enqueue_in(delay, "q", "Mark", **options) is None
    assert site.keys() == []


def test_running_a_delayed_job_early_passes_the_hooks(site, before_enqueue):
    site.resque.enqueue_in(60, "q", "Mark")
    before_enqueue(lambda job: job.meta.update(early=True))
    delayed = Admin(site.resque).delayed
    assert delayed.run_now(delayed.soonest()[0].ref)
    assert b'"meta":{"early":true}' in site.resque.items("q")[0]


def test_the_hook_afterwards_says_what_redis_did(site, monkeypatch):
    seen = []
    monkeypatch.setattr(hooks.after_enqueue, "listeners", [lambda _: seen.append("queued")])
    monkeypatch.setattr(hooks.after_schedule, "listeners", [lambda _: seen.append("scheduled")])
    for delay in (0, 60):
        site.resque.enqueue_in(delay, "q", "Mark")
        site.resque.enqueue("q", "Mark", unique=True)
    assert seen == ["queued", "queued", "scheduled"]


def test_meta_that_php_could_not_read_is_refused_before_any_write(site, before_enqueue):
    before_enqueue(lambda job: job.meta.update(n=float(job.args[0])))
    with pytest.raises(UnreadableValue, match=r"meta\['n'\]"):
        site.resque.enqueue_many("q", "Mark", [["1"], ["nan"]])
    assert site.keys() == []


def test_remove_delayed_finds_a_plain_job_that_has_meta(site, before_enqueue):
    before_enqueue(lambda job: job.meta.update(trace="x"))
    for options in ({}, {"track": True}):
        site.resque.enqueue_at(4_000_000_000, "q", "Mark", {"a": 1}, **options)
    assert site.resque.remove_delayed("q", "Mark", {"a": 1}, at=4_000_000_001) == 0
    assert site.resque.remove_delayed("q", "Mark", {"a": 1}) == 1
    assert Admin(site.resque).delayed.count() == 1


@pytest.mark.parametrize("ending", ["raise OSError", "os._exit(1)"])
def test_on_failure_can_tell_the_last_attempt(site, ending):
    @site.jobs
    def _():
        hooks.on_failure(lambda error, job: mark([job.attempt, job.will_retry]))

        @job("Flaky", retry=["0s", "0ms"])
        def flaky():
            paste(ending)

    site.push("Flaky")
    site.drain()
    assert site.marks() == [[1, True], [2, True], [3, False]]


def test_a_job_can_tell_beforehand_whether_an_attempt_is_left(site):
    @site.jobs
    def _():
        job("Ask", retry=[0])(lambda: mark(current_job().will_retry) or 1 / 0)

    site.push("Ask")
    site.drain()
    assert site.marks() == [True, False]
