"""The client for asyncio programs."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyresque.client.resque import Resque
from pyresque.client.waiting import Waiter
from pyresque.timing import Duration
from pyresque.wire.records import Status

P = ParamSpec("P")
R = TypeVar("R")

# To be woken takes a connection, so only this many are. The others poll.
_watching = threading.Semaphore(100)


def _threaded(
    method: Callable[Concatenate[Resque, P], R],
) -> Callable[Concatenate["AsyncResque", P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def call(self: "AsyncResque", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


class AsyncResque:
    """`Resque`'s methods, each run on a thread so that the event loop never waits for Redis."""

    def __init__(
        self,
        backend: str | None = None,
        *,
        prefix: str | None = None,
        database: int | None = None,
        timeout: float = 10,
    ) -> None:
        self.sync = Resque(backend, prefix=prefix, database=database, timeout=timeout)

    enqueue = _threaded(Resque.enqueue)
    enqueue_many = _threaded(Resque.enqueue_many)
    enqueue_at = _threaded(Resque.enqueue_at)
    enqueue_in = _threaded(Resque.enqueue_in)
    status = _threaded(Resque.status)
    stop_tracking = _threaded(Resque.stop_tracking)
    queues = _threaded(Resque.queues)
    size = _threaded(Resque.size)
    items = _threaded(Resque.items)
    dequeue = _threaded(Resque.dequeue)
    remove_queue = _threaded(Resque.remove_queue)
    remove_delayed = _threaded(Resque.remove_delayed)
    close = _threaded(Resque.close)

    async def wait(
        self, token: str | None, timeout: Duration | None = None, *, prefix: str = ""
    ) -> Any:
        """Holds no thread between looks, so any number may wait at once."""
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        waiter = Waiter(self.sync.store, token, prefix, timeout)
        with contextlib.ExitStack() as stack:
            stack.callback(waiter.close)
            if should_watch := _watching.acquire(blocking=False):
                stack.callback(_watching.release)
            look = functools.partial(waiter.look, should_watch=should_watch)
            while not isinstance(found := await asyncio.to_thread(look), Status):
                if not should_watch:
                    await asyncio.sleep(found)
                    continue
                woken.clear()
                loop.add_reader(waiter.watcher.fileno(), woken.set)
                timer = loop.call_later(found, woken.set)
                try:
                    await woken.wait()
                finally:
                    timer.cancel()
                    loop.remove_reader(waiter.watcher.fileno())
                waiter.watcher.wait(0)
        return found.result
