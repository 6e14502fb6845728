"""The one way by which a new job reaches Redis, from a client, from cron or after a delay."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

from pyresque.errors import DontCreate
from pyresque.jobs import hooks, secrets
from pyresque.lifecycle import JobState
from pyresque.store.enqueue import NOT_WRITTEN, Receipt
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob

Write = Callable[[Sequence[NewJob]], Sequence[Receipt]]
"""Stores the jobs that the hooks let through, and gives a receipt for each."""


def submit(
    jobs: Sequence[NewJob],
    write: Write,
    *,
    before: Sequence[hooks.Event[[NewJob]]] = (hooks.before_enqueue,),
    on_hook_error: Callable[[NewJob, Exception], None] | None = None,
) -> Sequence[Receipt]:
    """Run the `before` hooks, write the jobs, and run the hooks that follow.

    If a hook fails, nothing is written, unless `on_hook_error` takes that job instead.
    """
    if not (
        hooks.after_enqueue.listeners
        or hooks.after_schedule.listeners
        or hooks.enqueue_middleware.factories
        or any(event.listeners for event in before)
    ):
        return write(jobs)
    with secrets.enqueueing(jobs):  # a hook's error may repeat one in the log
        return _submit_with_hooks(jobs, write, before, on_hook_error)


def _submit_with_hooks(
    jobs: Sequence[NewJob],
    write: Write,
    before: Sequence[hooks.Event[[NewJob]]],
    on_hook_error: Callable[[NewJob, Exception], None] | None,
) -> Sequence[Receipt]:
    accepted = []
    for job in jobs:
        try:
            for event in before:
                event.fire(job)
            outgoing.encode_meta(job.meta)  # what PHP could not read is refused before any write
            accepted.append(job)
        except DontCreate:
            pass
        except Exception as error:
            if on_hook_error is None:
                raise
            on_hook_error(job, error)

    with hooks.enqueue_middleware.around(accepted) if accepted else nullcontext():
        receipts = dict(zip((job.id for job in accepted), write(accepted), strict=True))
    for job in accepted:
        if state := receipts[job.id].state:
            (hooks.after_enqueue if state is JobState.QUEUED else hooks.after_schedule).notify(job)
    return [receipts.get(job.id, NOT_WRITTEN) for job in jobs]


class Sender(Protocol):
    def send(self, jobs: Sequence[NewJob]) -> list[str | None]: ...


Interceptor = Callable[[Sender, Sequence[NewJob]], None]
interceptor: ContextVar[Interceptor | None] = ContextVar("pyresque.interceptor", default=None)
"""While it is set, a client gives its jobs to it and does not submit them."""
everywhere: list[Interceptor] = []
"""As `interceptor`, but for every thread of the process."""


def current_interceptor() -> Interceptor | None:
    return interceptor.get() or (everywhere[-1] if everywhere else None)


@contextmanager
def intercepted(by: Interceptor | None) -> Iterator[None]:
    token = interceptor.set(by)
    try:
        yield
    finally:
        interceptor.reset(token)
