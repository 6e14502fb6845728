"""What the next attempt of a job reads as `last_checkpoint`."""

import signal

import pytest

from pyresque import current_job, job
from tests.support.marks import mark, wait_at
from tests.support.records import OWN
from tests.support.source import defined_with
from tests.support.waiting import eventually


def exporting(site, keyword, **options):
    @site.jobs
    @defined_with(keyword)
    def _():
        @job("Export", lock="export", **options)
        async def export(ending: str):
            run = current_job()
            if run.last_checkpoint:
                return [run.attempt, run.last_checkpoint]
            try:
                run.checkpoint({"page": 1})
                mark("saved")
                exec(ending)
            finally:
                mark("left")


NEXT_PAGE = "while not run.stopping: time.sleep(0.01)\nrun.checkpoint({'page': 2})\nmark('went on')"

kinds = pytest.mark.parametrize(
    ("keyword", "concurrency"), [("def", 1), ("def", 4), ("async def", 4)]
)


@kinds
@pytest.mark.parametrize(
    ("ending", "attempt"), [("1 / 0", 2), ("os._exit(9)", 2), ("raise Retry(after=0)", 1)]
)
def test_it_survives_a_failure_a_kill_and_a_retry(site, keyword, concurrency, ending, attempt):
    exporting(site, keyword, retry=[0])
    token = site.push("Export", {"ending": ending})
    site.drain(CONCURRENCY=concurrency)
    assert site.status(token)["result"] == [attempt, {"page": 1}]


def test_it_survives_the_failed_list(site):
    exporting(site, "def")
    token = site.push("Export", {"ending": "1 / 0"})
    site.drain()
    site.cli("failed", "retry", token)
    site.drain()
    assert site.status(token)["result"] == [1, {"page": 1}]


@kinds
@pytest.mark.parametrize(
    ("sent", "ending", "page"),
    [(signal.SIGQUIT, NEXT_PAGE, 2), (signal.SIGTERM, "wait_at()", 1)],
    ids=["at the checkpoint", "cut off"],
)
def test_a_shutdown_returns_the_job_to_the_head(site, keyword, concurrency, sent, ending, page):
    exporting(site, keyword, retry=[0])
    token = site.push("Export", {"ending": ending})
    worker = site.worker(CONCURRENCY=concurrency, SHUTDOWN_TIMEOUT=0.2)
    site.marked(1)
    worker.send_signal(sent)
    assert worker.finish() == 0
    assert (site.marks(), site.failures(), site.status(token)["status"]) == (
        ["saved", "left"],
        [],
        1,
    )
    site.drain()
    assert site.status(token)["result"] == [1, {"page": page}]


def test_a_value_that_is_too_large_or_no_json_is_refused(site):
    @site.jobs
    def _():
        job("Save")(lambda value: current_job().checkpoint(eval(value)))

    for value in ("'x' * 70_000", "object()"):
        site.push("Save", {"value": value})
    site.drain()
    large, unreadable = (failure["error"] for failure in site.failures())
    assert ("64 KiB" in large, "checkpoint" in unreadable) == (True, True)


def test_a_checkpoint_is_stored_while_the_runners_fetch_keeps_failing(site):
    @site.jobs
    def _():
        @job("Saves")
        def saves():
            mark("started")
            wait_at()
            current_job().checkpoint("page-7")
            mark("saved")
            wait_at("never")

        @job("Raises")
        def raises():
            raise ValueError

    site.push("Saves")
    worker = site.worker(CONCURRENCY=2)
    site.marked(1)
    site.redis.set("resque:failed", "no list, so no failure can be reported")
    site.push("Raises")
    eventually(lambda: "Trying again" in worker.output)
    site.open_gate()
    site.marked(2)
    held = [job for key in site.keys(OWN + "held:*") for job in site.redis.hvals(key)]
    assert any(b"page-7" in job for job in held)
