"""Enqueueing only once the work around it has succeeded."""

import asyncio
import contextlib
from collections.abc import Sequence
from itertools import groupby
from typing import Self

from pyresque.client import enqueue_path
from pyresque.client.enqueue_path import Sender
from pyresque.wire.outgoing import NewJob


class Outbox:
    def __init__(self) -> None:
        self._jobs: list[tuple[Sender, NewJob]] = []
        self._outer = enqueue_path.interceptor.get()
        self._is_closed = False
        self._stack = contextlib.ExitStack()

    def collecting(self) -> contextlib.AbstractContextManager[None]:
        return enqueue_path.intercepted(self._collect)

    def discard(self) -> None:
        """Drop the jobs collected so far."""
        self._jobs.clear()

    @property
    def has_jobs(self) -> bool:
        return bool(self._jobs)

    def flush(self) -> None:
        """Send the jobs collected so far."""
        jobs, self._jobs = self._jobs, []
        with enqueue_path.intercepted(self._outer):
            for sender, group in groupby(jobs, lambda pair: pair[0]):
                sender.send([job for _, job in group])

    def close(self, *, send: bool) -> None:
        self._is_closed = True
        if send:
            self.flush()
        else:
            self.discard()

    def __enter__(self) -> Self:
        self._stack.enter_context(self.collecting())
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        self.close(send=error is None)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        if self._jobs and error is None:
            await asyncio.to_thread(self.close, send=True)
        else:
            self.close(send=False)

    def _collect(self, sender: Sender, jobs: Sequence[NewJob]) -> None:
        self._jobs += [(sender, job) for job in jobs]
        if self._is_closed:  # from a task that began in the block and outlived it
            self.close(send=True)


def deferred() -> Outbox:
    """Collect the enqueues of a `with` or `async with` block, and send them if it succeeds."""
    return Outbox()


class Undeferred:
    def __enter__(self) -> None:
        self._block = enqueue_path.intercepted(None)
        self._block.__enter__()

    def __exit__(self, *_: object) -> None:
        self._block.__exit__(None, None, None)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def undeferred() -> Undeferred:
    """Send the enqueues of a `with` or `async with` block at once, whatever defers the others."""
    return Undeferred()
