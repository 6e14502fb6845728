"""Recurring jobs, as the schedulers know them."""

import time
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from pyresque.admin.jobs import JobInfo
from pyresque.admin.search import Search
from pyresque.client import enqueue_path
from pyresque.client.new_job import new_job
from pyresque.errors import PyresqueError
from pyresque.jobs.cron import Recurring
from pyresque.lifecycle import JobState
from pyresque.store import cron
from pyresque.store.base import Store
from pyresque.store.cron import CronState
from pyresque.store.enqueue import Receipt
from pyresque.wire.outgoing import NewJob


class UnknownEntry(PyresqueError, LookupError):
    pass


class WouldOverlap(PyresqueError):
    """Nothing was queued."""


class RecurringInfo(Struct, frozen=True):
    name: str
    class_name: str
    queue: str
    args: Any
    cron: str | None
    timezone: str
    state: str
    """active, disabled in its configuration, removed by an operator, or without a scheduler."""
    last_tick: int | None
    """The last time that it was due, whether it ran or not."""
    last_id: str | None
    next_runs: list[int]
    every: str | None = None
    """In place of `cron`, an interval such as `15m`."""
    last_run: int | None = None
    """When `last_id` was queued."""
    skipped: int = 0
    """The ticks since then that were skipped, because that run had not ended."""
    next_local: str | None = None
    """The next run, by the clock of the entry's time zone."""


class RecurringJobs:
    def __init__(self, store: Store, search: Search) -> None:
        self.declared: Iterable[Recurring] = ()
        """Entries to show even if no scheduler runs them."""
        self._store = store
        self._search = search

    def schedulers(self) -> list[str]:
        return list(cron.schedulers(self._store))

    def all(self) -> list[RecurringInfo]:
        """While no scheduler runs, those of the last ones that did."""
        entries, running = self._entries()
        names = sorted(entries)
        return [
            self._describe(entries[name], record, name in running)
            for name, record in zip(names, cron.states(self._store, names), strict=True)
        ]

    def run_now(self, name: str, *, overlap: bool = False) -> str | None:
        """An extra run, tracked, that leaves its schedule as it is. None if a hook vetoes it.

        Raises `WouldOverlap` while the last run is unfinished, unless this or the entry allows it.
        """
        entry = self._named(name)

        def write(jobs: Sequence[NewJob]) -> list[Receipt]:
            for job in jobs:
                if last_id := cron.run_now(self._store, entry.name, overlap or entry.overlap, job):
                    raise WouldOverlap(f"The last run of {entry.name}, {last_id}, has not ended.")
            return [Receipt(job.id) for job in jobs]

        job = new_job(entry.queue.strip(), entry.class_name.strip(), entry.args, track=True)
        [receipt] = enqueue_path.submit([job], write)
        return job.id if receipt.state else None

    def remove(self, name: str) -> bool:
        """Skip its ticks on every scheduler, until `restore`. False if it was removed already."""
        return cron.remove(self._store, self._named(name).name)

    def restore(self, name: str) -> bool:
        """False if it had not been removed."""
        return cron.restore(self._store, self._named(name).name)

    def _entries(self) -> tuple[dict[str, Recurring], Container[str]]:
        """All of them by name, and the names that a scheduler is running."""
        schedulers = cron.schedulers(self._store)
        running = _by_name(schedulers.values())
        others = {entry.name: entry for entry in self.declared}
        if not (schedulers or others):
            others = _by_name(cron.last_entries(self._store))
        return others | running, running

    def _named(self, name: str) -> Recurring:
        entries, _ = self._entries()
        if entry := entries.get(name) or entries.get(name.strip()):
            return entry
        raise UnknownEntry(f"There is no recurring job named {name}.")

    def _describe(self, entry: Recurring, record: CronState, is_scheduled: bool) -> RecurringInfo:
        state = "active" if is_scheduled else "no scheduler"
        state = "disabled" if not entry.enabled else "removed" if record.is_removed else state
        ticks = [int(time.time())]
        for _ in range(3 if entry.enabled and not record.is_removed else 0):
            ticks.append(entry.next_after(ticks[-1]))
        job = JobInfo(None, JobState.SCHEDULED, entry.class_name.strip(), args=entry.args)
        return RecurringInfo(
            name=entry.name,
            class_name=entry.class_name.strip(),
            queue=entry.queue.strip(),
            args=self._search.reader().for_display(job).args,
            cron=entry.cron,
            timezone=entry.timezone,
            state=state,
            last_tick=record.last_tick,
            last_id=record.last_id,
            next_runs=ticks[1:],
            every=f"{entry.every:.0f}s" if isinstance(entry.every, int | float) else entry.every,
            last_run=record.last_run,
            skipped=record.skipped,
            next_local=_in_its_zone(entry, ticks[1]) if ticks[1:] else None,
        )


def _by_name(announcements: Iterable[bytes]) -> dict[str, Recurring]:
    return {
        entry.name: entry
        for entries in announcements
        for entry in msgspec.json.decode(entries, type=list[Recurring])
    }


def _in_its_zone(entry: Recurring, tick: int) -> str:
    return f"{datetime.fromtimestamp(tick, entry.zone):%F %T %Z}"
