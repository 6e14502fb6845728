"""Each operation that names a job, against a job in each state."""

import json
import signal
import time

import pytest

from pyresque import JobCancelled, State, job
from pyresque.admin import Admin
from pyresque.client.new_job import new_job
from pyresque.migration.handback import hand_back
from pyresque.store import cron
from pyresque.store.constants import TickResult
from tests.support.marks import mark, wait_at
from tests.support.waiting import eventually


def app_jobs():
    def work(state):
        mark(state)
        if state in ("retrying", "failed"):
            raise ConnectionError
        if state in ("running", "holder"):
            wait_at()

    job("Work")(work)
    job("Retried", retry=[3600])(work)
    job("Locked", lock="one")(work)
    job("Rated", rate="1/h")(work)


CLASSES = {"retrying": "Retried", "locked": "Locked", "rated": "Rated"}
WAITING = {"delayed", "retrying", "locked", "rated", "queued"}
ENDED = {"complete", "failed", "cancelled"}
STATES = sorted({*WAITING, "running", *ENDED})
SHOWN_AS = {
    "delayed": "scheduled",
    "retrying": "scheduled",
    "locked": "blocked",
    "rated": "blocked",
}

tracked_and_not = pytest.mark.parametrize("track", [True, False], ids=["tracked", "untracked"])


class World:
    """One job in each state, each in a queue that is named after the state."""

    def __init__(self, site, enqueue):
        self.site, self.admin = site, Admin(site.resque)
        site.jobs(app_jobs)
        site.push("Locked", {"state": "holder"})
        site.push("Rated", {"state": "first"})
        served = set(STATES) - {"queued", "cancelled"}
        self.worker = site.worker(QUEUE=",".join(["q", *served]), CONCURRENCY=8)
        site.marked(2)
        self.ids = {state: enqueue(*self.job(state)) for state in STATES}
        assert self.admin.cancel(self.ids["cancelled"]) == 1
        eventually(
            lambda: len(self.admin.history.recent()) == 4 and self.admin.stats().blocked == 2
        )
        eventually(lambda: "running" in site.marks())

    @staticmethod
    def job(state):
        return state, CLASSES.get(state, "Work"), {"state": state}

    def where(self, is_true):
        return {state for state in STATES if is_true(state)}

    def shown(self):
        jobs = {state: self.admin.show(job_id) for state, job_id in self.ids.items()}
        return {state: job and job.state for state, job in jobs.items()}

    def assert_only_gone(self, gone):
        expected = {
            state: None if state in gone else SHOWN_AS.get(state, state) for state in STATES
        }
        assert self.shown() == expected
        assert not any(self.site.status(self.ids[state]) for state in gone)
        assert self.admin.stats().blocked == len({"locked", "rated"} - gone)


def world_of(site, **options):
    def enqueue(queue, class_name, args):
        if queue == "delayed":  # with a retry policy it has an id even if it is not tracked
            return site.resque.enqueue_in(3600, queue, class_name, args, retry=[], **options)
        return site.resque.enqueue(queue, class_name, args, **options)

    return World(site, enqueue)


@pytest.fixture
def world(site, track):
    return world_of(site, track=track)


@tracked_and_not
def test_show(world):
    world.assert_only_gone(set())
    shown = {state: world.site.json("show", world.ids[state]) for state in ("locked", "retrying")}
    assert {"state": "blocked", "class_name": "Locked", "queue": "locked"}.items() <= shown[
        "locked"
    ].items()
    assert (shown["locked"]["args"], shown["locked"]["blocked_by"]) == (
        {"state": "locked"},
        "lock:one",
    )
    assert [attempt["outcome"] for attempt in shown["retrying"]["attempts"]] == ["retry"]
    assert world.where(lambda state: world.admin.show(world.ids[state]).ended) == ENDED
    assert "No job has the id" in world.site.cli("show", "nobody", code=1)


@tracked_and_not
def test_cancel(world, track):
    site, ran = world.site, world.site.marks()
    order = [*sorted(set(STATES) - {"running"}), "running"]
    assert {state for state in order if world.admin.cancel(world.ids[state])} == {
        *WAITING,
        "running",
    }
    cancelled = {*WAITING, "running", "cancelled"}
    assert world.shown() == {
        state: "cancelled" if state in cancelled else state for state in STATES
    }
    assert "Too late" in site.cli("cancel", world.ids["complete"], "--yes", code=1)
    for state in cancelled if track else ():
        assert site.status(world.ids[state])["status"] == 3
        assert site.resque.status(world.ids[state]).state is State.CANCELLED
        with pytest.raises(JobCancelled, match=r"was cancelled at 20\d\d"):
            site.resque.wait(world.ids[state])

    site.open_gate()
    site.reaches(site.push("Locked", {"state": "last"}), 4)
    assert site.marks() == [*ran, "last"]
    stats = world.admin.stats()
    assert (stats.pending, stats.delayed, stats.blocked) == (0, 0, 0)


@tracked_and_not
@pytest.mark.parametrize("by", ["class", "id", "args"])
def test_dequeue(world, by):
    def dequeue(state):
        queue, class_name, args = world.job(state)
        filters = {"class": {"class_name": class_name}, "id": {"id": world.ids[state]}}
        return world.site.resque.dequeue(queue, **filters.get(by, {"args": args}))

    assert world.site.resque.dequeue("q", "Rated") == 0
    assert world.where(dequeue) == WAITING
    world.assert_only_gone(WAITING)


@tracked_and_not
def test_clear_leaves_only_what_is_not_yet_due(world):
    assert world.where(world.site.resque.dequeue) == WAITING - {"delayed"}
    world.assert_only_gone(WAITING - {"delayed"})


@tracked_and_not
def test_list(world):
    admin = world.admin
    lists = {
        "peek": [job for state in STATES for job in admin.peek(state)],
        "by key": [job for key in admin.blocked_keys() for job in admin.blocked(key.key)],
        "delayed": list(admin.delayed),
        "workers": [job for worker in admin.workers.all() for job in worker.jobs],
        "failed": admin.failed.latest(),
    }
    assert {name: {job.queue for job in jobs} for name, jobs in lists.items()} == {
        "peek": {"queued", "locked", "rated"},
        "by key": {"locked", "rated"},
        "delayed": {"delayed", "retrying"},
        "workers": {"running", "q"},
        "failed": {"failed"},
    }


@tracked_and_not
def test_age(world):
    since = time.time()
    ages = {queue.name: queue.age for queue in world.admin.queues()}
    assert world.where(ages.get) == {"queued", "locked", "rated"}
    enqueued = world.admin.peek("rated")[0].queued_at
    assert since - enqueued - 0.01 <= ages["rated"] <= time.time() - enqueued + 0.01


def test_unique(site):
    world = world_of(site, unique=True)

    def has_twin(state):
        return site.resque.enqueue(*world.job(state), unique=True) == world.ids[state]

    assert world.where(has_twin) == WAITING


def test_cron_overlap(site):
    def fire(queue, class_name, args, tick=1):
        job = new_job(queue, class_name, args)
        return cron.fire(site.resque.store, queue, tick, False, job), job.id

    def first_tick(queue, class_name, args):
        if queue != "delayed":
            return fire(queue, class_name, args)[1]
        return site.resque.enqueue_in(
            3600, queue, class_name, args, track=True
        )  # cron never delays

    world = World(site, first_tick)
    skipped = world.where(lambda state: fire(*world.job(state), tick=2)[0] is TickResult.OVERLAPS)
    assert skipped == {*WAITING, "running"} - {"delayed"}


@tracked_and_not
def test_handback(world):
    site = world.site
    world.worker.send_signal(signal.SIGKILL)
    world.worker.finish()
    hand_back(site.resque.store)

    delayed = [item for key in site.keys("*:delayed:*") for item in site.redis.lrange(key, 0, -1)]
    assert {json.loads(item)["queue"] for item in delayed} == {"delayed", "retrying"}
    assert world.where(site.resque.size) == {"queued", "locked", "rated"}
    assert {failure["queue"] for failure in site.failures()} == {"failed", "running", "q"}
    assert site.keys("resque:pyresque:1:*") == []
