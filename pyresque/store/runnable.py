"""Runnable work: the jobs that are running, and those that would be if there were more workers."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from pyresque.store import pauses, queues, sessions
from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire.queue_names import expand
from pyresque.wire.records import to_text

_NEGLECTED = Script("runnable/neglected")


class Runnable(Struct, frozen=True):
    total: int
    """The jobs of `queues`, and at least `upkeep`. At 0, no worker is needed."""
    queues: dict[str, int]
    upkeep: int
    """1 if no worker or scheduler is up, and work is due of which the queue is not known."""


def waiting(store: Store, patterns: Sequence[str]) -> dict[str, int]:
    """For each queue that is not paused, the jobs that wait for nothing but a slot."""
    paused = pauses.paused(store)
    names = [name for name in expand(patterns, queues.names(store)) if name not in paused]
    return {name: size for name, (size, *_) in zip(names, queues.sizes(store, names), strict=True)}


def count(store: Store, patterns: Sequence[str]) -> Runnable:
    """It reads the places in the order that jobs pass them, so as to miss none that moves on."""
    due, has_upkeep = store.run(_NEGLECTED)
    paused = pauses.paused(store)
    jobs = Counter(queue for queue in map(to_text, due) if queue not in paused)
    jobs.update(waiting(store, patterns))
    for session in sessions.leases(store):  # a dead worker's too, until somebody records its jobs
        jobs.update(to_text(job.queue) for job in sessions.held_jobs(store, session))
    each = {name: jobs[name] for name in expand(patterns, [*jobs, *paused])}
    upkeep = int(bool(has_upkeep))
    return Runnable(max(sum(each.values()), upkeep), each, upkeep)
