"""Leaving a class that this app lacks to another worker of the same queue.

Such a job returns to the head of its queue, and the runner stops fetching from that queue. It looks
behind the job for classes that it has, and moves those to the head for itself.
"""

import logging
import math
import socket
import time
from dataclasses import dataclass

from msgspec import Struct

from pyresque.errors import InvalidPayload
from pyresque.jobs.registry import ANY_CLASS, registry
from pyresque.process import identity
from pyresque.store import queues, sessions, turns
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.wire.payload import class_key, parse
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId, to_text

log = logging.getLogger("pyresque")

WAIT_FOR_IDLE_WORKER = 20
"""Seconds. An idle PHP worker looks every `INTERVAL`, and a dead one looks just like it."""
WAIT_FOR_BUSY_WORKER = 900

_LOOK_EVERY = 0.05
_LIST_WORKERS_EVERY = 1
_PAGE = 200


class OtherWorker(Struct, frozen=True):
    id: str
    patterns: tuple[str, ...]
    classes: frozenset[str] | None
    """None for a PHP worker, which may have any."""
    activity: tuple[bytes, int]
    """The job that it shows, and how many it has run."""


@dataclass
class _Left:
    """A queue at whose head a job was left."""

    head: bytes = b""
    since: float = 0
    activities: dict[str, tuple[bytes, int]] | None = None
    searched: int = 0
    search_at: float = 0


class SharedQueues:
    def __init__(self, store: Store, worker: str) -> None:
        self.skipped: set[bytes] = set()
        """The queues not to fetch from for now."""
        self.look_at = math.inf
        self._store = store
        self._worker = worker
        self._left: dict[bytes, _Left] = {}
        self._others: list[OtherWorker] = []
        self._listed_at = -math.inf
        self._unresponsive: dict[str, tuple[bytes, int]] = {}

    @property
    def is_searching(self) -> bool:
        return any(self._left[queue].search_at == 0 for queue in self.skipped)

    def should_leave(self, queue: bytes, class_name: str) -> bool:
        """For a job that was claimed. If so, the caller requeues it."""
        if not (takers := self._takers(queue, class_name)):
            return False
        if queue not in self._left:
            name = class_name[:200]
            log.info(
                "Leaving %r in %s to %s, as it has no handler here",
                name,
                to_text(queue),
                takers[0].id,
            )
        self._left.setdefault(queue, _Left()).search_at = 0
        self.skipped.add(queue)
        self.look_at = time.monotonic()
        return True

    def look(self) -> None:
        for queue in list(self.skipped):
            with best_effort("look into a shared queue"):
                if self._has_job_for_us(queue, self._left[queue]):
                    self.skipped.remove(queue)
        delay = 0 if self.is_searching else _LOOK_EVERY
        self.look_at = time.monotonic() + delay if self.skipped else math.inf

    def _has_job_for_us(self, queue: bytes, left: _Left) -> bool:
        now, search_at = time.monotonic(), left.search_at
        left.search_at = search_at or now + _LOOK_EVERY  # in case Redis fails
        head = next(iter(queues.items(self._store, to_text(queue), 0, 0)), b"")
        if (name := _unknown_class(head)) is None:
            return True
        takers = self._takers(queue, name)
        if head != left.head or left.activities is None:
            left.head, left.since = head, now
            left.activities = {worker.id: worker.activity for worker in takers}
            left.searched = 0 if left.searched <= _PAGE else left.searched
        for worker in takers:
            is_busy = worker.activity[0] or worker.activity != left.activities.get(worker.id)
            if now - left.since > (WAIT_FOR_BUSY_WORKER if is_busy else WAIT_FOR_IDLE_WORKER):
                log.warning("%s does not take the jobs left to it in %s", worker.id, to_text(queue))
                self._unresponsive[worker.id] = worker.activity
        if not self._takers(queue, name):
            left.activities = None
            return True  # to fail it
        return now >= search_at and self._search(queue, left)

    def _search(self, queue: bytes, left: _Left) -> bool:
        """One page at a time. Returns whether it has moved any job to the head."""
        first, last = left.searched, left.searched + _PAGE - 1
        if dealt := turns.deal(self._store, queue, _PAGE):  # it is not yet the others' turn
            first, last = 0, dealt - 1
        page = queues.items(self._store, to_text(queue), first, last)
        ours = [raw for raw in page if _unknown_class(raw) is None]
        moved = queues.move_to_head(self._store, queue, first, last, ours) if ours else 0
        left.searched, left.search_at = first + len(page) - moved, 0
        if len(page) < _PAGE and not moved:
            # Others take from the head, so start again, but rest longer the longer the queue is.
            left.search_at = time.monotonic() + _LOOK_EVERY + left.searched / 10_000
            left.searched = 0
        return moved > 0

    def _takers(self, queue: bytes, class_name: str) -> list[OtherWorker]:
        if time.monotonic() - self._listed_at > _LIST_WORKERS_EVERY:
            self._others, self._listed_at = self._list_other_workers(), time.monotonic()
        # Two workers that both run PHP would each leave a missing class to the other.
        wanted = {class_key(class_name)} if registry.source else {class_key(class_name), ANY_CLASS}
        return [
            worker
            for worker in self._others
            if any(matches(pattern, to_text(queue)) for pattern in worker.patterns)
            and (worker.classes is None or wanted & worker.classes)
            and self._unresponsive.get(worker.id) != worker.activity
        ]

    def _list_other_workers(self) -> list[OtherWorker]:
        store, here, found = self._store, socket.gethostname(), []
        ids = [worker for worker in sessions.worker_ids(store) if worker != self._worker]
        # An overdue lease counts, as all are after an outage. A dead worker's is soon removed.
        serving = {
            session.name
            for session in (sessions.all_sessions(store) if ids else ())
            if session.state != "stopping"
        }
        for worker, keys in zip(ids, sessions.worker_keys(store, ids), strict=True):
            if (parsed := WorkerId.parse(worker)) is None:
                continue
            if (
                keys.session in serving
                if keys.session
                else parsed.host != here or identity.is_running(parsed.pid)
            ):
                classes = sessions.classes(store, keys.session) if keys.session else None
                found.append(
                    OtherWorker(worker, parsed.queues, classes, (keys.working, keys.processed))
                )
        return found


def _unknown_class(raw: bytes) -> str | None:
    """None also for what is not a job, which any worker may fail."""
    try:
        name = parse(raw).class_name
    except InvalidPayload:
        return None
    return None if registry.glance(name) else name
