"""`fair=`: sorting a queue's backlog into shares, which then take turns in Redis."""

import contextlib
import time

from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import fair_key
from pyresque.jobs.registry import registry
from pyresque.runner.limiter import with_hold
from pyresque.runner.session import Session
from pyresque.runner.slots import Slots
from pyresque.settings import Settings
from pyresque.store import turns
from pyresque.store.best_effort import best_effort
from pyresque.wire.payload import Payload, parse

_REST = 0.005
"""Seconds after finding nothing more to sort, or short jobs would each pay for a look."""
_LONGEST_SORT = 0.5


class Turns:
    def __init__(self, settings: Settings, session: Session, slots: Slots) -> None:
        self.to_sort: dict[bytes, float] = {}
        """The queues that have had a job with `fair=`, each with the time of its claim."""
        self._settings, self._slots = settings, slots
        self._store, self._scripts = session.store, session.scripts
        self._rested_at = 0.0

    def note(self, queue: bytes) -> None:
        self.to_sort[queue] = time.monotonic()

    @property
    def is_time_to_sort(self) -> bool:
        return self._slots.may_claim and time.monotonic() >= self._rested_at

    def sort(self) -> None:
        """One step. The serial loop sorts only between jobs, so for as long as its last took."""
        now, queue = time.monotonic(), next(iter(self.to_sort))
        took = now - self.to_sort.pop(queue)
        until = now + (min(took, _LONGEST_SORT) if self._settings.concurrency == 1 else 0)
        with best_effort("sort a backlog into shares"):
            while self._sort_some(queue):
                if time.monotonic() >= until:
                    self.note(queue)
                    return
        self._rested_at = time.monotonic() + _REST

    def deal(self, queue: bytes, want: int) -> int | None:
        """For a batch. Returns how many jobs it may pick from, unless it is all."""
        return turns.deal(self._store, queue, want) if self._scripts.takes_turns else None

    def _sort_some(self, queue: bytes) -> bool:
        free_slots = self._settings.concurrency - len(self._slots.running)
        if not (payloads := turns.read_unsorted(self._store, queue, free_slots)):
            return False
        self._scripts.takes_turns = True
        jobs = [(raw, *self._share_and_limits(queue, raw)) for raw in payloads]
        return turns.sort(self._store, queue, jobs)

    def _share_and_limits(self, queue: bytes, raw: bytes) -> tuple[bytes, bytes, bytes]:
        """A job that this app cannot run stays in the list, where another worker may want it."""
        with contextlib.suppress(Exception):
            if len(raw) <= self._settings.max_payload:
                payload = parse(raw)
                if definition := registry.glance(payload.class_name):
                    *limits, hold = with_hold(definition, payload)
                    share = turns.share(queue, _key(definition, payload))
                    return share, limits[0].name if limits else b"", hold.name
        return b"", b"", b""


def _key(definition: Definition, payload: Payload) -> str | None:
    if not definition.fair:
        return None
    return fair_key(definition.fair, definition.named(definition.arguments(payload)))
