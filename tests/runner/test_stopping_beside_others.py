"""With `CONCURRENCY` above 1, a stop touches nothing that another job may need."""

import asyncio
import time

import pytest

from pyresque import job
from tests.support.marks import await_at, mark, wait_at
from tests.support.source import paste
from tests.support.waiting import eventually


def shared_thread():
    import queue
    import threading

    from samples import wait

    REQUESTS, sender = queue.Queue(), threading.Thread(daemon=False, target=lambda: serve())

    def serve():
        while True:
            REQUESTS.get().set()

    def use():
        if not sender.ident:
            sender.start()
        REQUESTS.put(done := threading.Event())
        done.wait()

    job("First", timeout=0.3)(lambda: (use(), mark("used"), wait_at("never")))
    job("Other")(lambda: (wait(), use()))


def shared_process_pool():
    import functools
    from concurrent.futures import ProcessPoolExecutor

    from samples import wait

    pool = functools.cache(lambda: ProcessPoolExecutor(1))

    def use():
        pool().submit(int).result()

    job("First", timeout=1)(lambda: (use(), mark("used"), wait_at("never")))
    job("Other")(lambda: (wait(), use()))


def shared_shielded_task():
    import functools

    refresh = functools.cache(lambda: asyncio.create_task(await_at()))

    @job("First", timeout=0.3)
    async def first():
        mark("used")
        await asyncio.shield(refresh())

    @job("Other")
    async def other():
        mark("waiting")
        await asyncio.shield(refresh())


@pytest.mark.parametrize("shared", [shared_thread, shared_process_pool, shared_shielded_task])
def test_what_a_stopped_job_was_the_first_to_use_still_serves_others(site, shared):
    site.jobs(shared)
    first, neighbour = site.push("First"), site.push("Other")
    worker = site.worker(CONCURRENCY=4)
    worker.said("pyresque.JobTimeout")
    site.open_gate()
    site.reaches(neighbour, 4)
    site.reaches(first, 3)
    site.reaches(site.push("Other"), 4)
    assert len(site.failures()) == 1


@pytest.mark.parametrize(
    "step",
    [
        "logging.getLogger('app').warning('busy')",
        "threading.Event().wait(0.05)",
        "POOL.submit(time.sleep, 0.05).result()",
        "os.system('sleep 600')",
    ],
)
def test_a_job_that_leaves_nothing_running_is_recorded_beside_a_long_neighbour(site, step):
    @site.jobs
    def _():
        import logging
        import threading  # noqa: F401
        from concurrent.futures import ThreadPoolExecutor

        from samples import wait

        POOL = ThreadPoolExecutor()  # noqa: F841

        class Slow(logging.Handler):
            def emit(self, record):
                time.sleep(0.02)

        logging.getLogger("app").addHandler(Slow())

        @job("Busy", timeout=0.2)
        def busy():
            try:
                while True:
                    paste(step)
            finally:
                mark("finally")

        job("Logs")(lambda: (wait(), logging.getLogger("app").warning("done")))

    neighbour, tokens = site.push("Logs"), [site.push("Busy") for _ in range(2)]
    site.worker(CONCURRENCY=8)
    for token in tokens:
        site.reaches(token, 3)
    assert sorted(site.marks()) == ["finally", "finally", "waiting"]
    site.open_gate()
    site.reaches(neighbour, 4)


def test_async_jobs_that_time_out_cost_no_runner(site):
    @site.jobs
    def _():
        from samples import async_wait

        job("Hangs", timeout=0.2)(async_wait)

        @job("Sleeps")
        async def sleeps():
            await asyncio.gather(asyncio.sleep(0.05), asyncio.sleep(0))

    site.worker(CONCURRENCY=1000)
    runner = site.reaches(site.push("Pid"), 4)
    for _ in range(30):
        site.push("Hangs")
        site.resque.enqueue_many("q", "Sleeps", [None] * 99)
    eventually(lambda: site.stat("processed") == 3001)
    assert (site.stat("failed"), site.reaches(site.push("Pid"), 4)) == (30, runner)


def test_the_jobs_of_a_batch_that_cannot_be_recorded_yet_keep_only_one_slot(site):
    @site.jobs
    def _():
        import threading

        @job("Many", batch=6, linger=5, timeout=0.2)
        def many(items):
            threading.Thread(target=wait_at, args=["never"]).start()
            wait_at("never")

    neighbour, tokens = site.push("Wait"), [site.push("Many") for _ in range(6)]
    worker = site.worker(CONCURRENCY=3)
    worker.said("pyresque.JobTimeout")
    site.reaches(site.push("Echo"), 4)
    assert {site.status(token)["status"] for token in tokens} == {2}
    site.open_gate()
    site.reaches(neighbour, 4)
    eventually(lambda: len(site.failures()) == 6)
    assert {one["exception"] for one in site.failures()} == {"pyresque.JobTimeout"}
