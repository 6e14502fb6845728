"""Events: one job that becomes a job for each subscriber."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, Unpack

from pyresque.client.call import PythonCall
from pyresque.client.new_job import new_job
from pyresque.client.resque import default_client
from pyresque.flows.shapes import Detached
from pyresque.jobs.context import current_job
from pyresque.jobs.definition import Definition, JobOptions
from pyresque.jobs.registry import registry
from pyresque.wire.payload import class_key

P = ParamSpec("P")
R = TypeVar("R")

_subscribers: dict[str, list[tuple[str, str | None]]] = {}


def emit(event: str, /, **args: object) -> str | None:
    """Enqueue an event in the queue `default`. For another queue, enqueue it like any job."""
    return default_client().enqueue("default", event, args)


def subscribe(
    event: str, **options: Unpack[JobOptions]
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Run a function as the job `event::function` for each event, by default in its queue."""

    def register(handler: Callable[P, R]) -> Callable[P, R]:
        if class_key(event) not in _subscribers:
            registry.add(Definition(event, _fan_out))
        name = registry.add(Definition(f"{event}::{handler.__name__}", handler, **options)).name
        _subscribers.setdefault(class_key(event), []).append((name, options.get("queue")))
        return handler

    return register


def _fan_out(*_: object, **__: object) -> Detached:
    """They are enqueued in the step that records this job as complete, and so all or none."""
    event, calls = current_job(), []
    for name, queue in _subscribers[class_key(event.class_name)]:
        is_unique = bool((handler := registry.find(name)) and handler.unique)
        calls.append(PythonCall(new_job(queue or event.queue, name, event.args, unique=is_unique)))
    return Detached(calls)
