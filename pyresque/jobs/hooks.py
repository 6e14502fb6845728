"""php-resque's events, plus `lifespan` and three kinds of middleware. Each is a decorator."""

import contextlib
import inspect
import logging
from collections.abc import Callable, Iterator
from typing import Any, Generic, ParamSpec, TypeVar

from pyresque.errors import ConfigurationError
from pyresque.jobs.context import JobRun
from pyresque.wire.outgoing import NewJob

log = logging.getLogger("pyresque")

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])


class Event(Generic[P]):
    def __init__(self) -> None:
        self.listeners: list[Callable[P, object]] = []

    def __call__(self, listener: Callable[P, object]) -> Callable[P, object]:
        _refuse_async(listener)
        self.listeners.append(listener)
        return listener

    def remove(self, listener: Callable[P, object]) -> None:
        self.listeners.remove(listener)

    def fire(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for listener in self.listeners:
            listener(*args, **kwargs)

    def notify(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Fire for something that has happened already, and that a failing hook cannot undo."""
        for listener in self.listeners:
            try:
                listener(*args, **kwargs)
            except (Exception, SystemExit):
                log.exception("The hook %r failed", listener)


class Wrappers:
    """Functions that return a context manager, or that yield once. The first is outermost."""

    def __init__(self, *, may_be_async: bool) -> None:
        self.factories: dict[object, Callable[..., Any]] = {}
        self._may_be_async = may_be_async

    def __call__(self, wrapper: F) -> F:
        if not self._may_be_async:
            _refuse_async(inspect.unwrap(wrapper))
        if inspect.isasyncgenfunction(wrapper):
            self.factories[wrapper] = contextlib.asynccontextmanager(wrapper)
        elif inspect.isgeneratorfunction(wrapper):
            self.factories[wrapper] = contextlib.contextmanager(wrapper)
        else:
            self.factories[wrapper] = wrapper
        return wrapper

    def remove(self, wrapper: object) -> None:
        del self.factories[wrapper]

    @contextlib.contextmanager
    def around(self, *args: object) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for factory in self.factories.values():
                stack.enter_context(factory(*args))
            yield


def _refuse_async(function: Callable[..., Any]) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise ConfigurationError(
            f"{function.__name__} must be a plain def: only lifespan may be async."
        )


before_first_fork: Event[[]] = Event()
before_fork: Event[[]] = Event()
after_fork: Event[[]] = Event()
before_perform: Event[[JobRun]] = Event()
after_perform: Event[[JobRun]] = Event()
on_failure: Event[[BaseException, JobRun]] = Event()
before_enqueue: Event[[NewJob]] = Event()
after_enqueue: Event[[NewJob]] = Event()
after_schedule: Event[[NewJob]] = Event()
before_delayed_enqueue: Event[[NewJob]] = Event()
lifespan = Wrappers(may_be_async=True)
middleware = Wrappers(may_be_async=False)
batch_middleware = Wrappers(may_be_async=False)
"""Around the call of a batch handler. It gets the list of jobs."""
enqueue_middleware = Wrappers(may_be_async=False)
"""Around one write to Redis. It gets the new jobs that `before_enqueue` has let through."""
