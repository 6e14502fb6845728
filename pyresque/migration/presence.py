"""Who is still at work."""

import socket

from pyresque.process import identity
from pyresque.store import census, cron, lives, routes
from pyresque.store.gateway import Store
from pyresque.store.lives import LifeRecord
from pyresque.wire.records import WorkerId


def dead_workers(store: Store) -> list[LifeRecord]:
    now = census.totals(store).now
    return [life for life in lives.all_lives(store) if _is_dead(life, now)]


def obstacles(store: Store) -> list[str]:
    """The processes that would undo a handback."""
    now, here = census.totals(store).now, f"{socket.gethostname()}:"
    return [
        *(f"worker {life.worker}" for life in lives.all_lives(store) if not _is_dead(life, now)),
        *(f"scheduler {name}" for name in cron.schedulers(store)),
        *(f"router {name}" for name in routes.routers(store)),
        *(
            f"PHP hand-over worker {worker}"
            for worker in routes.handing_over(store)
            if not (worker.startswith(here) and _has_exited(worker))
        ),
    ]


def _is_dead(life: LifeRecord, now: float) -> bool:
    return life.expires <= now or (life.place == identity.place() and _has_exited(life.worker))


def _has_exited(worker: str) -> bool:
    parsed = WorkerId.parse(worker)
    return parsed is not None and not identity.is_running(parsed.pid)
