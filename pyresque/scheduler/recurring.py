"""Firing recurring jobs."""

import logging
import math
from collections.abc import Sequence

import msgspec

from pyresque.errors import DontCreate
from pyresque.jobs import hooks
from pyresque.jobs.cron import Recurring
from pyresque.jobs.sending import new_job
from pyresque.store import cron
from pyresque.store.cron import Firing
from pyresque.store.gateway import Store
from pyresque.wire.outgoing import NewJob

log = logging.getLogger("pyresque")

_ANNOUNCE_EVERY = 5


class Timetable:
    def __init__(self, store: Store, name: str, entries: Sequence[Recurring]) -> None:
        self._store = store
        self._name = name
        self._entries = entries
        self._announced_at = -math.inf
        self._due: dict[str, int] = {}

    def step(self, now: float) -> None:
        if abs(now - self._announced_at) >= _ANNOUNCE_EVERY:
            self._announce()
            self._announced_at = now
        for entry in self._entries:
            if entry.enabled and self._due[entry.name] <= now:
                # However many ticks were missed, they make one run.
                tick = entry.latest(self._due[entry.name] - 1, now) or self._due[entry.name]
                self._fire(entry, tick)
                self._due[entry.name] = entry.next_after(tick)

    def leave(self) -> None:
        cron.leave(self._store, self._name)

    def _announce(self) -> None:
        rhythms = {entry.name: entry.rhythm if entry.enabled else "" for entry in self._entries}
        settled = cron.announce(
            self._store, self._name, msgspec.json.encode(self._entries), rhythms
        )
        for entry, second in zip(self._entries, settled, strict=True):
            if entry.name not in self._due:
                self._due[entry.name] = entry.next_after(second)

    def _fire(self, entry: Recurring, tick: int) -> None:
        job = _job_for(entry)
        firing = cron.fire(self._store, entry.name, tick, entry.overlap, job)
        if firing is Firing.OVERLAPS:
            log.warning("Skipped %s: its last run has not finished", entry.name)
        elif firing is Firing.FIRED and job is not None:
            log.info("Queued the recurring job %s in %s", entry.name, entry.queue)
            hooks.after_enqueue.notify(job)


def _job_for(entry: Recurring) -> NewJob | None:
    job = new_job(entry.queue.strip(), entry.class_name.strip(), entry.args)
    try:
        hooks.before_enqueue.fire(job)
    except DontCreate:
        return None
    except Exception:
        log.exception("Skipped %s: a before_enqueue hook failed", entry.name)
        return None
    return job
