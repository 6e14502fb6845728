"""Whether this host's worker is alive and ready, for container probes."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import psutil
from msgspec import Struct

from pyresque.admin.workers import queues_of
from pyresque.errors import StoreError
from pyresque.process import identity
from pyresque.store import pauses, server, sessions
from pyresque.store.base import Store
from pyresque.store.sessions import SessionInfo
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId

_LONGEST_STUCK = 60
_WORKER_TITLE = re.compile(
    r"pyresque-\S+ \((.*)\): (Starting|Waiting|Working in|Paused|Stopping|Stuck)"
)
"""Only the state tells a worker from the scheduler, as a queue may have any name."""


class Health(Struct, frozen=True):
    live: bool
    ready: bool
    reason: str


def check(store: Store, queues: Sequence[str] = (), pid: int | None = None) -> Health:
    """Of the workers on `queues`, or that are `pid` or its children. An outage is not a death."""
    local = _local_workers(",".join(queues), pid)
    if not local:
        return Health(False, False, "No worker is running here.")
    try:
        now, paused = server.now(store), pauses.paused(store)
        own = [
            session
            for session in sessions.all_sessions(store)
            if session.parent is None
            and session.place == identity.place()
            and (worker := WorkerId.parse(session.worker))
            and worker.pid in local
        ]
    except StoreError as error:
        return Health(True, False, str(error))
    states = {session.state for session in own if session.expires > now}
    if own and not states:
        return Health(False, False, "The worker has stopped renewing its lease.")
    if not own:
        return Health(True, False, "The worker is starting, or has another Redis or PREFIX.")
    if any(one.state == "stuck" and now - (one.since or now) > _LONGEST_STUCK for one in own):
        return Health(False, False, "The worker has been stuck for over a minute.")
    if "ready" in states:
        return Health(True, True, "The worker is ready." + _note_on_pauses(own, paused))
    return Health(True, False, f"The worker is {min(states)}.")


def _note_on_pauses(own: Iterable[SessionInfo], paused: Iterable[str]) -> str:
    """A pause does not make a worker unready, or it would hold up the deploy that fixes things."""
    patterns = {pattern for session in own for pattern in queues_of(session.worker)}
    served = sorted(queue for queue in paused if any(matches(one, queue) for one in patterns))
    return f" Paused queues: {', '.join(served)}." if served else ""


def _local_workers(queues: str, pid: int | None) -> set[int]:
    return {
        process.pid
        for process in psutil.process_iter(["cmdline"])
        if (title := _WORKER_TITLE.match(" ".join(process.info["cmdline"] or ())))
        and queues in ("", title[1])
        and (pid in (None, process.pid) or pid in _ancestors(process))
    }


def _ancestors(process: psutil.Process) -> list[int]:
    """A pool, and above that the process that reloads."""
    with contextlib.suppress(psutil.Error):
        return [parent.pid for parent in process.parents()[:2]]
    return []
