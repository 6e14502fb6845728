"""What the serial and the concurrent loop share, above all the step that takes a job through."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import structs

from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import BatchRun, JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.admission import Admission, Refusal, expiry
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.batching import Batch, Batches
from pyresque.runner.fetcher import Fetcher
from pyresque.runner.holds import may_be_held
from pyresque.runner.host import RunnerHost
from pyresque.runner.idling import Idling
from pyresque.runner.limiter import Limiter, has_lock, naming_its_hold
from pyresque.runner.performer import UNKNOWN, Performer
from pyresque.runner.retirement import Retirement
from pyresque.runner.session import Session
from pyresque.runner.shared import RunnerConfig
from pyresque.runner.shared_queues import SharedQueues
from pyresque.runner.slots import Slots
from pyresque.runner.stop import StopState
from pyresque.runner.stopper import Stopper
from pyresque.runner.title import Title
from pyresque.runner.turns import Turns
from pyresque.runner.watched import WatchedJobs
from pyresque.store.fetch import Fetched
from pyresque.store.history.buffer import HistoryBuffer

T = TypeVar("T")

_DONE = Verdict.DONE
_NOT_RUNS = (Verdict.REQUEUE, Verdict.DEBOUNCE, Verdict.EXPIRED)


class Loop(Protocol):
    """Where blocking work happens: on the spot in the serial loop, on threads in the concurrent."""

    def call_redis(self, request: Callable[[], T]) -> Awaitable[T]: ...

    def perform(self, definition: Definition, job: JobRun) -> Awaitable[Outcome]: ...

    def perform_batch(self, batch: BatchPerformer) -> Awaitable[list[tuple[JobRun, Outcome]]]: ...


class Runner:
    def __init__(
        self, config: RunnerConfig, watched: WatchedJobs, stopper_type: type[Stopper] = Stopper
    ) -> None:
        settings = self.settings = config.settings
        self.orders, self.state = config.orders, config.state
        slots = self.slots = Slots(self.orders, self.state, settings.concurrency, settings.max_jobs)
        self.retirement = Retirement(config, slots)
        stopper = self.stopper = stopper_type(config, watched, slots, self.retirement)
        session = self.session = Session(config, slots)
        self._turns = Turns(settings, session, slots)
        self._shared_queues = SharedQueues(session.store, config.worker)
        self._limiter = Limiter(settings, session)
        self._admission = Admission(settings, session, self._limiter, self._shared_queues)
        self.fetcher = Fetcher(settings, session, slots, self._shared_queues.skipped)
        self.idling = Idling(config, session, self.fetcher, self._shared_queues)
        self.batches = Batches(config, session.store, slots, stopper, self._turns)
        self.performer = Performer(
            settings,
            config.policies,
            config.worker,
            RunnerHost(config, session, stopper),
            config.state,
            session,
        )
        self.title = Title(settings.queue)
        self._history = HistoryBuffer(config.worker)
        self._is_serial = settings.concurrency == 1
        self._limit_checks = 0

    def want(self) -> int:
        """How many jobs to claim."""
        if self.batches.next_members and self.slots.may_claim:
            return len(self.batches.next_members[1])
        return self.slots.want()

    def accept(self, fetched: Fetched) -> Sequence[Claim]:
        """Returns the new claims that are to be processed."""
        claims = self.fetcher.accept(fetched)
        self.stopper.forget_reported()
        return self.batches.keep_members(claims) if self.batches.next_members else claims

    async def process(self, claim: Claim, loop: Loop) -> None:
        """Admit, run and finish one job. The job of a batch handler only joins its batch."""
        definition, job = self.performer.open(claim)
        self.stopper.add(job)
        if definition.fair:
            self._turns.note(claim.queue)
        must_ask = definition.needs_admission or claim.may_be_cancelled or definition is UNKNOWN
        if must_ask or (claim.held_classes and may_be_held(definition, claim)):
            refusal = await self._admission.check(definition, job, loop.call_redis)
            if refusal:
                return self._refuse(job, refusal)
        if type(definition) is BatchDefinition:
            return self.batches.add(definition, job)
        started = self._start(definition, job)
        outcome = await loop.perform(definition, job)
        is_left = job.stop is not None and not await self.stopper.has_ended(job)
        return self.finish(job, outcome, started, is_left)

    async def process_batch(self, batch: Batch, loop: Loop) -> None:
        definition, run = batch.definition, batch.run
        await self._admit_again(definition, run, loop)
        if not run.members:
            self.stopper.forget(run)
            return
        started = self._start(definition, run)
        outcomes = await loop.perform_batch(BatchPerformer(self.performer, definition, run))
        left = set()
        if run.stop and not await self.stopper.has_ended(run):
            left = {job.claim.number for job, _ in outcomes if _was_cut_short(job)}
        run.members.clear()
        self.slots.end_batch(len(outcomes), len(left))
        for job, outcome in outcomes:
            self.finish(job, outcome, started, job.claim.number in left, len(outcomes))
        if not left:
            self.stopper.forget(run)

    def finish(
        self, job: JobRun, outcome: Outcome, started: float, is_left: bool = False, batch: int = 1
    ) -> None:
        """If the job `is_left`, the worker reports it once the process group has ended."""
        definition: Definition = job.handler
        if outcome.verdict not in _NOT_RUNS:
            took = time.time() - started
            self._history.add(definition.name, job.payload, outcome, started, took, batch)
        if is_left:
            self.slots.left += 1
            return
        self.stopper.forget(job)
        job.result = None  # it may refer back to the job, which would keep the payload in memory
        if replies := definition.policy.replies:
            outcome = structs.replace(outcome, replies=True)
        lifts_hold = job.goes_first and not job.stop and outcome.verdict not in _NOT_RUNS
        if lifts_hold or outcome.hold_for:
            outcome = naming_its_hold(definition, outcome)
        concerns_others = job.payload.concerns_others(job.claim.status_key is not None)
        has_note = outcome.error or outcome.has_secret or outcome.hold
        needs_more = concerns_others or replies or definition.limits or has_note
        self.slots.end(outcome, outcome.verdict is _DONE and not needs_more)
        self.retirement.after_job(self.performer.failures_in_a_row)

    def housekeeping(self) -> Callable[[], None] | None:
        """Work on Redis that is due before the next fetch, if there is any."""
        if self._limiter.last_blocked:
            return self._limiter.block_next_in_queue
        # The serial loop first reports what has ended, so that a ready batch can start.
        if self.batches.is_time_to_gather and not (self._is_serial and self.slots.reports):
            return self._gather
        if self._limit_checks != self.orders.limit_checks:
            self._limit_checks = self.orders.limit_checks
            return self._limiter.check_wait_lists
        if time.time() >= self._history.due:
            return self.take_history()
        if self._shared_queues.skipped and self._is_time_to_look():
            return self._shared_queues.look
        if self._turns.to_sort and self._turns.is_time_to_sort:
            return self._turns.sort
        return None

    def take_history(self) -> Callable[[], None]:
        """Returns what writes the runs so far to Redis."""
        return self._history.take(self.session.store)

    def report_draining(self) -> None:
        self.retirement.between_fetches(bool(self.batches.open))

    def is_done(self) -> bool:
        if self.state.held:
            return self.state.held == self.slots.left
        return self.idling.has_ended_burst() or not self.slots.may_claim

    def prepare_to_wait(self) -> float:
        """Returns the longest time to wait."""
        waits = [self.settings.interval]
        if self.want():
            waits.append(self.idling.watch_queues())
        if self.batches.open:
            waits.append(self.batches.time_to_wait())
        if self._history:
            waits.append(self._history.due - time.time())
        if not self.state.held:
            self.title.show(None)
        return max(min(waits), 0.001)

    async def _admit_again(self, definition: BatchDefinition, run: BatchRun, loop: Loop) -> None:
        """`expires`, a hold and a rate apply when the call starts, however long it has lingered."""
        held: set[int] = set()
        if definition.linger:
            held = await loop.call_redis(lambda: self._limiter.held_among(definition, run.members))
        for job in list(run.members) if definition.policy.expires or held else ():
            back = Outcome(job.claim, Verdict.REQUEUE, b"") if job.claim.number in held else None
            if outcome := back or expiry(definition, job):
                run.members.remove(job)
                if run.members:
                    self.slots.leave_batch()
                self._refuse(job, outcome)
        if definition.rate:
            await loop.call_redis(lambda: self._limiter.restart_rates(definition, run.members))

    def _refuse(self, job: JobRun, refusal: Refusal | Outcome | Exception) -> None:
        if isinstance(refusal, Exception):
            refusal = self.performer.outcome_of(job, refusal)
        if isinstance(refusal, Outcome):
            return self.finish(job, refusal, time.time())
        self.stopper.forget(job)
        release = self.slots.give_back if refusal is Refusal.LEFT_TO_OTHERS else self.slots.drop
        release(job.claim)
        return self.stopper.forget_reported()

    def _start(self, definition: Definition, job: JobRun) -> float:
        """Returns the time."""
        # Earlier runs must not wait for a long job, or be killed with it.
        if self._is_serial and definition.name not in self._history.short_classes:
            self._history.flush(self.session.store)
        timeout = self.settings.timeout if definition.timeout is None else definition.timeout
        if timeout or definition.limits or definition.batch_size:
            self.stopper.watch(job, timeout, has_lock(definition))
        return time.time()

    def _gather(self) -> None:
        self.batches.gather()
        if found := self.batches.next_members:
            self.fetcher.only_queue = found[0].run.claim.queue

    def _is_time_to_look(self) -> bool:
        """Not before the job that was left is back in its queue."""
        is_due = time.monotonic() >= self._shared_queues.look_at and self.slots.may_claim
        has_slot = self.state.slots_used - self.state.unreported < self.orders.slots
        unreported = self.slots.unreported()
        return is_due and has_slot and all(one.verdict is not Verdict.REQUEUE for one in unreported)


def _was_cut_short(member: JobRun) -> bool:
    """Not so for one that had ended before its batch was stopped."""
    return bool(member.stop and member.stop.state >= StopState.RECORDING)
