"""Enqueueing recurring jobs at their ticks."""

import logging
import math
from collections.abc import Sequence

import msgspec

from pyresque.client import enqueue_path
from pyresque.client.new_job import new_job
from pyresque.jobs.cron import Recurring
from pyresque.store import cron
from pyresque.store.base import Store
from pyresque.store.constants import TickResult
from pyresque.store.enqueue import NOT_WRITTEN, Receipt
from pyresque.wire.outgoing import NewJob

log = logging.getLogger("pyresque")

_ANNOUNCE_EVERY = 5


class CronScheduler:
    def __init__(self, store: Store, name: str, entries: Sequence[Recurring]) -> None:
        self._store = store
        self._name = name
        self._entries = entries
        self._announced_at = -math.inf
        self._next_ticks: dict[str, int] = {}

    def step(self, now: float) -> None:
        if abs(now - self._announced_at) >= _ANNOUNCE_EVERY:
            self._announce()
            self._announced_at = now
        for entry in self._entries:
            due = self._next_ticks[entry.name]
            if entry.enabled and due <= now:
                # However many ticks were missed, they make one run.
                tick = entry.latest(due - 1, now) or due
                self._fire(entry, tick)
                self._next_ticks[entry.name] = entry.next_after(tick)

    def leave(self) -> None:
        cron.leave(self._store, self._name)

    def _announce(self) -> None:
        """Redis has the last word on the next tick, so a wrong clock leaves no trace here."""
        schedules = {entry.name: entry.schedule if entry.enabled else "" for entry in self._entries}
        entries_json = msgspec.json.encode(self._entries)
        done_until = cron.announce(self._store, self._name, entries_json, schedules)
        for entry, second in zip(self._entries, done_until, strict=True):
            self._next_ticks[entry.name] = entry.next_after(second)

    def _fire(self, entry: Recurring, tick: int) -> None:
        def write(jobs: Sequence[NewJob]) -> list[Receipt]:
            result = cron.fire(self._store, entry.name, tick, entry.overlap, next(iter(jobs), None))
            if result is TickResult.OVERLAPS:
                log.warning("Skipped %s: its last run has not finished", entry.name)
            return [Receipt(job.id) if result is TickResult.FIRED else NOT_WRITTEN for job in jobs]

        def skip(_: NewJob, error: Exception) -> None:
            log.error("Skipped %s: a before_enqueue hook failed", entry.name, exc_info=error)

        job = new_job(entry.queue.strip(), entry.class_name.strip(), entry.args)
        [receipt] = enqueue_path.submit([job], write, on_hook_error=skip)
        if receipt.state:
            log.info("Queued the recurring job %s in %s", entry.name, entry.queue)
