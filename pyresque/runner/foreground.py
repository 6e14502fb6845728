"""Performing one job in the calling process, with no Redis."""

import asyncio
import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import BatchRun, Detached, JobRun
from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.lifespan import lifespans
from pyresque.runner.performer import Performer
from pyresque.settings import Settings


class _Recording(Performer):
    error: BaseException

    def outcome_of(self, job: JobRun, error: BaseException) -> Outcome:
        self.error = error
        return super().outcome_of(job, error)


@contextlib.contextmanager
def in_lifespan() -> Iterator[Callable[[], asyncio.AbstractEventLoop]]:
    """Yields what gives the event loop, which is made only if something needs it."""
    with contextlib.ExitStack() as stack:
        loop = functools.cache(lambda: stack.enter_context(asyncio.Runner()).get_loop())
        with lifespans(loop):
            yield loop


def perform(settings: Settings, queue: str, raw: bytes) -> Any:
    """Returns the job's result or raises its error. No retry policy, lock or rate applies."""
    with in_lifespan() as loop:
        performer = _Recording(settings, Policies(), "foreground", Detached())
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
