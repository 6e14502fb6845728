"""The runner's event loop, and the app's `lifespan` hooks that may use it."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, TypeVar

from pyresque.jobs import hooks

T = TypeVar("T")


def run_on_loop(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    task = asyncio.Task(coroutine, loop=loop)
    while not task.done():
        # asyncio lets a `sys.exit` in any task end the loop, and with it every other job.
        with contextlib.suppress(SystemExit):
            loop.run_until_complete(task)
    return task.result()


@contextlib.contextmanager
def lifespans(event_loop: Callable[[], asyncio.AbstractEventLoop]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for factory in hooks.lifespan.factories.values():
            stack.enter_context(lifespan(factory, event_loop))
        yield


def lifespan(
    factory: Callable[[], Any], event_loop: Callable[[], asyncio.AbstractEventLoop]
) -> AbstractContextManager[object]:
    manager = factory()
    is_async = isinstance(manager, AbstractAsyncContextManager)
    return _held_open(manager, event_loop()) if is_async else manager


@contextlib.contextmanager
def _held_open(
    manager: AbstractAsyncContextManager[object], loop: asyncio.AbstractEventLoop
) -> Iterator[None]:
    """One task both enters and leaves it, as task groups and cancel scopes require."""
    entered, leave = loop.create_future(), loop.create_future()

    async def hold() -> None:
        async with manager:
            entered.set_result(None)
            await leave

    task = loop.create_task(hold())
    loop.run_until_complete(asyncio.wait([entered, task], return_when=asyncio.FIRST_COMPLETED))
    if task.done():
        task.result()
    try:
        yield
    finally:
        if not leave.done():
            leave.set_result(None)
        loop.run_until_complete(task)
