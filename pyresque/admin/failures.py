"""Reading, retrying and removing failed jobs."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct, field

from pyresque.admin import actions
from pyresque.admin.actions import Progress
from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Filter, Query
from pyresque.admin.stored import Ref, StoredJob, jobs_of
from pyresque.client.resque import NOT_GIVEN
from pyresque.lifecycle import JobState
from pyresque.masking import Masker
from pyresque.store import failed, flows
from pyresque.store.base import Store
from pyresque.store.places import Place, Position, Walk
from pyresque.wire.payload import class_key


class Failure(Struct, frozen=True, gc=False):
    ref: str
    """Names this very record, wherever in the list it has moved to."""
    id: str | None
    class_name: str
    queue: str
    exception: str
    error: str
    """Its first 300 characters."""
    failed_at: float | None
    is_cancelled: bool = False


class FailureDetail(Struct, frozen=True):
    failure: Failure
    job: JobInfo
    error: str
    backtrace: list[str]
    worker: str


class FailureGroup(Struct, frozen=True):
    class_name: str
    exception: str
    count: int
    latest: Failure


class _GroupCache(Struct):
    """The groups of the first `length` records. `last` shows whether the list has shifted."""

    groups: dict[tuple[str, str], FailureGroup] = {}
    length: int = 0
    last: list[bytes] = []
    stopped: int = 0
    by_flow: Counter[str] = field(default_factory=Counter)
    """The other records that are of a flow, which may yet be cancelled."""


class Failures:
    def __init__(self, store: Store, masker: Masker) -> None:
        self._store = store
        self._masker = masker
        self._cache = _GroupCache()
        self._lock = threading.Lock()

    def count(self) -> int:
        return failed.size(self._store)

    def latest(self, limit: int = 50, offset: int = 0) -> list[Failure]:
        """Newest first. Unlike `find`, it does not read the whole list."""
        return list(map(self._summary, newest_failures(self._store, limit, offset)))

    def find(
        self,
        *,
        id: str | None = NOT_GIVEN,
        class_name: str | None = None,
        queue: str | None = None,
        exception: str | None = None,
        before: float | None = None,
        after: float | None = None,
        search: str = "",
    ) -> list[Failure]:
        """The failures that match all that is given, and each word of `search`, newest first."""
        if id is None:  # as `enqueue_in` returns it; taking that for "any" would select them all
            raise ValueError("id is None, so it names no job.")
        query = Query(
            text=search.split(),
            class_name=class_name,
            queue=queue,
            exception=exception,
            ids=() if id is NOT_GIVEN else [id],
            after=after,
            before=before,
        )
        return list(map(self._summary, matching_failures(self._store, query, self._masker)))

    @staticmethod
    def group(failures: Sequence[Failure]) -> list[FailureGroup]:
        """By class and exception, largest first. `failures` are newest first."""
        groups: dict[tuple[str, str], FailureGroup] = {}
        for failure in reversed(failures):
            _add(groups, failure, 1)
        return _largest_first(groups)

    def groups(self) -> list[FailureGroup]:
        """Of the whole list. Only what is new since the last call is read, unless some has gone."""
        with self._lock:
            cache, at = self._cache, self._cache.length - 1
            if cache.last and failed.records(self._store, at, at) != cache.last:
                cache = self._cache = _GroupCache()
            start = Position(Place.FAILED, b"", cache.length)
            for page in Walk(self._store, [Place.FAILED], is_forward=True, start=start):
                if page.first == 0:
                    cache = self._cache = _GroupCache()
                jobs = list(jobs_of(self._store, [page]))
                cache.stopped += sum(job.was_stopped for job in jobs)
                cache.by_flow.update(job.flow for job in jobs if job.flow and not job.was_stopped)
                for stored, count in self._kinds(jobs):
                    _add(cache.groups, self._summary(stored), count)
                cache.length, cache.last = page.first + len(page.entries), page.entries[-1:]
            return _largest_first(cache.groups)

    def count_cancelled(self) -> int:
        """The records of jobs that were cancelled, or whose flow was. It reads as `groups` does."""
        self.groups()
        with self._lock:
            stopped, by_flow = self._cache.stopped, dict(self._cache.by_flow)
        return stopped + sum(by_flow[flow] for flow in flows.cancelled_among(self._store, by_flow))

    def detail(self, ref: str) -> FailureDetail | None:
        parsed = Ref.parse(ref)
        stored = parsed and actions.find(self._store, parsed)
        if not (stored and (record := stored.record)):
            return None
        hide = stored.hider(self._masker)
        job, error = stored.job.masked(self._store, self._masker), hide(str(record.error))
        lines = hide(record.lines())
        return FailureDetail(self._summary(stored), job, error, lines, str(record.worker))

    def retry(self, refs: Iterable[str], progress: Progress | None = None) -> int:
        """Queue each again, with its id and its attempts reset. A record that is no job stays."""
        return actions.apply_to_refs(self._store, "retry", refs, progress)

    def remove(self, refs: Iterable[str], progress: Progress | None = None) -> int:
        own = (ref for ref in refs if (one := Ref.parse(ref)) and one.place is Place.FAILED)
        return actions.apply_to_refs(self._store, "delete", own, progress)

    def _kinds(self, jobs: Iterable[StoredJob]) -> Iterator[tuple[StoredJob, int]]:
        """The newest record of each class and exception in a page, and how many there are."""
        counts, newest = Counter[tuple[str, str]](), {}
        for stored in jobs:
            kind = _kind(stored.job.class_name, stored.exception)
            counts[kind] += 1
            newest[kind] = stored
        return ((newest[kind], count) for kind, count in counts.items())

    def _summary(self, stored: StoredJob) -> Failure:
        job = stored.job
        return Failure(
            stored.ref,
            job.id,
            job.class_name,
            job.queue,
            stored.exception,
            stored.short_error(self._masker),
            stored.time,
            stored.state is JobState.CANCELLED,
        )


def newest_failures(store: Store, limit: int, offset: int = 0) -> Iterator[StoredJob]:
    if (index := failed.size(store) - 1 - offset) < 0:
        return iter(())
    walk = Walk(store, [Place.FAILED], start=Position(Place.FAILED, b"", index))
    jobs = (StoredJob(store, page, at) for page in walk for at in range(len(page.entries))[::-1])
    return islice(jobs, max(limit, 0))


def matching_failures(store: Store, query: Query, masker: Masker) -> Iterator[StoredJob]:
    """Newest first."""
    query_filter = Filter(store, query, masker)
    for page in Walk(store, [Place.FAILED]):
        yield from reversed(query_filter.select(page))


def _kind(class_name: str, exception: str) -> tuple[str, str]:
    return class_key(class_name), class_key(exception)


def _add(groups: dict[tuple[str, str], FailureGroup], latest: Failure, count: int) -> None:
    kind = _kind(latest.class_name, latest.exception)
    count += groups[kind].count if kind in groups else 0
    groups[kind] = FailureGroup(
        latest.class_name.removeprefix("\\"), latest.exception, count, latest
    )


def _largest_first(groups: dict[tuple[str, str], FailureGroup]) -> list[FailureGroup]:
    return sorted(groups.values(), key=lambda group: -group.count)
