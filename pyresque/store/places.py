"""Walking through every place where a job can be, while workers change them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from itertools import islice

from msgspec import Struct, structs

from pyresque.lifecycle import Verdict
from pyresque.store import delayed, failed, flows, limits, queues, scheduled, sessions, turns
from pyresque.store.base import Store, Stretch, pair, unpair
from pyresque.store.redis.scripts import Script
from pyresque.store.sessions import SessionInfo
from pyresque.wire.records import Working, digest, to_bytes, to_text

_READ = Script("places/read")

_LISTS_AT_ONCE = 500


class Place(StrEnum):
    """In the order in which a job passes through them."""

    DELAYED = "d"
    """A list for each second, of php-resque-scheduler's items."""
    SCHEDULED = "s"
    BLOCKED = "b"
    """A wait list for each limit."""
    QUEUED = "q"
    RUNNING = "r"
    """What each session and each PHP worker holds."""
    FLOW = "w"
    """The jobs whose place a running flow has taken."""
    FAILED = "f"


WAITING = (Place.SCHEDULED, Place.BLOCKED, Place.QUEUED)
"""Where a job that has an id can wait."""


class Position(Struct, frozen=True, array_like=True):
    """Where a walk goes on. It is small enough to be sent to a browser."""

    place: Place
    name: bytes
    index: int
    anchor: str = ""
    """The digest of the entry that was at `index`."""
    left: int | None = None
    """How many entries of this list are still to be read. Those added since are not."""


class Page(Struct, frozen=True, gc=False):
    place: Place
    name: bytes
    """The second, the queue or the holder. A wait list goes by `name_of_limit`."""
    first: int
    entries: list[bytes]
    """As they are stored, and in the list's order."""
    scores: Sequence[bytes] = ()
    limit: bytes | None = None
    worker: str | None = None
    claims: Sequence[int] = ()
    """The number of each running job in its session. A PHP worker has neither."""

    def job(self, at: int) -> tuple[bytes, bytes]:
        """The queue and the payload. A delayed item or a failure record has its queue inside."""
        entry = self.entries[at]
        match self.place:
            case Place.QUEUED:
                return self.name, entry
            case Place.SCHEDULED:
                return scheduled.queue_and_payload(entry)
            case Place.BLOCKED:
                return limits.queue_and_payload(entry)
            case Place.RUNNING | Place.FLOW:
                return unpair(entry)
        return b"", entry

    def due(self, at: int) -> float:
        """Of a delayed item or a scheduled job."""
        return float(self.name) if self.place is Place.DELAYED else float(self.scores[at]) / 1000


class Walk:
    """Reads page after page, each short in count and in bytes.

    It goes from tail to head unless it `is_forward`. With a `queue`, it skips the lists that cannot
    hold that queue's jobs, and with `only`, all lists but those of these names.
    """

    def __init__(
        self,
        store: Store,
        places: Sequence[Place],
        *,
        queue: bytes | None = None,
        only: Collection[bytes] | None = None,
        is_forward: bool = False,
        start: Position | None = None,
    ) -> None:
        self._store = store
        self._places = places
        self._queue = queue
        self._only = only
        self.is_forward = is_forward
        self._limits: dict[bytes, bytes] = {}
        self.position = start
        self.has_missed = False
        """An entry had moved when it was to be removed, so it may still be there."""

    def __iter__(self) -> Iterator[Page]:
        first = self._places.index(self.position.place) if self.position else 0
        for place in self._places[first:]:
            is_running = place in (Place.RUNNING, Place.FLOW)
            pages = self._running_pages(place) if is_running else self._listed_pages(place)
            yield from (page for page in pages if page.entries)

    def matching(self, matches: Callable[[bytes], bool]) -> Iterator[tuple[Page, int]]:
        """Where each job is whose payload `matches`."""
        for page in self:
            yield from ((page, at) for at in range(len(page.entries)) if matches(page.job(at)[1]))

    def note_removed(self, count: int, missed: int) -> None:
        """Keep the position right after `count` entries of the last page have been removed.

        `missed` were to be removed too, but were not found.
        """
        assert self.position
        self.has_missed |= missed > 0
        if self.is_forward:
            self.position = structs.replace(self.position, index=self.position.index - count)
        elif missed:  # they may have shifted into the next page
            self.position = structs.replace(self.position, anchor="")

    def size(self) -> int:
        """About how many entries there are. The few that are running are not counted."""
        return sum(map(self._size, self._places))

    def _running_pages(self, place: Place) -> Iterator[Page]:
        done = self.position.name if self.position and self.position.place is place else b""
        pages = (_held_jobs if place is Place.RUNNING else _flow_jobs)(self._store)
        for page in sorted(pages, key=lambda page: page.name):
            if page.name > done:
                self.position = Position(place, page.name, 0)
                yield page

    def _listed_pages(self, place: Place) -> Iterator[Page]:
        names, batch = self._names(place), list[bytes]()
        while batch := batch + list(islice(names, _LISTS_AT_ONCE - len(batch))):
            for page in self._read(place, batch):
                yield page
                if self.position and self.position.left == 0:
                    del batch[0]

    def _read(self, place: Place, names: list[bytes]) -> Iterator[Page]:
        start = self.position
        if not start or (start.place, start.name) != (place, names[0]):
            start = Position(place, names[0], -1)
        replies = self._store.run(
            _READ,
            is_sorted_set=place is Place.SCHEDULED,
            direction=1 if self.is_forward else -1,
            index=start.index,
            anchor=start.anchor,
            lists=[self._key(place, name) for name in names],
        )
        for name, reply in zip(names[: len(replies)], replies, strict=True):
            length, index, is_lost, entries, scores, anchor = reply
            limit = self._limits[name] if place is Place.BLOCKED else None
            if self.is_forward:
                left = length - index
                if name == start.name and start.left is not None:
                    left = min(left, start.left + (start.index if is_lost else 0))
                page = Page(place, name, index, entries[:left], scores, limit)
                index, left = index + len(page.entries), left - len(page.entries)
            else:
                left = index + 1 - len(entries)
                page, index = Page(place, name, left, entries[::-1], scores, limit), left - 1
            self.position = Position(
                place, name, index, (anchor or b"").decode(), left if anchor else 0
            )
            yield page

    def _names(self, place: Place) -> Iterator[bytes]:
        """Of the lists that are still to be read."""
        start = self.position if self.position and self.position.place is place else None
        names: Iterator[bytes] | list[bytes]
        if place in (Place.SCHEDULED, Place.FAILED):
            names = [b""]
        elif self._only is not None and place is not Place.BLOCKED:
            names = sorted(self._only)
        elif place is Place.DELAYED:
            names = delayed.seconds(self._store, start.name if start else None)
        else:
            names = [name for name, _ in self._lists(place) if not start or name >= start.name]
        finished = start.name if start and start.left == 0 else None
        return (name for name in names if name != finished)

    def _lists(self, place: Place) -> list[tuple[bytes, int]]:
        """The wait lists or the queues, each with its length."""
        if place is Place.BLOCKED:
            wait_lists = limits.wait_lists_of(self._store, self._queue)
            named = {name_of_limit(one.limit): one for one in wait_lists}
            if self._only is not None:
                named = {name: named[name] for name in self._only if name in named}
            self._limits = {name: one.limit for name, one in named.items()}
            return sorted((name, one.length) for name, one in named.items())
        if self._queue is not None:  # a queue that PHP has removed may not be listed
            return [(self._queue, queues.size(self._store, to_text(self._queue)))]
        names = queues.names(self._store)
        sizes = zip(names, queues.sizes(self._store, names), strict=True)
        lengths = Counter({to_bytes(name): queued for name, (queued, *_) in sizes})
        lengths.subtract(turns.counts(self._store))
        return sorted(lengths.items())

    def _size(self, place: Place) -> int:
        match place:
            case Place.DELAYED:
                return sum(length for _, length in delayed.sizes(self._store))
            case Place.SCHEDULED:
                return scheduled.size(self._store)
            case Place.BLOCKED | Place.QUEUED:
                return sum(length for _, length in self._lists(place))
        return failed.size(self._store) if place is Place.FAILED else 0

    def _key(self, place: Place, name: bytes) -> bytes:
        keys = self._store.keys
        match place:
            case Place.DELAYED:
                return keys.delayed(name)
            case Place.BLOCKED:
                return keys.wait_list(self._limits[name])
            case Place.QUEUED:
                return keys.queue(name)
        return keys.failed if place is Place.FAILED else keys.scheduled


def name_of_limit(limit: bytes) -> bytes:
    """A digest, as the name ends up in refs, and a lock's key may be a secret."""
    return digest(limit)[:12].encode()


def held_by_session(store: Store, session: SessionInfo, most: int | None = None) -> Page:
    """Oldest first."""
    held = list(islice(sessions.held_jobs(store, session.name), most))
    entries, claims = [pair(job.queue, job.raw) for job in held], [job.number for job in held]
    name = to_bytes(session.name)
    return Page(Place.RUNNING, name, 0, entries, worker=session.worker, claims=claims)


def held_by_php(worker: str, working: bytes) -> Page:
    job = Working.parse(working)
    entries = [pair(to_bytes(str(job.queue)), bytes(job.payload))] if working else []
    return Page(Place.RUNNING, to_bytes(worker), 0, entries, worker=worker)


def _held_jobs(store: Store) -> Iterator[Page]:
    yield from (held_by_session(store, session) for session in sessions.all_sessions(store))
    workers = sessions.worker_ids(store)
    for worker, keys in zip(workers, sessions.worker_keys(store, workers), strict=True):
        if not keys.session:
            yield held_by_php(worker, keys.working)


def _flow_jobs(store: Store) -> Iterator[Page]:
    """A flow that `enqueue` has started has no queue, and stands for no job."""
    for flow in flows.all_running(store):
        if flow.queue:
            yield Page(Place.FLOW, flow.id.encode(), 0, [pair(flow.queue, flow.raw)])


def remove(store: Store, page: Page, chosen: Sequence[int], verdict: Verdict) -> int:
    """Returns how many of these waiting jobs of the page were still there.

    A job is either removed or claimed, never both, and the rest keep their order.
    """
    entries = [page.entries[at] for at in chosen]
    whole = Stretch(first=page.first, last=page.first + len(page.entries) - 1, entries=entries)
    if page.place is Place.SCHEDULED:
        return scheduled.remove(store, entries, verdict)

    # Entries are removed by their content, which is not enough if an equal one is to stay.
    copies = Counter(page.entries)
    spares_a_copy = any(copies[entry] > count for entry, count in Counter(entries).items())
    if page.place is Place.DELAYED:
        if spares_a_copy:
            return sum(delayed.remove_one(store, page.name, entry) for entry in entries)
        return delayed.remove(store, page.name, whole)
    each_alone = (
        Stretch(first=page.first + at, last=page.first + at, entries=[page.entries[at]])
        for at in sorted(chosen, reverse=True)
    )
    remove_from = limits.remove if page.place is Place.BLOCKED else queues.remove
    stretches = each_alone if spares_a_copy else [whole]
    return sum(
        remove_from(store, page.limit or page.name, stretch, verdict) for stretch in stretches
    )


def remove_matching(
    store: Store, walk: Walk, matches: Callable[[Page, int], bool], verdict: Verdict
) -> int:
    return sum(remove_by_page(store, walk, matches, verdict))


def remove_by_page(
    store: Store, walk: Walk, matches: Callable[[Page, int], bool], verdict: Verdict
) -> Iterator[int]:
    for page in walk:
        count = 0
        if chosen := [at for at in range(len(page.entries)) if matches(page, at)]:
            count = remove(store, page, chosen, verdict)
            walk.note_removed(count, len(chosen) - count)
        yield count
