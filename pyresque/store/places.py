"""Walking through the places where jobs wait, and the failed list, while workers change them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from itertools import islice

from msgspec import Struct, structs

from pyresque.lifecycle import Verdict
from pyresque.store import delayed, failed, limits, queues, scheduled
from pyresque.store.base import Store, Stretch
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import digest, to_bytes, to_text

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
    """The second or the queue. A wait list goes by a digest, as a lock's key may be a secret."""
    first: int
    entries: list[bytes]
    """As they are stored, and in the list's order."""
    scores: list[bytes]
    limit: bytes | None

    def job(self, at: int) -> tuple[bytes, bytes]:
        """The queue and the payload. A delayed item or a failure record has its queue inside."""
        entry = self.entries[at]
        if self.place is Place.SCHEDULED:
            return scheduled.queue_and_payload(entry)
        if self.place is Place.BLOCKED:
            return limits.queue_and_payload(entry)
        return self.name if self.place is Place.QUEUED else b"", entry

    def due(self, at: int) -> float:
        """Of a delayed item or a scheduled job."""
        return float(self.name) if self.place is Place.DELAYED else float(self.scores[at]) / 1000


class Walk:
    """Reads page after page, each short in count and in bytes.

    It goes from tail to head unless it `is_forward`. With a `queue`, it skips the lists that cannot
    hold that queue's jobs, and with `only`, all lists but the one of that name.
    """

    def __init__(
        self,
        store: Store,
        places: Sequence[Place],
        *,
        queue: bytes | None = None,
        only: bytes | None = None,
        is_forward: bool = False,
        start: Position | None = None,
    ) -> None:
        self._store = store
        self._places = places
        self._queue = queue
        self._only = only
        self._is_forward = is_forward
        self._limits: dict[bytes, bytes] = {}
        self.position = start

    def __iter__(self) -> Iterator[Page]:
        first = self._places.index(self.position.place) if self.position else 0
        for place in self._places[first:]:
            names, batch = self._names(place), list[bytes]()
            while batch := batch + list(islice(names, _LISTS_AT_ONCE - len(batch))):
                for page in self._read(place, batch):
                    if page.entries:
                        yield page
                    if self.position and self.position.left == 0:
                        del batch[0]

    def note_removed(self, count: int, missed: int) -> None:
        """Keep the position right after `count` entries of the last page have been removed.

        `missed` were to be removed too, but were not found.
        """
        assert self.position
        if self._is_forward:
            self.position = structs.replace(self.position, index=self.position.index - count)
        elif missed:  # they may have shifted into the next page
            self.position = structs.replace(self.position, anchor="")

    def size(self) -> int:
        return sum(map(self._size, self._places))

    def _read(self, place: Place, names: list[bytes]) -> Iterator[Page]:
        start = self.position
        if not start or (start.place, start.name) != (place, names[0]):
            start = Position(place, names[0], -1)
        replies = self._store.run(
            _READ,
            is_sorted_set=place is Place.SCHEDULED,
            direction=1 if self._is_forward else -1,
            index=start.index,
            anchor=start.anchor,
            lists=[self._key(place, name) for name in names],
        )
        for name, reply in zip(names[: len(replies)], replies, strict=True):
            length, index, is_lost, entries, scores, anchor = reply
            limit = self._limits[name] if place is Place.BLOCKED else None
            if self._is_forward:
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
        if self._only is not None and place is Place.BLOCKED:
            names = [name for name, _ in self._lists(place) if name == self._only]
        elif self._only is not None or place in (Place.SCHEDULED, Place.FAILED):
            names = [self._only or b""]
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
            named = {digest(one.limit)[:12].encode(): one for one in wait_lists}
            self._limits = {name: one.limit for name, one in named.items()}
            return sorted((name, one.length) for name, one in named.items())
        if self._queue is not None:  # a queue that PHP has removed may not be listed
            return [(self._queue, queues.size(self._store, to_text(self._queue)))]
        names = queues.names(self._store)
        sizes = zip(names, queues.sizes(self._store, names), strict=True)
        return sorted((to_bytes(name), queued) for name, (queued, *_) in sizes)

    def _size(self, place: Place) -> int:
        if place is Place.FAILED:
            return failed.size(self._store)
        if place is Place.SCHEDULED:
            return scheduled.size(self._store)
        lists = delayed.sizes(self._store) if place is Place.DELAYED else self._lists(place)
        return sum(length for _, length in lists)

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
    total = 0
    for page in walk:
        if chosen := [at for at in range(len(page.entries)) if matches(page, at)]:
            count = remove(store, page, chosen, verdict)
            walk.note_removed(count, len(chosen) - count)
            total += count
    return total
