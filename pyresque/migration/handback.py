"""Leaving nothing in Redis that only pyresque understands.

Each step moves jobs atomically and finds its work in Redis, so a second run carries on.
"""

import time
from functools import partial
from itertools import islice
from math import ceil

from msgspec import Struct

from pyresque import display
from pyresque.admin.workers import Workers, has_exited
from pyresque.errors import PyresqueError
from pyresque.migration import moved, rewriting
from pyresque.migration.moved import Homes
from pyresque.process import php_processes
from pyresque.store import (
    cron,
    delayed,
    flows,
    handback,
    limits,
    maintenance,
    pauses,
    requests,
    routing,
    scheduled,
    server,
    sessions,
    statuses,
    turns,
)
from pyresque.store.base import Store
from pyresque.store.handback import BATCH
from pyresque.store.limits import BlockedJob
from pyresque.store.places import Place, Walk
from pyresque.store.scheduled import ScheduledJob
from pyresque.store.sessions import SessionInfo
from pyresque.wire.payload import parse, queued_now
from pyresque.wire.records import to_bytes, to_text
from pyresque.worker.requests import RequestServer

_WAIT_FOR_LATE_STATUSES = 5


class StillAtWork(PyresqueError):
    """Handing back would race with a process that is alive."""


class Returned(Struct, frozen=True):
    queue: str
    home: str
    jobs: int


class Report(Struct):
    dry_run: bool
    requests: int = 0
    """From PHP, which were waiting for a pyresque process."""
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
    """Endings of jobs whose status PHP had not written yet."""
    keys: int = 0
    stray_workers: list[str] = []
    """PHP workers on queues that no job will be moved to any more."""


def hand_back(store: Store, *, dry_run: bool = False, early: float = 0) -> Report:
    """Jobs that keep their id and are due within `early` seconds are queued at once."""
    refuse_if_at_work(store)
    report = Report(dry_run)
    _carry_out_requests(store, report)
    _recover_dead_workers(store, report)
    homes = Homes(routing.past_moves(store))
    # First, as PHP's scheduler may be promoting these meanwhile.
    _rename(store, homes, report)
    names = [] if dry_run else limits.names(store)
    for limit in reversed(names):  # a job with a turn at both belongs in the rate limit's wait list
        limits.reblock(store, limit)
    if not dry_run:
        turns.reblock(store)
        names = limits.names(store)
    counts = moved.return_all(store, homes, dry_run)
    report.moved = [Returned(*route, jobs) for route, jobs in sorted(counts.items())]

    def home_of(job: BlockedJob) -> bytes:
        return to_bytes(homes.of(to_text(job.queue), job.raw))

    # A rate limit's jobs are past their lock, so they must end up ahead of those that are not.
    report.blocked = sum(sum(limits.unblock(store, limit, home_of)) for limit in names)
    if dry_run:
        report.blocked = sum(wait_list.length for wait_list in limits.wait_lists(store))
    _empty_scheduled(store, homes, server.now(store) + early, report)
    _apply_pending_statuses(store, report)
    _delete_own_keys(store, homes, report)
    return report


def refuse_if_at_work(store: Store) -> None:
    if tokens := _unfinished_flows(store):
        raise StillAtWork(
            "PHP cannot carry on a flow. Let these end, after `pyresque flows retry` if they have "
            f"failed, or `pyresque flows cancel` them: {tokens}."
        )
    if paused := sorted(pauses.paused(store)):
        raise StillAtWork(
            "PHP would run the jobs of paused queues at once. "
            f"First `pyresque queues resume` these: {', '.join(paused)}."
        )
    if alive := obstacles(store):
        raise StillAtWork(
            f"Stop these first: {', '.join(alive)}. "
            "One that was killed may take half a minute to drop out."
        )


def obstacles(store: Store) -> list[str]:
    """The processes that would undo a handback."""
    now = server.now(store)
    alive = {one.worker for one in sessions.all_sessions(store) if not _is_dead(one, now)}
    return [
        *(f"worker {worker}" for worker in sorted(alive)),
        *(f"scheduler {name}" for name in cron.schedulers(store)),
        *(f"router {name}" for name in routing.routers(store)),
        *(
            f"PHP hand-over worker {worker}"
            for worker in routing.handing_over(store)
            if php_processes.state(worker) != "dead"
        ),
    ]


def _unfinished_flows(store: Store) -> str:
    """A failed flow holds the only copy of the steps that it has not come to."""
    found = (flow for flow in flows.all_open(store) if flow.total > flow.complete + flow.failed)
    return display.first_few([parse(flow.raw).id or flow.id for flow in islice(found, 11)], 10)


def _is_dead(session: SessionInfo, now: float) -> bool:
    return session.expires <= now or has_exited(session)


def _carry_out_requests(store: Store, report: Report) -> None:
    report.requests = requests.count(store)
    serving = RequestServer(store)
    while not report.dry_run and requests.count(store):
        time.sleep(min(serving.step(maintenance.poll_due(store)), 0.05))


def _recover_dead_workers(store: Store, report: Report) -> None:
    now = server.now(store)
    dead = [session for session in sessions.all_sessions(store) if _is_dead(session, now)]
    report.dead_workers = len({session.parent or session.name for session in dead})
    report.held = sum(sessions.count_held(store, session.name) for session in dead)
    if not report.dry_run:
        Workers(store).prune()
        # After an outage, a silent worker may have renewed its lease since.
        refuse_if_at_work(store)


def _rename(store: Store, homes: Homes, report: Report) -> None:
    if homes.targets:
        rewrite = partial(
            handback.rewrite, store, change=partial(rewriting.rehomed, homes), is_dry=report.dry_run
        )
        lists = [store.keys.delayed(second) for second, size in delayed.sizes(store) if size]
        report.renamed_delayed = sum(map(rewrite, lists))
        report.renamed_failures = rewrite(store.keys.failed)


def _empty_scheduled(store: Store, homes: Homes, due_by: float, report: Report) -> None:
    for page in (walk := Walk(store, [Place.SCHEDULED], is_forward=True)):
        for at, member in enumerate(page.entries):
            job = ScheduledJob(page.due(at), member, *page.job(at))
            _give_to_php(store, job, homes.of(to_text(job.queue), job.raw), due_by, report)
        walk.note_removed(0 if report.dry_run else len(page.entries), 0)


def _give_to_php(store: Store, job: ScheduledJob, home: str, due_by: float, report: Report) -> None:
    if not (item := job.due > due_by and rewriting.delayed_item(home, job.raw)):
        raw = queued_now(job.raw) if job.due > time.time() else job.raw
        report.queued += report.dry_run or scheduled.release_now(store, job, home, raw)
        return
    was_there, was_tracked = (
        (True, statuses.of_payload(store, job.raw) is not None)
        if report.dry_run
        else handback.give_to_php(store, job, ceil(job.due), item)
    )
    report.delayed += was_there
    if was_tracked:
        report.untracked.append(parse(job.raw).id or "")


def _apply_pending_statuses(store: Store, report: Report) -> None:
    report.notes = statuses.count_pending(store)
    deadline = time.monotonic() + _WAIT_FOR_LATE_STATUSES
    while not report.dry_run and statuses.count_pending(store) and time.monotonic() < deadline:
        statuses.apply_all_pending(store)
        time.sleep(0.05)


def _delete_own_keys(store: Store, homes: Homes, report: Report) -> None:
    unused = set(filter(homes.exists_for_routing, homes.targets))
    report.stray_workers = [
        worker.id
        for worker in Workers(store).all()
        if worker.language == "php" and unused.intersection(worker.queues)
    ]
    keys = sorted({key for page in handback.own_keys(store) for key in page})
    report.keys = len(keys)
    if not report.dry_run:
        refuse_if_at_work(store)
    report.untracked += handback.untrack_followers(store, keys, is_dry=report.dry_run)
    if report.dry_run:
        return
    routing.forget(store, unused)
    for at in range(0, len(keys), BATCH):
        if not handback.delete_own(store, keys[at : at + BATCH]):
            raise StillAtWork(
                "A Python worker or producer is still at work. Stop it, and run this again."
            )
