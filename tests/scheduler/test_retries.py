import time

import pytest

from pyresque import current_job, job
from pyresque.jobs.policies import MAX_DEFERRALS
from pyresque.store import scheduled
from tests.support.marks import mark
from tests.support.source import paste
from tests.support.waiting import eventually


def failing(site, options=""):
    @site.jobs
    def _():
        @job("Flaky", **paste(options))
        def flaky(error="KeyError"):
            mark(current_job().attempt)
            raise eval(error)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_retries_come_due_with_no_scheduler_and_the_token_stays(site, concurrency):
    @site.jobs
    def _():
        @job("Flaky", retry=[0, 0.5, 3600])
        def flaky():
            mark([current_job().id, current_job().attempt, time.time()])
            raise KeyError

    token = site.push("Flaky")
    site.worker(CONCURRENCY=concurrency)
    _, second, third = marks = site.marked(3)
    eventually(lambda: site.stat("processed") == 3)
    assert [mark[:2] for mark in marks] == [[token, 1], [token, 2], [token, 3]]
    assert third[2] - second[2] >= 0.5
    assert (site.status(token)["status"], site.failures(), site.stat("failed")) == (1, [], 0)

    assert site.start("pyresque", "delayed", "run", token).finish() == 0
    site.reaches(token, 3)
    assert (len(site.marks()), len(site.failures()), site.stat("failed")) == (4, 1, 1)


@pytest.mark.parametrize(
    ("enqueued", "decorator", "table", "attempts"),
    [
        ({"retry": [0] * 5}, "retry=[0]", "default = [0, 0]", 6),
        ({}, "retry=[0]", "default = [0, 0]", 2),
        ({}, "retry=[]", "default = [0, 0]", 1),
        ({}, "retry=Backoff(4, first=0)", "", 5),
        ({}, "", "default = [0, 0]", 3),
        ({}, "", "default = [0, 0]\nclasses.flaky = []", 1),
        ({}, "", "", 4),
    ],
)
def test_the_enqueue_wins_then_the_decorator_the_table_and_the_payload(
    site, enqueued, decorator, table, attempts
):
    failing(site, decorator)
    site.write("pyresque.toml", f"[retry]\n{table}")
    site.resque.enqueue("q", "Flaky", {"resque.retry_strategy": [0, 0, 0]}, **enqueued)
    site.drain()
    assert (site.marks(), len(site.failures())) == (list(range(1, attempts + 1)), 1)


@pytest.mark.parametrize("bundle", ["resque", "bcc_resque"])
def test_a_bundles_count_is_carried_on_and_kept_up(site, bundle):
    failing(site)
    site.push("Flaky", {f"{bundle}.retry_strategy": [9, "0", 0], f"{bundle}.retry_attempt": 1})
    site.drain()
    assert site.marks() == [2, 3, 4]
    assert site.failures()[0]["payload"]["args"][0][f"{bundle}.retry_attempt"] == 3


def test_retries_can_be_limited_by_exception_type(site):
    failing(site, "retry=[0], retry_on=[LookupError, OSError], no_retry_on=KeyError")
    for error in ("IndexError", "KeyError", "ValueError"):
        site.push("Flaky", {"error": error})
    site.drain()
    assert site.marks() == [1, 1, 1, 2]
    assert site.failures()[-1]["exception"] == "IndexError"


def test_raise_retry_spends_no_attempt_up_to_its_bound(site):
    failing(site)
    site.push("Flaky", {"error": "Retry()"})
    later = site.push("Flaky", {"error": "Retry(after=3600)"})
    site.drain()
    assert site.marks() == [1] * (MAX_DEFERRALS + 2)
    [failure] = site.failures()
    assert f"more than {MAX_DEFERRALS} times" in failure["error"]
    assert site.status(later)["status"] == 1


def test_a_tracked_delayed_job_keeps_its_id_and_needs_no_scheduler(site):
    due = time.time() + 1
    tokens = [site.resque.enqueue_at(due, "q", "Mark", [n], track=True) for n in range(5)]
    site.worker()
    assert [site.reaches(token, 4) for token in tokens] == site.marks() == list(range(5))
    assert site.keys("*aside") == site.keys("*waiting") == []


def test_a_job_cut_off_by_a_deploy_can_return_to_the_head_of_its_queue(site):
    @site.jobs
    def _():
        from samples import wait

        job("Safe", on_shutdown="requeue")(wait)

    token = site.push("Safe")
    site.push("Mark")
    before = site.resque.items("q")
    worker = site.worker(SHUTDOWN_TIMEOUT=0.1)
    site.marked(1)
    worker.terminate()
    assert worker.finish() == 0
    assert site.resque.items("q") == before
    assert (site.status(token)["status"], site.failures(), site.stat("processed")) == (1, [], 0)


def test_a_job_that_stops_being_tracked_while_it_is_scheduled_leaves_nothing_behind(site):
    token = site.resque.enqueue_in(0.01, "q", "Mark", track=True)
    site.resque.stop_tracking(token)
    eventually(lambda: scheduled.release_due(site.resque.store) or site.queued_ids() == [token])
    assert site.keys("*pyresque:*") == []
