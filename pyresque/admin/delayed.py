"""Delayed jobs and retries."""

import heapq
import time
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from pyresque.admin import actions
from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Filter, Query
from pyresque.admin.stored import Ref, StoredJob, jobs_of
from pyresque.lifecycle import Verdict
from pyresque.masking import Masker
from pyresque.store import delayed, places, server
from pyresque.store.base import Store
from pyresque.store.places import Place, Walk

_MANY_TIMESTAMPS, _COUNT_AGAIN_AFTER = 2000, 10
_PLACES = (Place.DELAYED, Place.SCHEDULED)


class DelayedJob(Struct, frozen=True):
    ref: str
    due: float
    job: JobInfo
    """A retry has an attempt above 1. A plain delayed job has no id yet."""


class DelayedJobs:
    def __init__(self, store: Store, masker: Masker) -> None:
        self._store = store
        self._masker = masker
        self._counted = (0, -float(_COUNT_AGAIN_AFTER))

    def count(self) -> int:
        """Counting takes a step for each timestamp, so with very many it is done every 10 s."""
        totals = server.totals(self._store)
        plain, counted_at = self._counted
        is_recent = time.monotonic() - counted_at < _COUNT_AGAIN_AFTER
        if totals.delayed_seconds < _MANY_TIMESTAMPS or plain < _MANY_TIMESTAMPS or not is_recent:
            plain = sum(size for _, size in delayed.sizes(self._store))
            self._counted = plain, time.monotonic()
        return plain + totals.scheduled

    def soonest(self, limit: int = 50, offset: int = 0) -> list[DelayedJob]:
        return list(map(self._describe, islice(self._soonest_first(), offset, offset + limit)))

    def __iter__(self) -> Iterator[DelayedJob]:
        return map(self._describe, self._soonest_first())

    def run_now(self, ref: str) -> bool:
        """Returns whether the job was still there."""
        job = self._find(ref)
        return job is not None and actions.run_now(self._store, job)

    def remove(self, ref: str) -> bool:
        job = self._find(ref)
        return bool(job and places.remove(self._store, job.page, [job.at], Verdict.CANCELLED))

    def _soonest_first(self) -> Iterator[StoredJob]:
        walks = (Walk(self._store, [place], is_forward=True) for place in _PLACES)
        sources = (jobs_of(self._store, walk) for walk in walks)
        return heapq.merge(*sources, key=lambda job: job.page.due(job.at))

    def _find(self, ref: str) -> StoredJob | None:
        """`ref` may also be the id of a job that has one."""
        if (parsed := Ref.parse(ref)) and parsed.place in _PLACES:
            return actions.find(self._store, parsed)
        if not ref:
            return None
        query_filter = Filter(self._store, Query(ids=[ref]), self._masker)
        pages = Walk(self._store, [Place.SCHEDULED], is_forward=True)
        return next((job for page in pages for job in query_filter.select(page)), None)

    def _describe(self, stored: StoredJob) -> DelayedJob:
        return DelayedJob(
            stored.ref, stored.page.due(stored.at), stored.job.masked(self._store, self._masker)
        )
