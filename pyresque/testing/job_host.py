"""Where a sandbox's jobs run: inside the app's `lifespan`, and with one event loop."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pyresque.jobs import hooks
from pyresque.runner.foreground import lazy_event_loop
from pyresque.runner.lifespan import lifespan

T = TypeVar("T")


class JobHost:
    def __init__(self, has_lifespan: bool) -> None:
        self._has_lifespan = has_lifespan
        self._entered: set[object] = set()
        self._thread = ThreadPoolExecutor(1)
        self._stack = contextlib.ExitStack()
        self._event_loop = lazy_event_loop(self._stack)

    def enter_lifespans(self) -> None:
        """Each hook once. A test may import more of them after its sandbox has opened."""
        for hook, factory in list(hooks.lifespan.factories.items()) if self._has_lifespan else ():
            if hook not in self._entered:
                self._outside_event_loop(self._enter, factory)
                self._entered.add(hook)

    def run(self, function: Callable[..., T], *args: object) -> T:
        """`function` also gets the event loop, and sees the test's context variables."""
        self.enter_lifespans()
        context: contextvars.Context = self._outside_event_loop(contextvars.copy_context)
        for variable, value in contextvars.copy_context().items():
            context.run(variable.set, value)
        return self._outside_event_loop(lambda: context.run(function, *args, self._event_loop))

    def close(self) -> None:
        with self._thread:
            self._outside_event_loop(self._stack.close)

    def _enter(self, factory: Callable[[], object]) -> None:
        self._stack.enter_context(lifespan(factory, self._event_loop))

    def _outside_event_loop(self, function: Callable[..., T], *args: object) -> T:
        """The jobs' event loop cannot run inside that of an async test."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return self._thread.submit(function, *args).result()
        return function(*args)
