"""Running one batch: each job enters its own hooks, and all share the call of the handler."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Generator, Iterator
from typing import Any

from pyresque.jobs import hooks
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import ENDED, BatchRun, JobRun
from pyresque.lifecycle import Outcome
from pyresque.runner import interrupting
from pyresque.runner.performer import Performer
from pyresque.runner.results import FLOWS
from pyresque.runner.stop import JobStopped, StopState


class _Member:
    """One job of the batch, which waits inside its hooks for the handler's result."""

    def __init__(self, job: JobRun, steps: Generator[Any, Any, Outcome]) -> None:
        self.job = job
        self.context = contextvars.copy_context()
        self.item: Any = None
        self.outcome: Outcome | None = None
        self._steps = steps

    def resume(self, result: object = None) -> None:
        traceback = getattr(result, "__traceback__", None)
        try:
            self.item = self.context.run(self._steps.send, result)
        except StopIteration as end:
            self.outcome = end.value
        if isinstance(result, BaseException):  # other jobs may fail with the same one
            result.__traceback__ = traceback


class BatchPerformer:
    def __init__(self, performer: Performer, definition: BatchDefinition, batch: BatchRun) -> None:
        self.is_async = definition.is_async
        self._performer = performer
        self._definition = definition
        self.batch = batch
        self._members: list[_Member] = []
        self._in_call: list[_Member] = []
        self._results: list[Any] = []
        self._failures_before = performer.failures_in_a_row

    def run(self) -> list[tuple[JobRun, Outcome]]:
        """Needs a context of its own, which it changes."""
        self._members = list(map(self._new_member, self.batch.members))
        with contextlib.suppress(JobStopped):
            try:
                self.batch.runs_on = threading.get_ident()
                self._call()
            finally:
                try:
                    interrupting.lock.acquire()
                finally:
                    self.batch.runs_on = ENDED
                    interrupting.lock.release()
        return self._outcomes()

    async def run_async(self) -> list[tuple[JobRun, Outcome]]:
        """Needs a task of its own."""
        self._members = list(map(self._new_member, self.batch.members))
        with contextlib.suppress(JobStopped):
            try:
                self.batch.runs_on = asyncio.current_task()
                await self._call_async()
            finally:
                self.batch.runs_on = ENDED
        return self._outcomes()

    def _call(self) -> None:
        if items := self._enter_hooks():
            with self._failing_all():
                with hooks.batch_middleware.around(list(self.batch.members)):
                    self._take_results(self._definition.function(items))
                self._stage_flows()
            self._leave_hooks()

    async def _call_async(self) -> None:
        if items := self._enter_hooks():
            with self._failing_all():
                with hooks.batch_middleware.around(list(self.batch.members)):
                    self._take_results(await self._definition.function(items))
                if any(isinstance(result, FLOWS) for result in self._results):
                    await asyncio.to_thread(self._stage_flows)
            self._leave_hooks()

    def _new_member(self, job: JobRun) -> _Member:
        return _Member(job, self._performer.run_in_batch(self._definition, job))

    def _enter_hooks(self) -> list[Any]:
        """Returns the items. A job that is cancelled, vetoed or does not bind has ended by now."""
        for member in self._members:
            if self.batch.stop:
                return []
            member.resume()
        self._in_call = [member for member in self._members if not member.outcome]
        self.batch.members = [member.job for member in self._in_call]
        self._performer.enter(self.batch)
        return [] if self.batch.stop else [member.item for member in self._in_call]

    @contextlib.contextmanager
    def _failing_all(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._results = [error] * len(self._in_call)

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

    def _leave_hooks(self) -> None:
        """In reverse, as the jobs' middleware is nested."""
        for member, result in reversed(list(zip(self._in_call, self._results, strict=True))):
            if not self.batch.stop:
                member.resume(result)

    def _outcomes(self) -> list[tuple[JobRun, Outcome]]:
        """The jobs that have not ended by now are those of a batch that was stopped."""
        if self.batch.stop:
            self.batch.stop.advance(StopState.RECORDING)
        outcomes = []
        for member in reversed(self._members):
            while not member.outcome:
                member.job.stop = member.job.stop or self.batch.stop
                member.resume()
                if not member.outcome:  # the stop has cut its steps short
                    member = self._new_member(member.job)
            outcomes.append((member.job, member.outcome))
        # One bad call is one failure, however many jobs it had.
        performer = self._performer
        performer.failures_in_a_row = min(performer.failures_in_a_row, self._failures_before + 1)
        return outcomes[::-1]
