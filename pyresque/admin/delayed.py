"""Delayed jobs and retries."""

import heapq
import re
import time
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, structs

from pyresque.admin.jobs import JobInfo, describe
from pyresque.errors import InvalidPayload
from pyresque.store import census, pending
from pyresque.store.gateway import Store
from pyresque.store.pending import Delayed, Waiting
from pyresque.wire.delayed import promoted
from pyresque.wire.records import digest, to_text

_MANY_TIMESTAMPS, _COUNT_AGAIN_AFTER = 2000, 10


class DelayedJob(Struct, frozen=True):
    ref: str
    due: float
    job: JobInfo
    """A retry has an attempt above 1. A plain delayed job has no id yet."""


class DelayedJobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counted = (0, -float(_COUNT_AGAIN_AFTER))

    def count(self) -> int:
        """Counting takes a step for each timestamp, so with very many it is done every 10 s."""
        totals = census.totals(self._store)
        plain, counted_at = self._counted
        is_recent = time.monotonic() - counted_at < _COUNT_AGAIN_AFTER
        if totals.timestamps < _MANY_TIMESTAMPS or plain < _MANY_TIMESTAMPS or not is_recent:
            plain = sum(size for _, size in pending.delayed_sizes(self._store))
            self._counted = plain, time.monotonic()
        return plain + totals.waiting

    def soonest(self, limit: int = 50, offset: int = 0) -> list[DelayedJob]:
        return list(map(_describe, islice(self._both(), offset, offset + limit)))

    def __iter__(self) -> Iterator[DelayedJob]:
        return map(_describe, self._both())

    def run_now(self, ref: str) -> bool:
        """Returns whether the job was still there."""
        match self._find(ref):
            case Waiting() as job:
                return pending.take_waiting(self._store, job, to_queue=True)
            case Delayed() as item:
                return pending.take_delayed(self._store, item, promoted(item.raw))
        return False

    def remove(self, ref: str) -> bool:
        match self._find(ref):
            case Waiting() as job:
                return pending.take_waiting(self._store, job, to_queue=False)
            case Delayed() as item:
                return pending.take_delayed(self._store, item, None)
        return False

    def _both(self) -> Iterator[Delayed | Waiting]:
        sources: list[Iterator[Delayed | Waiting]]
        sources = [pending.delayed(self._store), pending.waiting(self._store)]
        return heapq.merge(*sources, key=lambda one: one.due)

    def _find(self, ref: str) -> Delayed | Waiting | None:
        """`ref` may also be the id of a job that has one."""
        found = re.fullmatch(r"([dw])([0-9]{1,17})-[0-9a-f]{12}", ref)
        if found is None:
            waiting = pending.waiting(self._store)
            return next((one for one in waiting if describe(one.raw, "").id == ref), None)
        kind, due = found.groups()
        candidates: Iterator[Delayed | Waiting] = (
            pending.delayed(self._store, due.encode())
            if kind == "d"
            else pending.waiting(self._store, int(due) / 1000)
        )
        return next((one for one in candidates if _ref(one) == ref), None)


def _ref(one: Delayed | Waiting) -> str:
    if isinstance(one, Delayed):
        return f"d{one.second.decode()}-{digest(one.raw)[:12]}"
    return f"w{round(one.due * 1000)}-{digest(one.member)[:12]}"


def _describe(one: Delayed | Waiting) -> DelayedJob:
    job = describe(one.raw, "")
    try:
        queue = to_text(one.queue) if isinstance(one, Waiting) else promoted(one.raw).queue
    except InvalidPayload:
        queue = ""
    return DelayedJob(_ref(one), one.due, structs.replace(job, queue=queue))
