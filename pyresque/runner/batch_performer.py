"""Running one batch: each job enters its own hooks, and all share the call of the handler."""

import asyncio
import contextvars
from collections.abc import Generator
from typing import Any

from pyresque.jobs import hooks
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import BatchRun, JobRun
from pyresque.lifecycle import Outcome
from pyresque.runner.helpers import InterruptibleCall, JobStopped
from pyresque.runner.performer import FLOWS, Performer
from pyresque.runner.stopping import ENDED


class _Member:
    """One job of the batch, which waits inside its hooks for the handler's result."""

    def __init__(self, job: JobRun, steps: Generator[Any, Any, Outcome]) -> None:
        self.job = job
        self.context = contextvars.copy_context()
        self.item: Any = None
        self.outcome: Outcome | None = None
        self._steps = steps
        self.resume(None)

    def resume(self, result: object) -> None:
        try:
            self.item = self.context.run(self._steps.send, result)
        except StopIteration as end:
            self.outcome = end.value


class BatchPerformer:
    def __init__(self, performer: Performer, definition: BatchDefinition, batch: BatchRun) -> None:
        self.is_async = definition.is_async
        self._performer = performer
        self._definition = definition
        self._batch = batch
        self._members: list[_Member] = []
        self._in_call: list[_Member] = []
        self._results: list[Any] = []
        self._failures_before = performer.failures_in_a_row

    def run(self) -> list[tuple[JobRun, Outcome]]:
        """Needs a context of its own, which it changes."""
        batch, items = self._batch, self._begin()
        try:
            call = batch.runs_on = InterruptibleCall()
            if items and not batch.stop:
                call.run(self._call, items)
        except BaseException as error:
            self._results = [error] * len(items)
        if batch.stop:
            self._performer.stop_helpers(batch)
        return self._end()

    async def run_async(self) -> list[tuple[JobRun, Outcome]]:
        """Needs a task of its own."""
        batch, items = self._batch, self._begin()
        try:
            try:
                batch.runs_on = asyncio.current_task()
                if items and not batch.stop:
                    with hooks.batch_middleware.around(list(batch.members)):
                        self._take_results(await self._definition.target(items))
                    if any(isinstance(result, FLOWS) for result in self._results):
                        await asyncio.to_thread(self._stage_flows)
            finally:
                batch.runs_on = ENDED
        except BaseException as error:
            self._results = [error] * len(items)
        if batch.stop:
            await self._performer.stop_helpers_async(batch)
        return self._end()

    def _begin(self) -> list[Any]:
        """Returns the items. A job that is cancelled, vetoed or does not bind has ended by now."""
        for job in self._batch.members:
            job.stop = job.stop or self._batch.stop
            self._members.append(_Member(job, self._performer.run_in_batch(self._definition, job)))
        self._in_call = [member for member in self._members if not member.outcome]
        self._batch.members = [member.job for member in self._in_call]
        self._performer.enter(self._batch)
        return [member.item for member in self._in_call]

    def _call(self, items: list[Any]) -> None:
        with hooks.batch_middleware.around(list(self._batch.members)):
            self._take_results(self._definition.target(items))
        self._stage_flows()

    def _take_results(self, returned: object) -> None:
        self._results = self._definition.results_of(returned, len(self._in_call))

    def _stage_flows(self) -> None:
        for at, (member, result) in enumerate(zip(self._in_call, self._results, strict=True)):
            if isinstance(result, FLOWS) and not member.job.stop:
                try:
                    stage = self._performer.stage
                    self._results[at] = member.context.run(stage, member.job, result)
                except Exception as error:
                    self._results[at] = error

    def _end(self) -> list[tuple[JobRun, Outcome]]:
        stop, performer = self._batch.stop, self._performer
        results = [JobStopped()] * len(self._in_call) if stop else self._results
        # In reverse, as the jobs' middleware is nested.
        for member, result in reversed(list(zip(self._in_call, results, strict=True))):
            member.job.stop = member.job.stop or stop
            traceback = getattr(result, "__traceback__", None)
            member.resume(result)
            if isinstance(result, BaseException):  # other jobs may fail with the same one
                result.__traceback__ = traceback
        # One bad call is one failure, however many jobs it had.
        performer.failures_in_a_row = min(performer.failures_in_a_row, self._failures_before + 1)
        return [(member.job, member.outcome) for member in self._members if member.outcome]
