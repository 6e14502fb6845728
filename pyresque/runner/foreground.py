"""Performing one job in the calling process, with no Redis."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from typing import Any

from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import BatchRun, JobRun, NoHost
from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.performer import Performer
from pyresque.settings import Settings

EventLoop = Callable[[], asyncio.AbstractEventLoop]
"""Gives the event loop, which is made only if something needs it."""


class _Recording(Performer):
    error: BaseException

    def outcome_of(self, job: JobRun, error: BaseException) -> Outcome:
        self.error = error
        return super().outcome_of(job, error)


def lazy_event_loop(stack: contextlib.ExitStack) -> EventLoop:
    """It closes with `stack`, and leaves the thread's own event loop as it is."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    stack.callback(runner.close)
    return runner.get_loop


def perform(settings: Settings, queue: str, raw: bytes, loop: EventLoop) -> Any:
    """Returns the job's result or raises its error. No retry policy, lock or rate applies."""
    performer = _Recording(settings, Policies(), "foreground", NoHost())
    definition, job = performer.open(Claim(0, queue.encode(), raw))
    if isinstance(definition, BatchDefinition):
        (run := BatchRun.led_by(job)).add(job)
        batch = BatchPerformer(performer, definition, run)
        [(_, outcome)] = (
            loop().run_until_complete(batch.run_async())
            if definition.is_async
            else contextvars.copy_context().run(batch.run)
        )
    elif definition.is_async:
        outcome = loop().run_until_complete(performer.run_async(definition, job))
    else:
        outcome = contextvars.copy_context().run(performer.run, definition, job)
    if outcome.verdict is not Verdict.DONE:
        raise performer.error
    return job.result
