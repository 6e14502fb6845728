"""What the jobs of one runner share, and what a stop of one of them must leave whole."""

import logging
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, wait

from pyresque import hooks

_pools: list[Executor] = []
_MOST_WAITS = 1000


class FragileHandler(logging.Handler):
    """An exception that lands in the middle of a line fails each job that logs afterwards."""

    is_writing = False

    def emit(self, record: logging.LogRecord) -> None:
        if self.is_writing:
            raise RuntimeError("A stop has left the log half written.")
        self.is_writing = True
        time.sleep(0.01)
        self.is_writing = False


log = logging.Logger("chaos")
log.addHandler(FragileHandler())


@hooks.lifespan
def pools() -> Iterator[None]:
    """The first job to use a pool starts its threads or processes."""
    forking = multiprocessing.get_context("fork")
    with ThreadPoolExecutor(8) as threads, ProcessPoolExecutor(3, forking) as processes:
        _pools[:] = threads, processes
        yield


def in_pool(number: int, work: Callable[..., None], *args: object) -> None:
    """Logs while it waits. It counts its waits, as a clock would run on through a freeze."""
    future = _pools[number % len(_pools)].submit(work, *args)
    for _ in range(_MOST_WAITS):
        log.info("Waiting")
        if wait([future], 0.005).done:
            break
    future.result(timeout=0)
