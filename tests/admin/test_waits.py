"""Why a job waits, and for how long a worker has been busy."""

import time

import pytest

from pyresque import job
from tests.support.marks import wait_at
from tests.support.processes import frozen
from tests.support.waiting import eventually


def test_a_job_says_what_it_really_waits_for(site, admin):
    @site.jobs
    def _():
        @job("Locked", lock="account")
        def locked():
            wait_at()

        @job("Rated", rate="1/h")
        def rated():
            pass

    holder, behind, _, limited = map(site.push, ("Locked", "Locked", "Rated", "Rated"))
    assert admin.show(behind).waits_for == "a worker, as none serves its queue, with 1 ahead of it"
    worker = site.worker(CONCURRENCY=4)
    eventually(lambda: admin.stats().blocked == 2 and admin.workers.all()[0].takes_jobs)
    assert admin.show(holder).waits_for is None
    assert admin.show(behind).waits_for == f"the lock account, held by job {holder}"
    assert admin.show(limited).waits_for.endswith("lets the next job start in 60 min")

    admin.pauses.pause("q")
    assert admin.show(limited).waits_for.endswith("60 min, and for its queue to be resumed")
    admin.pauses.resume("q")

    admin.workers.tell(admin.workers.all()[0].id, "pause")
    eventually(lambda: admin.workers.all()[0].state == "paused")
    last = site.push("Mark")
    assert admin.show(last).waits_for.startswith("a worker, as each one that serves its queue is p")
    worker.kill()
    worker.wait()
    assert admin.show(holder).waits_for.startswith("its worker, which is dead, to be pruned")
    assert admin.show(limited).waits_for.endswith("and for a worker, as none serves its queue")


def test_a_part_of_an_id_is_not_taken_for_a_job_that_has_gone(site):
    assert "Only a whole id finds a job" in site.cli("show", site.push("Mark")[:8], code=1)


def test_a_worker_is_busy_since_its_oldest_job_whatever_its_php_record_says(site, admin):
    site.push("Wait")
    site.worker(CONCURRENCY=4)
    site.marked(1)
    eventually(lambda: any(site.redis.hget(key, "starts") for key in site.keys("*:life:*")))
    seen, [worker] = time.time(), admin.workers.all()
    with frozen(worker.pid):  # or its heartbeat would write the record again
        site.redis.delete(f"resque:worker:{worker.id}")  # as another runner does when it goes idle
        assert admin.stats().working == 1
        since = admin.workers.all()[0].working_since
    assert since < seen and since == pytest.approx(worker.working_since, abs=10)


def test_an_overdue_job_says_that_no_scheduler_runs(site, admin):
    past = int(time.time()) - 600
    site.redis.rpush(f"resque:delayed:{past}", '{"class":"Mark","args":[[]],"queue":"q"}')
    site.redis.zadd("resque:delayed_queue_schedule", {past: past})
    token = site.resque.enqueue_in(3600, "q", "Mark", track=True)
    assert admin.show(token).waits_for == "its time"
    [member] = site.redis.zrange(key := site.resque.store.keys.scheduled, 0, -1)
    site.redis.zadd(key, {member: past * 1000})
    assert [admin.search.detail(job.ref).waits_for for job in admin.delayed.soonest()] == [
        "a scheduler, as none seems to run",
        "a Python worker or scheduler, as none is running",
    ]
