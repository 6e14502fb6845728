"""A fork has none of its parent's threads. What the app started at import works, or is named."""

import pytest

from pyresque import hooks, job
from tests.support.marks import wait_at


@pytest.mark.parametrize("count", [1, 2])
def test_a_queue_listener_and_a_thread_pool_work_and_another_thread_is_named(site, count):
    @site.jobs
    def _():
        import logging
        import logging.handlers
        import queue
        import threading
        from concurrent.futures import ThreadPoolExecutor

        records, log = queue.Queue(), logging.getLogger("app")
        log.addHandler(logging.handlers.QueueHandler(records))
        logging.handlers.QueueListener(records, logging.FileHandler("app.log")).start()
        log.warning("at import")

        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()

        def start(name):
            threading.Thread(target=wait_at, name=name, daemon=True).start()

        start("poller")
        start("sender")
        hooks.after_fork(lambda: start("sender"))

        job("Use")(lambda: log.warning(pool.submit(str, "in a job").result()))

    for _ in range(3):
        site.push("Use")
    output = site.drain(COUNT=count, MAX_JOBS=1).output
    assert (site.folder / "app.log").read_text().splitlines() == ["at import"] + ["in a job"] * 3
    assert output.count("lacks these threads of the app: poller.") == count
