"""Leaving nothing in Redis that only pyresque understands.

Each step moves jobs atomically and finds its work in Redis, so a second run carries on.
"""

import time
from functools import partial
from itertools import islice
from math import ceil

from msgspec import Struct

from pyresque.admin.workers import Workers
from pyresque.errors import PyresqueError
from pyresque.migration import moved, presence, rewriting
from pyresque.migration.homes import Homes
from pyresque.store import census, chores, handback, pending, queues, routes
from pyresque.store.gateway import Store
from pyresque.store.handback import BATCH, Given
from pyresque.store.pending import Waiting
from pyresque.wire.payload import parse
from pyresque.wire.records import to_text

_LONGEST_SWEEP = 10  # a note is dropped after five seconds


class StillAtWork(PyresqueError):
    """Handing back would race with a process that is alive."""


class Returned(Struct, frozen=True):
    queue: str
    home: str
    jobs: int


class Report(Struct):
    dry_run: bool
    dead_workers: int = 0
    held: int = 0
    """The jobs of those workers: each fails, or is retried if its policy says so."""
    moved: list[Returned] = []
    blocked: int = 0
    queued: int = 0
    """Retries and tracked delayed jobs that were due. They keep their id."""
    delayed: int = 0
    """Those that were not, and now wait for PHP's scheduler."""
    untracked: list[str] = []
    """Their tokens, which PHP's scheduler cannot keep."""
    renamed_delayed: int = 0
    renamed_failures: int = 0
    notes: int = 0
    keys: int = 0
    stray_workers: list[str] = []
    """PHP workers on queues that no job will be moved to any more."""


def hand_back(store: Store, *, dry_run: bool = False, early: float = 0) -> Report:
    """Jobs that keep their id and are due within `early` seconds are queued at once."""
    refuse_if_at_work(store)
    report = Report(dry_run)
    _record_the_dead(store, report)
    homes = Homes(routes.notes(store))
    # First, as PHP's scheduler may be promoting these meanwhile.
    _rename(store, homes, report)
    gates = [] if dry_run else handback.gates(store)
    for gate in reversed(gates):  # a job with a turn at both stands in the rate limit's line
        handback.recall(store, gate)
    counts = moved.return_all(store, homes, dry_run)
    report.moved = [Returned(*route, jobs) for route, jobs in sorted(counts.items())]
    # A rate limit's jobs are past their lock, so they must end up ahead of those that are not.
    report.blocked = sum(handback.unblock(store, gate, homes.of) for gate in gates)
    if dry_run:
        report.blocked = sum(1 for _ in pending.blocked(store))
    _empty_waiting(store, homes, census.totals(store).now + early, report)
    _settle_notes(store, report)
    _clear_away(store, homes, report)
    return report


def refuse_if_at_work(store: Store) -> None:
    if alive := presence.obstacles(store):
        raise StillAtWork(
            f"Stop these first: {', '.join(alive)}. "
            "One that was killed may take half a minute to drop out."
        )


def _record_the_dead(store: Store, report: Report) -> None:
    dead = presence.dead_workers(store)
    report.dead_workers = len(dead)
    report.held = sum(census.held(store, life.token, 0)[0] for life in dead)
    if not report.dry_run:
        Workers(store).prune()
        refuse_if_at_work(store)  # after an outage, a silent worker may have spoken up since


def _rename(store: Store, homes: Homes, report: Report) -> None:
    if homes.targets:
        rewrite = partial(
            handback.rewrite, store, change=partial(rewriting.rehomed, homes), is_dry=report.dry_run
        )
        seconds = [to_text(second) for second, size in pending.delayed_sizes(store) if size]
        report.renamed_delayed = sum(rewrite(f"delayed:{second}") for second in seconds)
        report.renamed_failures = rewrite("failed")


def _empty_waiting(store: Store, homes: Homes, due_by: float, report: Report) -> None:
    def plan(job: Waiting) -> tuple[Waiting, str, bytes]:
        home = homes.of(to_text(job.queue), job.raw)
        item = job.due > due_by and rewriting.delayed_item(home, job.raw)
        return (job, str(ceil(job.due)), item) if item else (job, home, b"")

    jobs = pending.waiting(store)
    while batch := list(map(plan, islice(jobs, BATCH))):
        if report.dry_run:
            results = [_foresee(store, job, item) for job, _, item in batch]
        else:
            results, jobs = handback.give_to_php(store, batch), pending.waiting(store)
        for (job, _, item), result in zip(batch, results, strict=True):
            report.delayed += bool(result and item)
            report.queued += bool(result and not item)
            if result is Given.UNTRACKED:
                report.untracked.append(parse(job.raw).id or "")


def _foresee(store: Store, job: Waiting, item: bytes) -> Given:
    if item and (payload := parse(job.raw)).id:
        prefix = str(payload.fields.get("prefix") or "")
        return Given.UNTRACKED if queues.status(store, payload.id, prefix) else Given.MOVED
    return Given.MOVED


def _settle_notes(store: Store, report: Report) -> None:
    report.notes = handback.count_notes(store)
    deadline = time.monotonic() + _LONGEST_SWEEP
    while not report.dry_run and handback.count_notes(store):
        if not chores.sweep(store, is_last=True):
            if time.monotonic() > deadline:
                return
            time.sleep(0.05)


def _clear_away(store: Store, homes: Homes, report: Report) -> None:
    unused = set(filter(homes.exists_for_routing, homes.targets))
    report.stray_workers = [
        worker.id
        for worker in Workers(store).all()
        if worker.language == "php" and unused.intersection(worker.queues)
    ]
    keys = sorted({key for page in handback.own_keys(store) for key in page})
    report.keys = len(keys)
    if report.dry_run:
        return
    refuse_if_at_work(store)
    routes.forget(store, unused)
    for at in range(0, len(keys), BATCH):
        if not handback.drop_own(store, keys[at : at + BATCH]):
            raise StillAtWork(
                "A Python worker or producer is still at work. Stop it, and run this again."
            )
