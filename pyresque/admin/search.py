"""One search over every place where a job can be, and acting on what it finds."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from msgspec import structs

from pyresque.admin import actions, lookup
from pyresque.admin.actions import Action
from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Filter, Query
from pyresque.admin.steps import Cursor, SearchStep, Step
from pyresque.admin.stored import STATES, Reader, StoredJob
from pyresque.errors import PyresqueError
from pyresque.lifecycle import JobState
from pyresque.store.places import WAITING, Place, Position
from pyresque.wire.records import to_bytes

Progress = Callable[[int], None]
"""Is called after each step, with the number of jobs that it dealt with."""

_PAGE_ORDER = [
    [Place.RUNNING],
    [Place.FLOW],
    [Place.QUEUED],
    [Place.BLOCKED],
    [Place.DELAYED, Place.SCHEDULED],  # merged by when they are due
    [Place.FAILED],
]


class MoreThanConfirmed(PyresqueError):
    """More jobs match than an operator has agreed to. Nothing was changed."""


class Search:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader.fresh

    def filter(self, query: Query) -> Filter:
        return Filter(self.reader(), query)

    def find(self, query: Query) -> Iterator[JobInfo]:
        """Each match, without holding them in memory. Each list is read from its newest job on."""
        return (stored.info for stored in self.filter(query).jobs())

    def page(self, query: Query, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """Some matches, those whose turn comes first at the top, and then the newest failures."""
        matches = self.filter(query)
        start, offset = _jump(matches, offset)

        def jobs_in(place: Place) -> Iterator[StoredJob]:
            its_start = start if start and start.place is place else None
            return matches.jobs(matches.walk([place], place is not Place.FAILED, its_start))

        jobs = chain.from_iterable(
            heapq.merge(*map(jobs_in, places), key=lambda stored: stored.job.at or 0)
            for places in _PAGE_ORDER
            if places[0] in query.places
        )
        return [stored.info for stored in islice(islice(jobs, offset, None), limit)]

    def running(self, query: Query) -> list[JobInfo]:
        """The running jobs and flows that would match if they waited. No action reaches them."""
        if set(query.places).isdisjoint(WAITING):
            return []
        return list(self.find(structs.replace(query, states=[JobState.RUNNING], as_of=None)))

    def detail(self, ref: str) -> JobInfo | None:
        """As `Admin.show`, for one record, which need not have an id."""
        stored = actions.find_by_ref(self.reader(), ref)
        return lookup.in_full(stored) if stored else None

    def step(self, query: Query, cursor: str | None = None, limit: int = 50) -> SearchStep:
        """Search for a moment. It counts all matches, and describes the first `limit` of them."""
        state, matches = Cursor.parse(cursor, query), list[JobInfo]()
        for found in (step := Step(self.filter(query), state)):
            matches += (stored.info for stored in found[::-1][: max(limit - len(matches), 0)])
            state.count(found)
            state.in_flows += sum(one.reader.is_open(one.flow) for one in found if one.record)
        return step.report(matches)

    def act(
        self,
        action: Action,
        query: Query,
        progress: Progress | None = None,
        confirmed: int | None = None,
    ) -> int:
        """Take all the steps of an action. Returns how many jobs it really happened to."""
        cursor, count = None, 0
        while True:
            step = self.act_step(action, query, cursor, confirmed)
            if progress:
                progress(step.count - count)
            cursor, count = step.cursor, step.count
            if cursor is None:
                return count

    def act_step(
        self, action: Action, query: Query, cursor: str | None = None, confirmed: int | None = None
    ) -> SearchStep:
        """Run the scheduled matches now, retry the failed ones, or delete all, for a moment.

        Jobs that arrived after the first step are left out. Not every job records its arrival, so
        with `confirmed` it first counts again, and raises `MoreThanConfirmed` if it finds more.
        """
        query = actions.narrowed(action, query)
        state = Cursor.parse(cursor, query)
        query = structs.replace(query, as_of=query.as_of or state.began)
        step = Step(self.filter(query), state, actions.is_forward(action))
        if confirmed is not None and not state.passes:
            state.recounted += sum(map(len, step))
            if state.recounted > confirmed:
                raise MoreThanConfirmed(
                    f"More jobs match by now than the {confirmed:,} that you confirmed, so nothing "
                    "was changed."
                )
            if step.is_last:
                step.start_another_pass()
            return step.report([])
        for found in step:
            room = None if confirmed is None else confirmed - sum(state.counts.values())
            if chosen := found[:room]:
                effect = actions.apply(action, step.walk, chosen)
                state.count(effect.done)
                # Workers may be blocking this query's queued jobs, where the walk has been already.
                state.should_repeat |= bool(effect.missed) or found[0].page.place is Place.QUEUED
        if step.is_last and state.should_repeat and state.passes < actions.MOST_PASSES:
            step.start_another_pass()
        return step.report([])

    def act_on(self, action: Action, refs: Iterable[str]) -> int:
        """The same for these very jobs. One that has gone or is in another state is not counted."""
        return actions.apply_to_refs(self.reader(), action, refs)


def _jump(matches: Filter, offset: int) -> tuple[Position | None, int]:
    """Where a page begins, if the query takes a whole list. Returns what is left of `offset`."""
    query = matches.query
    if query == Query(states=STATES[Place.FAILED]):
        size = matches.walk([Place.FAILED]).size()
        if offset < size:
            return Position(Place.FAILED, b"", size - 1 - offset), 0
    elif query.queue is not None and query == in_queue(query.queue):
        index = min(offset, matches.walk([Place.QUEUED]).size())
        return Position(Place.QUEUED, to_bytes(query.queue), index), offset - index
    return None, offset


def in_queue(queue: str) -> Query:
    return Query(queue=queue, states=(JobState.QUEUED, JobState.BLOCKED))
