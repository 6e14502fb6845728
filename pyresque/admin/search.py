"""One search over scheduled, blocked, queued and failed jobs, and acting on what it finds."""

import base64
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

import msgspec
from msgspec import Struct, structs

from pyresque import display
from pyresque.admin import actions
from pyresque.admin.actions import Action, Progress
from pyresque.admin.failures import newest_failures
from pyresque.admin.jobs import JobInfo
from pyresque.admin.lookup import JobDetail, Lookup, running_jobs
from pyresque.admin.query import Filter, Query
from pyresque.admin.stored import Ref, StoredJob, jobs_of
from pyresque.lifecycle import JobState
from pyresque.masking import Masker
from pyresque.store import flows, places, queues
from pyresque.store.base import Store
from pyresque.store.places import Page, Place, Position, Walk
from pyresque.wire.records import to_bytes

STEP_SECONDS = 0.25
_IDS_SHOWN = 5


class Match(Struct, frozen=True):
    ref: str
    state: JobState
    job: JobInfo
    at: float | None
    """When it failed, is due, or was queued."""
    exception: str | None = None
    error: str | None = None
    """Its first 300 characters."""


class SearchStep(Struct, frozen=True):
    matches: list[Match]
    """Of this step alone. An action gives none."""
    counts: dict[JobState, int]
    """The jobs that were found, or were really acted on, since the first step."""
    scanned: int
    total: int
    """About how many jobs there are to be scanned."""
    cursor: str | None
    """For the next step. None after the last."""
    undated: int = 0
    """Jobs that were left out because a time was asked for, and theirs cannot be read."""

    @property
    def count(self) -> int:
        return sum(self.counts.values())


class _Cursor(Struct, array_like=True):
    """All that one step hands to the next, so that any process can take it."""

    total: int
    began: float
    position: Position | None = None
    counts: dict[JobState, int] = {}
    scanned: int = 0
    undated: int = 0
    passes: int = 1
    should_repeat: bool = False


class _TimeSlice:
    """The pages of a walk that fit in one step, and at least one."""

    def __init__(self, walk: Walk) -> None:
        self.is_exhausted = False
        self._walk = walk

    def __iter__(self) -> Iterator[Page]:
        deadline = time.monotonic() + STEP_SECONDS
        for page in self._walk:
            yield page
            if time.monotonic() > deadline:
                return
        self.is_exhausted = True


class Search:
    def __init__(self, store: Store, masker: Masker, lookup: Lookup) -> None:
        self._store = store
        self._masker = masker
        self._lookup = lookup

    def find(self, query: Query) -> Iterator[Match]:
        """Each match, without holding them in memory. Each list is read from its newest job on."""
        query_filter = Filter(self._store, query, self._masker)
        for page in self._walk(query, query.places):
            yield from map(self._match, reversed(query_filter.select(page)))

    def running(self, query: Query) -> list[JobInfo]:
        """The running jobs and flows that would match if they waited. No action reaches them."""
        store = self._store
        if set(query.places).isdisjoint(places.WAITING):
            return []
        query_filter = Filter(store, structs.replace(query, states=(), as_of=None), self._masker)
        jobs = [(job.queue, job.raw) for job in running_jobs(store, bool)]
        jobs += ((flow.queue, flow.raw) for flow in flows.all_running(store) if flow.queue)
        pages = (Page(Place.QUEUED, queue, 0, [raw], [], None) for queue, raw in jobs)
        found = chain.from_iterable(map(query_filter.select, pages))
        return [stored.job.masked(store, self._masker) for stored in found]

    def latest_failed(self, limit: int = 50, offset: int = 0) -> list[Match]:
        """A page of the failed list, newest first."""
        return list(map(self._match, newest_failures(self._store, limit, offset)))

    def in_queue(self, queue: str, limit: int = 50, offset: int = 0) -> list[Match]:
        """A page of a queue: the queued jobs in their order, and then the blocked ones."""
        store, name = self._store, to_bytes(queue)
        start = Position(Place.QUEUED, name, offset)
        skip = max(offset - queues.size(store, queue), 0)
        queued = jobs_of(
            store, Walk(store, [Place.QUEUED], only=name, is_forward=True, start=start)
        )
        blocked = jobs_of(store, Walk(store, [Place.BLOCKED], queue=name, is_forward=True))
        its_blocked = islice((job for job in blocked if job.queue == queue), skip, None)
        return list(map(self._match, islice(chain(queued, its_blocked), limit)))

    def step(self, query: Query, cursor: str | None = None, limit: int = 50) -> SearchStep:
        """Search for a moment. It counts all matches, and describes the first `limit` of them."""
        walk, state = self._resume(query, query.places, cursor)
        query_filter = Filter(self._store, query, self._masker)
        matches: list[Match] = []
        counts, pages = Counter(state.counts), _TimeSlice(walk)
        for page in pages:
            found = query_filter.select(page)[::-1]
            matches += map(self._match, found[: max(limit - len(matches), 0)])
            counts.update(job.state for job in found)
            state.scanned += len(page.entries)
        state.counts, state.position = dict(counts), walk.position
        state.undated += query_filter.undated
        return _report(state, matches, pages.is_exhausted)

    def act(self, action: Action, query: Query, progress: Progress | None = None) -> int:
        """Take all the steps of an action. Returns how many jobs it really happened to."""
        cursor, count = None, 0
        while True:
            step = self.act_step(action, query, cursor)
            if progress:
                progress(step.count - count)
            cursor, count = step.cursor, step.count
            if cursor is None:
                return count

    def act_step(self, action: Action, query: Query, cursor: str | None = None) -> SearchStep:
        """Run the scheduled matches now, retry the failed ones, or delete all, for a moment.

        Jobs that come after the first step are left out. So are cancelled jobs from a retry,
        unless the query names their state or their ids.
        """
        where = [place for place in query.places if actions.applies(action, place)]
        walk, state = self._resume(query, where, cursor, actions.is_forward(action))
        query = structs.replace(query, as_of=query.as_of or state.began)
        if action == "retry" and not (query.states or query.ids):
            query = structs.replace(query, states=[JobState.FAILED])
        query_filter = Filter(self._store, query, self._masker)
        counts, pages = Counter(state.counts), _TimeSlice(walk)
        for page in pages:
            if found := query_filter.select(page):
                effect = actions.apply(self._store, action, walk, found)
                counts.update(job.state for job in effect.done)
                # Workers may be blocking this query's queued jobs, where the walk has been already.
                state.should_repeat |= bool(effect.missed) or page.place is Place.QUEUED
            state.scanned += len(page.entries)
        state.counts, state.position = dict(counts), walk.position
        state.undated += query_filter.undated if state.passes == 1 else 0
        is_over = pages.is_exhausted
        if is_over and state.should_repeat and state.passes < actions.MOST_PASSES:
            state.position, state.total = None, state.scanned + walk.size()
            state.passes, state.should_repeat, is_over = state.passes + 1, False, False
        return _report(state, [], is_over)

    def act_on(self, action: Action, refs: Iterable[str], progress: Progress | None = None) -> int:
        """The same for these very jobs. One that has gone or is in another state is not counted."""
        return actions.apply_to_refs(self._store, action, refs, progress)

    def detail(self, ref: str) -> JobDetail | None:
        """As `Admin.show`, for one record, which need not have an id."""
        parsed = Ref.parse(ref)
        found = parsed and actions.find(self._store, parsed)
        return self._lookup.describe(found) if found else None

    def _walk(
        self,
        query: Query,
        where: list[Place],
        start: Position | None = None,
        is_forward: bool = False,
    ) -> Walk:
        queue = None if query.queue is None else to_bytes(query.queue)
        return Walk(self._store, where, queue=queue, is_forward=is_forward, start=start)

    def _resume(
        self, query: Query, where: list[Place], cursor: str | None, is_forward: bool = False
    ) -> tuple[Walk, _Cursor]:
        if not cursor:
            walk = self._walk(query, where, None, is_forward)
            return walk, _Cursor(began=time.time(), total=walk.size())
        try:
            state = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=_Cursor)
        except (ValueError, msgspec.DecodeError):
            state = None
        if not state or (state.position and state.position.place not in where):
            raise ValueError("The cursor is damaged, or is of another search. Start again.")
        return self._walk(query, where, state.position, is_forward), state

    def _match(self, stored: StoredJob) -> Match:
        job, exception, error = stored.job.masked(self._store, self._masker), None, None
        if stored.record:
            exception = stored.exception
            error = stored.short_error(self._masker)
        return Match(stored.ref, stored.state, job, stored.time, exception, error)


def by_state(counts: Mapping[JobState, int]) -> str:
    """Such as "13 jobs (8 queued, 5 failed)"."""
    found, total = {state: count for state, count in counts.items() if count}, sum(counts.values())
    if len(found) == 1:
        return display.counted(total, f"{next(iter(found))} job")
    each = ", ".join(f"{count:,} {state}" for state, count in found.items())
    return f"{display.counted(total, 'job')} ({each})"


def running_warning(jobs: list[JobInfo]) -> str:
    ids = display.first_few([job.id or "(no id)" for job in jobs], _IDS_SHOWN)
    advice = "To stop one, use `pyresque cancel ID`."
    if any(flows.id_of_member(job.id or "") for job in jobs):
        advice += " A flow goes on to its next steps unless you use `pyresque flows cancel ID`."
    return f"Left out {display.counted(len(jobs), 'matching job')} still running: {ids}. {advice}"


def _report(state: _Cursor, matches: list[Match], is_over: bool) -> SearchStep:
    cursor = None if is_over else base64.urlsafe_b64encode(msgspec.json.encode(state)).decode()
    total = state.scanned if is_over else max(state.total, state.scanned)
    return SearchStep(matches, state.counts, state.scanned, total, cursor, state.undated)
