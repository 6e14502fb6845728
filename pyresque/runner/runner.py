"""What the serial and the concurrent loop share, above all the step that takes a job through."""

import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

import psutil
from msgspec import structs

from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process.identity import set_title
from pyresque.runner import admission
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.batching import Batch, Batches
from pyresque.runner.fetcher import Fetcher
from pyresque.runner.limiter import Limiter, limits_of
from pyresque.runner.performer import UNKNOWN, Performer
from pyresque.runner.shared import Replacement, RunnerConfig, wake_worker
from pyresque.runner.shared_queues import SharedQueues
from pyresque.runner.stopping import Stopper
from pyresque.store.base import Store
from pyresque.store.claims import Fetched
from pyresque.store.history.buffer import HistoryBuffer
from pyresque.store.watcher import Watcher
from pyresque.wire import records

log = logging.getLogger("pyresque")

T = TypeVar("T")

MOST_FAILURES_IN_A_ROW = 10
QUICK_STARTUP = 0.5
"""If lifespan takes longer, a runner that is to be replaced works on until the next is ready."""

_LOOK_FOR_NEW_QUEUES_EVERY = 0.25
_LOOK_FOR_RESUME_EVERY = 0.5
_NOT_RUNS = (Verdict.REQUEUE, Verdict.DEBOUNCE, Verdict.EXPIRED)


class Loop(Protocol):
    """Where blocking work happens: on the spot in the serial loop, on threads in the concurrent."""

    def call_redis(self, request: Callable[[], T]) -> Awaitable[T]: ...

    def perform(self, definition: Definition, job: JobRun) -> Awaitable[Outcome]: ...

    def perform_batch(self, batch: BatchPerformer) -> Awaitable[list[tuple[JobRun, Outcome]]]: ...


class Runner:
    def __init__(self, config: RunnerConfig, stopper: Stopper) -> None:
        settings = self.settings = config.settings
        self.shared, self.stopper = config.shared, stopper
        self.store = Store(settings, timeout=5, is_checked=True)
        self.shared_queues = SharedQueues(self.store, config.worker)
        self.fetcher = Fetcher(config, self.store, self.shared_queues.skipped)
        self.performer = Performer(
            settings,
            config.policies,
            config.worker,
            self.fetcher,
            stopper,
            config.shared,
            self.store,
        )
        self.limiter = Limiter(config, self.store, self.fetcher)
        self.batches = Batches(config, self.store, stopper)
        self.watcher = Watcher(self.store, config.wakeup_fd)
        self._config = config
        self._is_serial = settings.concurrency == 1
        self._history = HistoryBuffer(config.worker)
        self._process = psutil.Process() if settings.max_memory else None
        if self._process and self._process.memory_info().rss > settings.max_memory:
            self._process, self.shared.exceeds_max_memory_at_start = None, True
        self._claimed_when_last_idle = 0
        self._may_end_burst = self.shared.may_end_burst
        self._title: tuple[bytes, int] | None = None
        # Half of the slots at a time, so that Redis works on one half while the other runs.
        self._most_at_once = (settings.concurrency + 1) // 2

    def accept(self, fetched: Fetched) -> Sequence[Claim]:
        """Returns the new claims that are to be processed."""
        claims = self.fetcher.accept(fetched)
        if not self.batches.next_members:
            return claims
        strangers = self.batches.strangers_among(claims)  # there is no slot for them
        self.fetcher.outcomes += [Outcome(claim, Verdict.REQUEUE, b"") for claim in strangers]
        self.shared.unreported += len(strangers)
        self.shared.claimed -= len(strangers)
        return [claim for claim in claims if claim not in strangers]

    async def process(self, claim: Claim, loop: Loop) -> None:
        """Admit, run and finish one job. The job of a batch handler only joins its batch."""
        definition, job = self.performer.open(claim)
        self.stopper.jobs[claim.number] = job
        if self.stopper.early_stops:
            self.stopper.apply_early_stop(job)
        outcome = None
        if definition.needs_admission or definition is UNKNOWN:
            if (answer := await self._admit(definition, job, loop)) is False:
                self.stopper.forget(job)
                return self.fetcher.forget(claim)
            outcome = None if answer is True else answer
        if not outcome and type(definition) is BatchDefinition:
            return self.batches.add(definition, job, claim.number in self.fetcher.with_lock)

        started = self._start(definition)
        if (timeout := self._timeout_of(definition)) or definition.limits:
            self.stopper.watch(job, timeout, claim.number in self.fetcher.with_lock)
        return self.finish(definition, job, outcome or await loop.perform(definition, job), started)

    async def process_batch(self, batch: Batch, loop: Loop) -> None:
        definition, run, started = batch.definition, batch.run, self._start(batch.definition)
        has_lock = run.members[0].claim.number in self.fetcher.with_lock
        self.stopper.watch(run, self._timeout_of(definition), has_lock)
        outcomes = await loop.perform_batch(BatchPerformer(self.performer, definition, run))
        self.stopper.forget(run)
        run.members.clear()
        self.shared.sharing_a_slot -= len(outcomes) - 1
        for job, outcome in outcomes:
            self.finish(definition, job, outcome, started)

    def finish(self, definition: Definition, job: JobRun, outcome: Outcome, started: float) -> None:
        self.stopper.forget(job)
        job.result = None  # it may refer back to the job, which would keep the payload in memory
        if definition.policy.replies:
            outcome = structs.replace(outcome, replies=True)
        self.fetcher.outcomes.append(outcome)
        self.shared.unreported += 1
        if outcome.verdict not in _NOT_RUNS:
            self._history.add(definition.name, job.payload, outcome, started, time.time() - started)
        if (
            self.performer.failures_in_a_row >= MOST_FAILURES_IN_A_ROW
            and self.shared.may_replace_for_failures
        ):
            self._ask_for_replacement(Replacement.FAILURES)
        if self._process and self._process.memory_info().rss > self.settings.max_memory:
            self._ask_for_replacement(Replacement.MEMORY)

    def _timeout_of(self, definition: Definition) -> float:
        return self.settings.timeout if definition.timeout is None else definition.timeout

    async def _admit(self, definition: Definition, job: JobRun, loop: Loop) -> bool | Outcome:
        """True if the job may run, False if it is now blocked, or else what becomes of it."""
        claim = job.claim
        if definition is UNKNOWN:
            should_leave = partial(self.shared_queues.should_leave, claim.queue, job.class_name)
            if not await loop.call_redis(lambda: self.fetcher.retrying(should_leave)):
                return True
            if not self.shared.is_draining:
                self.shared.claimed -= 1  # it does not count for MAX_JOBS
            return Outcome(claim, Verdict.REQUEUE, b"")
        try:
            sizes = limits_of(definition, job.payload)
            early = admission.expiry(definition, job, sizes) or admission.debouncing(
                definition, job
            )
        except Exception as error:
            return self.performer.outcome_of(job, error)
        if early or not sizes:
            return early or True
        is_admitted = await loop.call_redis(lambda: self.limiter.admit(claim, sizes))
        if is_admitted and not sizes[0].period_ms:
            self.fetcher.with_lock.add(claim.number)
        return is_admitted

    def housekeeping(self) -> Callable[[], None] | None:
        """Work on Redis that is due before the next fetch, if there is any."""
        if self.limiter.last_blocked:
            return self.limiter.block_followers
        if self.batches.open and self._is_time_to_gather():
            return self._gather
        if self.shared.should_check_limits:
            self.shared.should_check_limits = False
            return self.limiter.check_wait_lists
        if time.time() >= self._history.due:
            return self.take_history()
        if self.shared_queues.skipped and self._is_time_to_look():
            return self.shared_queues.look
        return None

    def _gather(self) -> None:
        self.batches.gather()
        if found := self.batches.next_members:
            self.fetcher.only_queue = found[0].run.claim.queue

    def take_history(self) -> Callable[[], None]:
        """Returns what writes the runs so far to Redis."""
        return self._history.take(self.store)

    def _start(self, definition: Definition) -> float:
        """Returns the time. Earlier runs must not wait for a long job, or be killed with it."""
        if self._is_serial and definition.name not in self._history.short_classes:
            self._history.flush(self.store)
        return time.time()

    def want(self) -> int:
        """How many jobs to claim."""
        shared, most = self.shared, self.settings.max_jobs
        if shared.should_drain:
            return 0
        if self.batches.next_members:
            return len(self.batches.next_members[1])
        used = len(self.fetcher.in_flight) - shared.sharing_a_slot
        free = min(shared.slots - used, self._most_at_once, self.fetcher.most_to_claim)
        return max(min(free, most - shared.claimed) if most else free, 0)

    def report_draining(self) -> None:
        """Between two fetches. The worker gives the next runner each slot that this one frees."""
        shared = self.shared
        has_had_enough = 0 < self.settings.max_jobs <= shared.claimed and not self.batches.open
        if shared.should_drain or has_had_enough:
            shared.should_drain = shared.is_draining = True
            wake_worker()

    def is_done(self) -> bool:
        if self.fetcher.in_flight:
            return False
        if self._may_end_burst != self.shared.may_end_burst:
            self._may_end_burst = self.shared.may_end_burst
            self.fetcher.is_drained = False  # whatever the worker waited for may have queued jobs
            self.fetcher.order.invalidate()
        is_drained = self.fetcher.is_drained and not self.shared_queues.is_searching
        self.shared.has_ended_burst = self._may_end_burst and is_drained
        return self.shared.has_ended_burst or self.shared.should_drain

    def prepare_to_wait(self) -> float:
        """Watch the queues if a slot is free. Returns the longest time to wait."""
        waits, fetcher = [self.settings.interval], self.fetcher
        if fetcher.has_reconnected:  # a watch on a dead connection would never end
            fetcher.has_reconnected = False
            self.watcher.close()
        if self.want():
            was_busy = self.shared.claimed != self._claimed_when_last_idle
            self._claimed_when_last_idle = self.shared.claimed
            waits.append(self.watcher.watch(fetcher.queues_to_watch(), was_busy) or waits[0])
            if fetcher.paused:
                waits.append(_LOOK_FOR_RESUME_EVERY)
            waits.append(self.shared_queues.look_at - time.monotonic())
            if fetcher.order.has_patterns:
                waits.append(_LOOK_FOR_NEW_QUEUES_EVERY)
            if not fetcher.is_drained:
                waits.append(0)
        if self.batches.open:
            waits.append(self.batches.time_to_wait())
        if self._history:
            waits.append(self._history.due - time.time())
        if not fetcher.in_flight:
            self.set_title(None)
        return max(min(waits), 0.001)

    def read_wakeups(self) -> None:
        if not os.read(self._config.wakeup_fd, 4096):
            os._exit(1)  # the worker is gone

    def set_title(self, claim: Claim | None) -> None:
        title = (claim.queue, int(time.time())) if claim else (b"", 0)
        if title != self._title:
            self._title = title
            since = time.strftime("%F %T")
            doing = f"Processing {records.to_text(claim.queue)} since {since}" if claim else "Idle"
            set_title(",".join(self.settings.queue), doing)

    def _is_time_to_gather(self) -> bool:
        """The serial loop first reports what has ended, so that a ready batch can start."""
        return self.batches.is_time_to_gather and not (self._is_serial and self.fetcher.outcomes)

    def _is_time_to_look(self) -> bool:
        """Not before the job that was left is back in its queue."""
        shared, outcomes = self.shared, self.fetcher.outcomes
        is_due = time.monotonic() >= self.shared_queues.look_at and not shared.should_drain
        has_slot = shared.slots_used - len(outcomes) < shared.slots
        return is_due and has_slot and all(one.verdict is not Verdict.REQUEUE for one in outcomes)

    def _ask_for_replacement(self, reason: Replacement) -> None:
        if not self.shared.replacement:
            self.shared.replacement = reason
            self.shared.should_drain |= self.shared.startup_time < QUICK_STARTUP
            wake_worker()
