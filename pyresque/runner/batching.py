"""Gathering the jobs of a batch handler, until the batch is full or has lingered long enough.

The first job opens a batch, which takes one slot. The runner then looks for more of that class
near the head of the queue, moves them ahead of any others, and claims them by an ordinary fetch.
"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyresque.errors import InvalidPayload
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import BatchRun, JobRun
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Claim
from pyresque.runner.admission import time_to_expiry
from pyresque.runner.limiter import has_lock
from pyresque.runner.shared import RunnerConfig
from pyresque.runner.slots import Slots
from pyresque.runner.stopper import Stopper
from pyresque.runner.turns import Turns
from pyresque.store import queues
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.timing import Delays
from pyresque.wire.payload import Payload, parse
from pyresque.wire.records import to_text

_SHORTEST_WAIT = 0.001
_START_BEFORE_EXPIRY = 0.25
_MOST_LOOKED_AT, _MOST_BYTES_LOOKED_AT = 1000, 4_000_000


@dataclass(eq=False)
class Batch:
    definition: BatchDefinition
    run: BatchRun
    due: float
    gather_at: float = 0
    is_search_complete: bool = False
    """The last search has found every job that it could."""
    delays: Delays = field(default_factory=lambda: Delays(_SHORTEST_WAIT, 0.05, factor=1.2))
    is_for_one: bool = False

    @property
    def room(self) -> int:
        return (1 if self.is_for_one else self.definition.batch_size) - len(self.run.members)

    def takes(self, raw: bytes) -> bool:
        with contextlib.suppress(InvalidPayload):
            payload = parse(raw)
            return registry.find(payload.class_name) is self.definition and not _runs_alone(payload)
        return False

    def add(self, job: JobRun) -> None:
        """The call must start before the job expires, and while its rate still counts it."""
        self.run.add(job)
        wait = time_to_expiry(self.definition, job) - _START_BEFORE_EXPIRY
        if rate := self.definition.rate:
            wait = min(wait, rate.period / 2 if len(self.run.members) < rate.count else 0)
        self.due = min(self.due, time.monotonic() + wait)


def _runs_alone(payload: Payload) -> bool:
    """A job that has failed may be why a whole call did, and would fail the next call too."""
    return payload.retries > 0 or payload.retry_state.is_revived


class Batches:
    def __init__(
        self, config: RunnerConfig, store: Store, slots: Slots, stopper: Stopper, turns: Turns
    ) -> None:
        self.open: list[Batch] = []
        self.next_members: tuple[Batch, list[bytes]] | None = None
        """The payloads that the next fetch is to claim, which are at the head of their queue."""
        self._orders, self._slots = config.orders, slots
        self._is_burst = config.settings.burst
        self._store = store
        self._stopper, self._turns = stopper, turns

    def add(self, definition: BatchDefinition, job: JobRun) -> None:
        is_alone = _runs_alone(job.payload)
        for batch in () if is_alone else self.open:
            is_alike = batch.definition is definition and batch.run.claim.queue == job.claim.queue
            if is_alike and batch.room:
                self._slots.join_batch()
                break
        else:
            # A BURST worker waits for nothing.
            due = time.monotonic() + (0 if self._is_burst else definition.linger)
            batch = Batch(definition, BatchRun.led_by(job), due, is_for_one=is_alone)
            self.open.append(batch)
            self._stopper.watch_batch(batch.run, has_lock(definition))
        batch.add(job)
        self._stopper.watch_member(batch.run, job)

    def keep_members(self, claims: Sequence[Claim]) -> list[Claim]:
        """After the fetch for `next_members`, which another worker may have taken first.

        It gives back the jobs of other classes, as there is no slot for them.
        """
        assert self.next_members
        (batch, payloads), self.next_members = self.next_members, None
        expected, members = set(payloads), []
        for claim in claims:
            if claim.raw in expected or batch.takes(claim.raw):
                members.append(claim)
            else:
                self._slots.give_back(claim)
        batch.is_search_complete |= not members  # or the queue is paused
        return members

    def take_ready(self) -> list[Batch]:
        now = time.monotonic()
        ready = [batch for batch in self.open if self._is_ready(batch, now)]
        self.open = [batch for batch in self.open if batch not in ready]
        return ready

    def time_to_wait(self) -> float:
        soonest = min(min(batch.gather_at, batch.due - _SHORTEST_WAIT) for batch in self.open)
        return soonest - time.monotonic()

    @property
    def is_time_to_gather(self) -> bool:
        if not (self.open and self._may_claim):
            return False
        return min(batch.gather_at for batch in self.open) <= time.monotonic()

    def gather(self) -> None:
        batch = min(self.open, key=lambda batch: batch.gather_at)
        batch.gather_at, batch.is_search_complete = time.monotonic() + batch.delays.next(), True
        with best_effort("gather a batch"):  # the next fetch deals with an outage
            if payloads := self._move_to_head(batch):
                self.next_members = batch, payloads

    def _move_to_head(self, batch: Batch) -> list[bytes]:
        """Reads the queue in growing pages, as most often the first holds all that is needed."""
        queue, room, size = batch.run.claim.queue, batch.room, len(batch.run.claim.raw)
        found: list[bytes] = []
        seen = bytes_seen = last = 0
        dealt = self._turns.deal(queue, room)
        while len(found) < room and seen != dealt:
            if seen >= _MOST_LOOKED_AT or bytes_seen >= _MOST_BYTES_LOOKED_AT:
                # New jobs would be out of reach, so there is nothing to linger for.
                batch.is_search_complete = not found
                batch.due = batch.gather_at = 0
                break
            count = min(max(room, seen), _MOST_BYTES_LOOKED_AT // (4 * size) + 1)
            count = min(count, dealt - seen) if dealt else count
            page = queues.items(self._store, to_text(queue), seen, seen + count - 1)
            for at, raw in enumerate(page, seen):
                if len(found) < room and batch.takes(raw):
                    found.append(raw)
                    last = at
            seen, bytes_seen = seen + len(page), bytes_seen + sum(map(len, page))
            size = max(size, bytes_seen // max(seen, 1))
            if len(page) < count:
                break
        if found and len(found) == dealt:  # the next deal may bring more
            batch.is_search_complete, batch.gather_at = False, 0
        if found and last >= len(found):
            del found[queues.move_to_head(self._store, queue, 0, last, found) :]
        return found

    @property
    def _may_claim(self) -> bool:
        return self._orders.slots > 0 and self._slots.may_claim

    def _is_ready(self, batch: Batch, now: float) -> bool:
        if not (batch.room and self._may_claim):
            return True
        has_lingered = batch.is_search_complete and now > batch.due - _SHORTEST_WAIT
        return has_lingered or any(job.stop for job in (batch.run, *batch.run.members))
