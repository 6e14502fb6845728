"""Returning moved jobs to the queues that they came from."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from pyresque.admin.jobs import parsed
from pyresque.store import handback, queues
from pyresque.store.base import Store
from pyresque.store.handback import BATCH, Move
from pyresque.store.routing import PastMoves
from pyresque.wire.payload import class_key


class Homes:
    """Tells from past moves which queue a job belongs in."""

    def __init__(self, moves: PastMoves) -> None:
        self._origins = {(target, ""): source for source, target in reversed(moves.routes)}
        self._origins |= moves.origins
        self.targets = sorted({target for _, target in moves.routes})

    def exists_for_routing(self, queue: str) -> bool:
        """As opposed to a queue that producers were using before any job was moved to it."""
        return bool(self._origins.get((queue, "")))

    def of(self, queue: str, raw: bytes) -> str:
        """Where the job was before its first move. `raw` may also be a delayed item."""
        if queue not in self.targets:
            return queue
        payload, trail = parsed(raw), [queue]
        name = class_key(payload.class_name) if payload else ""
        while source := self._origins.get((trail[-1], name)) or self._origins.get((trail[-1], "")):
            if source in trail:  # moves in both directions: always settle on the same end
                circle = trail[trail.index(source) :]
                return min(circle, key=lambda one: (self.exists_for_routing(one), len(one), one))
            trail.append(source)
        return trail[-1]


def return_all(store: Store, homes: Homes, is_dry: bool) -> Counter[tuple[str, str]]:
    """Returns the counts by queue and home.

    They are older than what their home holds, so they go to its head, newest first. Queues that
    were split off one are merged again by the time of enqueueing.
    """
    counts = Counter[tuple[str, str]]()
    passed = dict.fromkeys(homes.targets, 0)  # at each tail, the jobs that stay
    while batch := list(_newest(store, homes, passed)):
        moves = [job for job in batch if job.home != job.queue]
        if is_dry or not moves or handback.move_back(store, moves):
            counts.update((job.queue, job.home) for job in moves)
            for job in batch:
                passed[job.queue] += is_dry or job.home == job.queue
    return counts


def _newest(store: Store, homes: Homes, passed: dict[str, int]) -> Iterator[Move]:
    pages = [
        [
            Move(queue, -skip - back, raw, homes.of(queue, raw))
            for back, raw in enumerate(
                queues.items(store, queue, -skip - BATCH, -skip - 1)[::-1], 1
            )
        ]
        for queue, skip in passed.items()
    ]
    merged = heapq.merge(*pages, key=lambda job: -_queued_at(job.raw))
    # No more than a page, or a queue's next page could hold a newer job than the last one here.
    return islice(merged, BATCH)


def _queued_at(raw: bytes) -> float:
    payload = parsed(raw)
    return (payload and payload.queued_at) or 0
