"""Delayed jobs and retries, as a view of the search."""

import math
import sys
import time
from collections.abc import Iterator

from msgspec import structs

from pyresque.admin import actions
from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Query
from pyresque.admin.search import Search
from pyresque.admin.stored import StoredJob
from pyresque.lifecycle import JobState
from pyresque.store import delayed, server
from pyresque.store.base import Store

SCHEDULED = Query(states=(JobState.SCHEDULED,))

_MANY_TIMESTAMPS = 2000
_COUNT_AGAIN_AFTER = 10


class DelayedJobs:
    def __init__(self, store: Store, search: Search) -> None:
        self._store = store
        self._search = search
        self._counted = (0, -math.inf)

    def count(self) -> int:
        """Counting takes a step for each timestamp, so with very many it is done every 10 s."""
        totals = server.totals(self._store)
        plain, counted_at = self._counted
        is_recent = time.monotonic() - counted_at < _COUNT_AGAIN_AFTER
        if totals.delayed_seconds < _MANY_TIMESTAMPS or plain < _MANY_TIMESTAMPS or not is_recent:
            plain = sum(size for _, size in delayed.sizes(self._store))
            self._counted = plain, time.monotonic()
        return plain + totals.scheduled

    def soonest(self, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        return self._search.page(SCHEDULED, limit, offset)

    def __iter__(self) -> Iterator[JobInfo]:
        return iter(self.soonest(sys.maxsize))

    def run_now(self, ref: str) -> bool:
        """Returns whether the job was still there. `ref` may also be its id."""
        job = self._find(ref)
        return job is not None and actions.run_now(job)

    def remove(self, ref: str) -> bool:
        job = self._find(ref)
        return job is not None and bool(self._search.act_on("delete", [str(job.ref)]))

    def _find(self, ref: str) -> StoredJob | None:
        if job := actions.find_by_ref(self._search.reader(), ref):
            return job if job.state is JobState.SCHEDULED else None
        return next(self._search.filter(structs.replace(SCHEDULED, ids=[ref])).jobs(), None)
