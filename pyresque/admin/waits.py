"""What a job is waiting for, in words that follow "Waits for"."""

from pyresque import display
from pyresque.admin.stored import Reader, StoredJob
from pyresque.admin.workers import Workers
from pyresque.store import cron, holds, limits, pauses, server, turns
from pyresque.store.base import Store
from pyresque.store.places import Place, Walk
from pyresque.wire.records import to_text

OVERDUE_AFTER = 30
"""Seconds. PHP's scheduler is seen only by its work, and looks every 5 s by default."""

_HOLDERS_SHOWN = 3


def of(stored: StoredJob) -> str | None:
    store, page = stored.reader.store, stored.page
    if page.place in (Place.DELAYED, Place.SCHEDULED):
        return _of_scheduled(store, stored)
    if turns.is_share(page.limit):
        ahead = page.first + stored.at
        what = _hold_up(store, stored.queue) or "its fair turn"
        return what + (f", with {ahead:,} of its key ahead of it" if ahead else "")
    if page.limit:
        limit = _of_blocked(stored.reader, page.limit)
        hold_up = _hold_up(store, stored.queue)
        return f"{limit}, and for {hold_up}" if hold_up else limit
    if page.place is Place.QUEUED:
        ahead = page.first + stored.at
        what = _hold_up(store, stored.queue) or "a worker"
        return what + (f", with {ahead:,} ahead of it" if ahead else "")
    for worker in Workers(store).all(with_jobs=False) if page.worker else ():
        if worker.id == page.worker and not worker.is_alive:
            return f"its worker, which is {worker.state}, to be pruned (`pyresque workers prune`)"
    return None


def can_release(store: Store, place: Place) -> bool:
    """Whether a process of pyresque's is up that queues the due jobs of this place."""
    workers = Workers(store).all(with_jobs=False) if place is Place.SCHEDULED else []
    return bool(cron.schedulers(store)) or any(w.is_alive for w in workers if w.is_python)


def _of_scheduled(store: Store, stored: StoredJob) -> str:
    place, late = stored.page.place, server.now(store) - stored.page.due(stored.at)
    if late > 0 and not can_release(store, place):
        if place is Place.SCHEDULED:
            return "a Python worker or scheduler, as none is running"
        if late > OVERDUE_AFTER:
            return "a scheduler, as none seems to run"
        return "a scheduler, and none of pyresque's is running"
    if late > OVERDUE_AFTER:
        return "the scheduler, which is paused or behind"
    if stored.payload and stored.payload.has_run:
        return "its next attempt"
    if stored.payload and stored.payload.retry_state.debounced:
        return "its debounce window to close"
    return "its time"


def _of_blocked(reader: Reader, limit: bytes) -> str:
    store, (kind, _, key) = reader.store, to_text(limit).partition(":")
    if kind == "rate":
        wait = limits.next_room(store, limit) - server.now(store)
        when = f"in {display.duration(wait)}" if wait > 0 else "now"
        return f"the rate limit {key}, which lets the next job start {when}"
    held_until = holds.held_until(store, limit)
    if (wait := held_until - server.now(store)) > 0:
        return f"the hold on {key}, which lets one job go first in {display.duration(wait)}"
    claims = limits.holders(store, limit, _HOLDERS_SHOWN + 1)
    holders = [
        f"job {StoredJob(reader, page, at).job.id or '(no id)'}"
        for page in Walk(store, [Place.RUNNING])
        for at, number in enumerate(page.claims)
        if (to_text(page.name), number) in claims
    ]
    shown = display.first_few(holders, _HOLDERS_SHOWN)
    if kind == "hold":
        first = f"until {shown} has gone first" if holders else "which lets one job go first now"
        return f"the hold on {key}, {first if held_until else 'which has just been lifted'}"
    return f"the lock {key}, " + (f"held by {shown}" if holders else "which is passing on")


def _hold_up(store: Store, queue: str) -> str | None:
    """What keeps every job of this queue from starting, if anything does."""
    if queue in pauses.paused(store):
        return "its queue to be resumed"
    workers = Workers(store).serving([queue])[queue]
    if not workers:
        return "a worker, as none serves its queue"
    if any(worker.takes_jobs for worker in workers):
        return None
    states = " or ".join(sorted({worker.condition for worker in workers}))
    hint = " (see `pyresque doctor`)" if any(worker.error for worker in workers) else ""
    return f"a worker, as each one that serves its queue is {states}{hint}"
