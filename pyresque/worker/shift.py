"""One runner's time at work: what both ways of running jobs have in common."""

import logging
import os
import time
from dataclasses import dataclass

import psutil

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.performer import Performer
from pyresque.jobs.policies import Policies
from pyresque.process.identity import set_title
from pyresque.settings import Settings
from pyresque.store.gateway import Store
from pyresque.store.lives import Life
from pyresque.store.watcher import Watcher
from pyresque.upkeep.journal import Journal
from pyresque.wire import records
from pyresque.wire.claims import Claim, Outcome
from pyresque.worker.board import Alarms, Board
from pyresque.worker.gatekeeper import Gatekeeper
from pyresque.worker.trader import Trader

log = logging.getLogger("pyresque")

MOST_FAILURES_IN_A_ROW = 10
CANCEL_GRACE = 2
_JOURNAL_EVERY = 1
_NEW_QUEUES_EVERY = 0.25


@dataclass(frozen=True)
class Brief:
    """What a worker gives its runner."""

    settings: Settings
    policies: Policies
    life: Life
    board: Board
    alarms: Alarms
    doorbell: int
    """Readable when the board has changed. Each 8 bytes are 0, or a claim to cancel."""


class Shift:
    def __init__(self, brief: Brief) -> None:
        self.settings, self.board, self.alarms = brief.settings, brief.board, brief.alarms
        self.store = Store(brief.settings, timeout=5)
        self.trader = Trader(brief.settings, brief.policies, self.store, brief.life, brief.board)
        self.performer = Performer(brief.settings, brief.policies, brief.life.worker, self.trader)
        self.gatekeeper = Gatekeeper(
            self.store, brief.life.token, self.trader, brief.settings.max_payload
        )
        self.watcher = Watcher(self.store, brief.doorbell)
        self.journal_due = time.time() + _JOURNAL_EVERY
        self._brief = brief
        self._journal = Journal(brief.life.worker)
        self._is_spent = False
        self._process = psutil.Process() if brief.settings.max_memory else None
        self._claimed_at_rest = 0
        self._titled: tuple[bytes, int] | None = None
        # Half at a time, so that Redis works on one half while the other runs.
        self._most_at_once = min((brief.settings.concurrency + 1) // 2, 250)

    @property
    def is_closing(self) -> bool:
        most = self.settings.max_jobs
        return self.board.stopping or self._is_spent or 0 < most <= self.board.claimed

    def want(self) -> int:
        if self.board.holding or self.is_closing:
            return 0
        free = min(self.settings.concurrency - len(self.trader.in_hand), self._most_at_once)
        most = self.settings.max_jobs
        return min(free, most - self.board.claimed) if most else free

    def is_over(self) -> bool:
        if self.trader.in_hand:
            return False
        self.board.is_drained = self.settings.burst and self.trader.is_drained
        return self.board.is_drained or self.is_closing

    def set_alarm(self, definition: Definition, job: JobRun) -> None:
        """A task is cancelled at its timeout, so its alarm is for when that has no effect."""
        if limit := self.performer.timeout_of(definition):
            grace = CANCEL_GRACE if definition.is_async else 0
            self.alarms.set(job.claim.number, time.monotonic() + limit + grace, limit)

    def finish(self, definition: Definition, job: JobRun, outcome: Outcome, started: float) -> None:
        self.trader.outcomes.append(outcome)
        self.board.unreported += 1
        if self.alarms.taken:
            self.alarms.clear(job.claim.number)
        self._journal.add(definition.name, job, outcome, started, time.time() - started)
        if self.performer.failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            self._spend(f"{MOST_FAILURES_IN_A_ROW} failures in a row")
        if self._process and self._process.memory_info().rss > self.settings.max_memory:
            self._spend("it has passed MAX_MEMORY")

    def take_journal(self) -> Journal:
        journal, self._journal = self._journal, Journal(self._brief.life.worker)
        self.journal_due = time.time() + _JOURNAL_EVERY
        return journal

    def begin_rest(self) -> float:
        """Watch the queues if a slot is free. Returns the longest time to wait."""
        limits = [self.settings.interval]
        if self.trader.has_reconnected:  # a watch on a dead connection would never end
            self.trader.has_reconnected = False
            self.watcher.close()
        if self.want():
            was_busy = self.board.claimed != self._claimed_at_rest
            self._claimed_at_rest = self.board.claimed
            limits.append(self.watcher.arm(self.trader.order.names, was_busy) or limits[0])
            if self.trader.order.has_patterns:
                limits.append(_NEW_QUEUES_EVERY)
        if self._journal:
            limits.append(self.journal_due - time.time())
        if not self.trader.in_hand:
            self.show(None, 0)
        return max(min(limits), 0.001)

    def answer_doorbell(self) -> list[int]:
        """Returns the claims to cancel."""
        if rings := os.read(self._brief.doorbell, 4096):
            return list(filter(None, memoryview(rings).cast("q")))
        raise SystemExit("The worker is gone.")

    def show(self, claim: Claim | None, now: float) -> None:
        titled = (claim.queue, int(now)) if claim else (b"", 0)
        if titled != self._titled:
            self._titled = titled
            since = time.strftime("%F %T")
            doing = f"Processing {records.to_text(claim.queue)} since {since}" if claim else "Idle"
            set_title(",".join(self.settings.queue), doing)

    def _spend(self, reason: str) -> None:
        if not self._is_spent:
            log.info("Replacing the runner: %s", reason)
        self._is_spent = True
