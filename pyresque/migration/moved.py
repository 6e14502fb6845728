"""Returning moved jobs to the queues that they came from."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from pyresque.admin.jobs import describe
from pyresque.migration.homes import Homes
from pyresque.store import handback, queues
from pyresque.store.gateway import Store
from pyresque.store.handback import BATCH, Move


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
    merged = heapq.merge(*pages, key=lambda job: -(describe(job.raw, "").queued_at or 0))
    # No more than a page, or a queue's next page could hold a newer job than the last one here.
    return islice(merged, BATCH)
