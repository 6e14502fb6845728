"""Events: one job that becomes a job for each subscriber."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, Unpack

from pyresque.client.call import PythonCall
from pyresque.client.enqueuer import Enqueuer
from pyresque.client.resque import default_client
from pyresque.errors import ArgumentError
from pyresque.flows.shapes import Detached
from pyresque.jobs.context import current_job
from pyresque.jobs.definition import Definition
from pyresque.jobs.options import JobOptions
from pyresque.jobs.registry import registry
from pyresque.wire.payload import class_key

P = ParamSpec("P")
R = TypeVar("R")

_subscribers: dict[str, list[tuple[Definition, str | None]]] = {}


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
        definition = registry.add(Definition(f"{event}::{handler.__name__}", handler, **options))
        _subscribers.setdefault(class_key(event), []).append((definition, options.get("queue")))
        return handler

    return register


def _fan_out(*_: object, **__: object) -> Detached:
    """They are enqueued in the step that records this job as complete, and so all or none."""
    event, calls = current_job(), []
    for definition, queue in _subscribers[class_key(event.class_name)]:
        enqueuer = Enqueuer[...](definition, {"queue": queue or event.queue})
        try:
            job = enqueuer.new_job(event.args)
        except ArgumentError:  # they make no `unique_key`, so this subscriber alone will fail
            job = enqueuer.new_job(event.args, may_be_unique=False)
        calls.append(PythonCall(job))
    return Detached(calls)
