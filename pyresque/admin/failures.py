"""The failed list, as a view of the search, and its records grouped by their cause."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Query
from pyresque.admin.refs import Ref
from pyresque.admin.search import Search
from pyresque.admin.stored import STATES, StoredJob
from pyresque.client.resque import NOT_GIVEN
from pyresque.lifecycle import JobState
from pyresque.store import failed
from pyresque.store.base import Store
from pyresque.store.places import Place, Position, Walk
from pyresque.wire.payload import class_key

FAILED = Query(states=STATES[Place.FAILED])


class FailureGroup(Struct, frozen=True):
    class_name: str
    exception: str
    count: int
    latest: JobInfo


class Summary(Struct, frozen=True):
    """Of the whole list. `counts` and `in_flows` are those that a search would give."""

    groups: list[FailureGroup]
    counts: dict[JobState, int]
    in_flows: int


class _Tally(Struct):
    """Of the first `length` records. `last` shows whether the list has shifted since."""

    length: int = 0
    last: bytes | None = None
    groups: dict[tuple[str, str], FailureGroup] = {}
    by_flow: Counter[tuple[str | None, bool]] = field(default_factory=Counter)
    """Counts by flow and `was_stopped`, not by state, as a flow may yet be cancelled."""

    def add(self, jobs: list[StoredJob]) -> None:
        self.length, self.last = jobs[0].page.first + len(jobs), jobs[-1].entry
        self.by_flow.update((job.flow, job.was_stopped) for job in jobs)
        kinds = [(class_key(str(s.job.class_name)), class_key(str(s.job.exception))) for s in jobs]
        counts = Counter(kinds)
        for kind, newest in dict(zip(kinds, jobs, strict=True)).items():
            count = counts[kind] + (self.groups[kind].count if kind in self.groups else 0)
            name, exception = str(newest.job.class_name).removeprefix("\\"), newest.job.exception
            self.groups[kind] = FailureGroup(name, str(exception), count, newest.info)


class Failures:
    def __init__(self, store: Store, search: Search) -> None:
        self._store = store
        self._search = search
        self._tally = _Tally()
        self._lock = threading.Lock()

    def count(self) -> int:
        return failed.size(self._store)

    def latest(self, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """Newest first. Unlike `find`, it does not read the whole list."""
        return self._search.page(FAILED, limit, offset)

    def find(
        self, *, id: str | None = NOT_GIVEN, search: str = "", **filters: Any
    ) -> list[JobInfo]:
        """Those with this id, each word of `search` and the `filters` of a query, newest first."""
        ids: list[Any] = [] if id is NOT_GIVEN else [id]
        query = Query(states=FAILED.states, ids=ids, text=search.split(), **filters)
        return list(self._search.find(query))

    def detail(self, ref: str) -> JobInfo | None:
        parsed = Ref.parse(ref)
        return self._search.detail(ref) if parsed and parsed.place is Place.FAILED else None

    def retry(self, refs: Iterable[str]) -> int:
        """Queue each again, with its id and its attempts reset. A record that is no job stays."""
        return self._search.act_on("retry", refs)

    def groups(self) -> list[FailureGroup]:
        """By class and exception, largest first."""
        return self.summary().groups

    def summary(self) -> Summary:
        """Only what is new since the last call is read, unless some has gone."""
        reader, counts, in_flows = self._search.reader(), Counter[JobState](), 0
        with self._lock:
            if self._tally.last != failed.record(self._store, self._tally.length - 1):
                self._tally = _Tally()
            start = Position(Place.FAILED, b"", self._tally.length)
            for page in Walk(self._store, [Place.FAILED], is_forward=True, start=start):
                if page.first == 0:
                    self._tally = _Tally()
                self._tally.add(reader.jobs(page))
            groups, by_flow = list(self._tally.groups.values()), dict(self._tally.by_flow)
        for (flow, was_stopped), count in by_flow.items():
            is_cancelled = was_stopped or reader.state_of_flow(flow) is JobState.CANCELLED
            counts[JobState.CANCELLED if is_cancelled else JobState.FAILED] += count
            in_flows += count if reader.is_open(flow) else 0
        return Summary(sorted(groups, key=lambda group: -group.count), counts, in_flows)
