"""What a job is waiting for, in words that follow "Waits for"."""

from pyresque import display
from pyresque.admin.jobs import describe
from pyresque.admin.stored import StoredJob
from pyresque.admin.workers import Workers, queues_of
from pyresque.store import limits, pauses, server, sessions
from pyresque.store.base import Store
from pyresque.wire.queue_names import matches
from pyresque.wire.records import to_bytes

_HOLDERS_SHOWN = 3


def of_scheduled(stored: StoredJob) -> str:
    if stored.payload and stored.payload.has_run:
        return "its next attempt"
    if stored.payload and stored.payload.retry_state.debounced:
        return "its debounce window to close"
    return "its time"


def of_blocked(store: Store, limit: str) -> str:
    kind, _, key = limit.partition(":")
    if kind == "lock":
        holders = display.first_few(_holders(store, to_bytes(limit)), _HOLDERS_SHOWN)
        return f"the lock {key}, " + (f"held by {holders}" if holders else "which is passing on")
    wait = limits.next_room(store, to_bytes(limit)) - server.now(store)
    when = f"in {display.duration(wait)}" if wait > 0 else "now"
    return f"the rate limit {key}, which lets the next job start {when}"


def of_queued(store: Store, queue: str) -> str:
    if queue in pauses.paused(store):
        return "its queue to be resumed"
    states = {
        state
        for worker, state in Workers(store).states().items()
        if any(matches(pattern, queue) for pattern in queues_of(worker))
    }
    if not states:
        return "a worker, as none serves its queue"
    if states.isdisjoint(("ready", "starting")):
        return f"a worker, as each one that serves its queue is {' or '.join(sorted(states))}"
    return "a worker"


def of_running(store: Store, worker: str) -> str | None:
    """None while all is well with its worker."""
    state = Workers(store).states().get(worker)
    if state not in ("dead", "silent"):
        return None
    return f"its worker, which is {state}, to be pruned (`pyresque workers prune`)"


def _holders(store: Store, limit: bytes) -> list[str]:
    return [
        f"job {describe(job.raw, '').id or '(no id)'}"
        for session, number in limits.holders(store, limit, _HOLDERS_SHOWN + 1)
        for job in sessions.held_jobs(store, session)
        if job.number == number
    ]
