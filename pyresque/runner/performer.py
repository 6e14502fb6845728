"""Running one claimed job, with its hooks, to an outcome."""

import asyncio
import contextlib
import contextvars
import logging
import os
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

from pyresque.client.call import Call
from pyresque.errors import DirtyExit, DontPerform, InvalidPayload, Retry, UnknownJob
from pyresque.flows.shapes import Shape
from pyresque.flows.staging import Stager
from pyresque.jobs import hooks
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import ENDED, Host, JobRun, current_job, running
from pyresque.jobs.definition import Definition
from pyresque.jobs.policies import NEVER_REACHED_THE_APP, Policies, report_failure
from pyresque.jobs.registry import registry
from pyresque.jobs.sentry_masking import masked_events
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process.log_masking import shown_arguments
from pyresque.runner import interrupting, isolation, leftovers
from pyresque.runner.results import DONE, FLOWS, outcome_with_result
from pyresque.runner.session import Session
from pyresque.runner.shared import RunnerState
from pyresque.runner.stop import JobStopped, StopReason, StopState
from pyresque.settings import Settings
from pyresque.wire import outgoing, records
from pyresque.wire.payload import Payload, parse

log = logging.getLogger("pyresque")


def _unknown(*_: object, **__: object) -> None:
    raise UnknownJob(f"Could not find job class {current_job().class_name}.")


def _invalid() -> None:
    raise InvalidPayload(current_job().result)


UNKNOWN = Definition("(unknown)", _unknown)
INVALID = Definition("(invalid)", _invalid)


class Performer:
    def __init__(
        self,
        settings: Settings,
        policies: Policies,
        worker: str,
        host: Host,
        state: RunnerState | None = None,
        session: Session | None = None,
    ) -> None:
        """Without a `session`, a flow that a job returns is simply its result."""
        self._session = session
        self.failures_in_a_row = 0
        self._last_claim_at_success = 0
        self._settings = settings
        self._policies = policies
        self._worker = worker
        self._host = host
        self._state = state or RunnerState()
        self._pid = os.getpid()
        self._verbose = settings.logs_jobs
        self._has_hooks = self._verbose or bool(
            hooks.middleware.factories
            or hooks.before_perform.listeners
            or hooks.after_perform.listeners
        )
        self._context_copiers = isolation.context_copiers()
        self._in_hook_since: dict[int, float] = {}

    def open(self, claim: Claim) -> tuple[Definition, JobRun]:
        """Every claim gets a handler, if only one that fails it."""
        try:
            if len(claim.raw) > self._settings.max_payload:
                raise InvalidPayload(
                    f"The payload has {len(claim.raw):,} bytes, "
                    f"and MAX_PAYLOAD is {self._settings.max_payload:,}."
                )
            payload = parse(claim.raw)
        except InvalidPayload as error:
            payload = Payload(records.INVALID_CLASS, {}, None, {})
            return INVALID, JobRun(claim, payload, self._host, str(error), handler=INVALID)
        definition = registry.find(payload.class_name) or UNKNOWN
        return definition, JobRun(claim, payload, self._host, handler=definition)

    def enter(self, job: JobRun) -> None:
        """Make the current context this job's."""
        running.set(job)
        for copy in self._context_copiers:
            copy()

    def run(self, definition: Definition, job: JobRun) -> Outcome:
        """Needs a context of its own, which it changes."""
        self.enter(job)
        try:
            try:
                job.runs_on = threading.get_ident()
                if not job.stop:
                    call = self._call_with_hooks if self._has_hooks else self._call
                    job.result = call(definition, job)
            finally:
                try:
                    interrupting.lock.acquire()
                finally:
                    job.runs_on = ENDED
                    interrupting.lock.release()
            if not job.stop:
                return self._complete(job)
        except BaseException as error:
            if not job.stop:
                return self.outcome_of(job, error)
        return self._stopped(job)

    async def run_async(self, definition: Definition, job: JobRun) -> Outcome:
        """Needs a task of its own."""
        self.enter(job)
        try:
            try:
                job.runs_on = asyncio.current_task()
                if job.stop:
                    raise JobStopped
                if self._has_hooks:
                    with self._hooks_around(definition, job):
                        job.result = await definition.call(job)
                        await self._stage_async(job)
                else:
                    job.result = await definition.call(job)
                    if job.result is not None:
                        await self._stage_async(job)
            finally:
                job.runs_on = ENDED
            if not job.stop:
                return self._complete(job)
        except BaseException as error:
            if not job.stop:
                return self.outcome_of(job, error)
        return self._stopped(job)

    def run_in_batch(
        self, definition: BatchDefinition, job: JobRun
    ) -> Generator[Any, Any, Outcome]:
        """Yields the job's item, and is sent its result or its exception."""
        self.enter(job)
        around = (
            self._hooks_around(definition, job) if self._has_hooks else contextlib.nullcontext()
        )
        try:
            if not job.stop:
                with around:
                    result = yield definition.item_of(job)
                    if job.stop:
                        raise JobStopped
                    if isinstance(result, BaseException):
                        raise result
                    job.result = result
            if not job.stop:
                return self._complete(job)
        except BaseException as error:
            if not job.stop:
                return self.outcome_of(job, error)
        return self._stopped(job)

    def outcome_of(self, job: JobRun, error: BaseException) -> Outcome:
        """The outcome of a job that ended with `error`."""
        if isinstance(error, SystemExit):
            code = error.code if isinstance(error.code, int) else int(error.code is not None)
            self._end_if_forked(code)
            if code == 0:
                return self._complete(job)
            said = f": {error.code}" if isinstance(error.code, str) else ""
            error = DirtyExit(f"Job exited with exit code {code}{said}")
        self._end_if_forked(1)
        if isinstance(error, DontPerform):
            job.result = False  # as PHP records it
            return self._complete(job)
        if not isinstance(error, (*NEVER_REACHED_THE_APP, Retry)):
            self.failures_in_a_row += 1
        return self._failed(job, error)

    def _failed(self, job: JobRun, error: BaseException) -> Outcome:
        if running.get(None) is not job:  # it failed before it started, and has no context yet
            (context := contextvars.copy_context()).run(self.enter, job)
            return context.run(self._failed, job, error)
        outcome = self._policies.retry_or_fail(job.claim, job.payload, error, self._worker)
        if not (isinstance(error, Retry) and outcome.verdict is Verdict.RETRY):
            self._enter_hook(job)
            with masked_events(job):
                report_failure(job, error, outcome)
            self._leave_hook(job)
        elif outcome.hold_for:
            cause = f", after {outcome.error}" if outcome.error else ""
            log.warning("%s asked for a hold of %g s%s", job, outcome.hold_for, cause)
        elif self._verbose:
            log.info("%s asked to be retried in %g s", job, outcome.delay)
        return outcome

    def _stopped(self, job: JobRun) -> Outcome:
        self._end_if_forked(1)
        job.stop.advance(StopState.RECORDING)
        ending = job.stop.ending(job.claim, job.payload, self._policies.of(job.payload))
        if isinstance(ending, Outcome):
            log.warning("%s was cut off by a shutdown, and returns to its queue", job)
            return ending
        if job.stop.reason == StopReason.LEASE_EXPIRED:
            return Outcome(job.claim, Verdict.FAILED, b"")  # whoever expired it has reported it
        # A timeout says nothing against the runner if other jobs have completed meanwhile.
        if job.stop.reason == StopReason.TIMEOUT and job.claim.number > self._last_claim_at_success:
            self.failures_in_a_row += 1
        with leftovers.unwatched():  # what a hook starts is not the job's work
            return self._failed(job, ending)

    def _call_with_hooks(self, definition: Definition, job: JobRun) -> object:
        with self._hooks_around(definition, job):
            job.result = self._call(definition, job)
        return job.result

    def _call(self, definition: Definition, job: JobRun) -> object:
        result = definition.call(job)
        return self.stage(job, result) if isinstance(result, FLOWS) else result

    async def _stage_async(self, job: JobRun) -> None:
        if isinstance(job.result, FLOWS):
            job.result = await asyncio.to_thread(self.stage, job, job.result)

    def stage(self, job: JobRun, flow: Call | Shape) -> object:
        """This is still the job's own time, as a group's generator is the job's code."""
        if (session := self._session) is None:
            return flow
        stager = Stager(session.store, self._settings.max_payload, (session.name, job.claim.number))
        return stager.stage(flow, job.id or outgoing.new_id())

    @contextlib.contextmanager
    def _hooks_around(self, definition: Definition, job: JobRun) -> Iterator[None]:
        if self._settings.vverbose:
            log.info("Starting %s with %.10000r", job, shown_arguments(job, self._settings))
        started = time.monotonic()
        with contextlib.ExitStack() as stack:
            stack.callback(self._leave_hook, job)
            self._enter_hook(job)
            if definition is not INVALID:
                for factory in hooks.middleware.factories.values():
                    stack.enter_context(factory(job))
                hooks.before_perform.fire(job)
            self._leave_hook(job)
            try:
                yield
            finally:
                self._enter_hook(job)
            hooks.after_perform.fire(job)
        if self._verbose:
            log.info("%s is complete after %.1f ms", job, (time.monotonic() - started) * 1000)

    def _enter_hook(self, job: JobRun) -> None:
        """So that the worker can tell a hook that hangs from a job that is long."""
        self._in_hook_since[job.claim.number] = time.monotonic()
        self._state.in_hook_since = min(self._in_hook_since.copy().values())

    def _leave_hook(self, job: JobRun) -> None:
        self._in_hook_since.pop(job.claim.number, None)
        self._state.in_hook_since = min(self._in_hook_since.copy().values(), default=0)

    def _complete(self, job: JobRun) -> Outcome:
        self._end_if_forked(0)
        self.failures_in_a_row, self._last_claim_at_success = 0, self._state.last_claim
        if job.result is None:
            return Outcome(job.claim, DONE, b"null")
        return outcome_with_result(job)

    def _end_if_forked(self, code: int) -> None:
        """A child that the job forked must not go on as a second runner."""
        if os.getpid() != self._pid:
            os._exit(code)
