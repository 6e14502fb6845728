"""php-resque-scheduler's delayed items, which become jobs with an id only when they are due."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby

from msgspec import Struct

from pyresque.store.base import Store, Stretch, as_dict
from pyresque.store.enqueue import status_keys
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import digest

_DUE = Script("delayed/due")
_PROMOTE = Script("delayed/promote")
_PROMOTE_NOW = Script("delayed/promote_now")
_REMOVE = Script("delayed/remove")
_SIZES = Script("delayed/sizes")

_PAGE = 500
_STRETCH, _OVERLAP = 1000, 100
_NO_LIMIT = 1 << 30


class DelayedItem(Struct, frozen=True):
    due: float
    second: bytes
    raw: bytes


class Due(Struct, frozen=True):
    now: float
    warning: bytes | None
    lists: list[tuple[bytes, list[bytes]]]
    """Each a second and the first of its items, oldest first."""


class DamagedQueue(Exception):
    def __init__(self, queue: str) -> None:
        self.queue = queue


def due(store: Store) -> Due:
    reply = store.run(_DUE)
    return Due(reply.now / 1000, reply.warning, reply.lists)


def has_index(store: Store, item: bytes) -> bool:
    """Ruby's and Node's schedulers keep a set of the seconds at which each item is due."""
    return bool(store.call("EXISTS", store.keys.delayed_index(item)))


def promote(
    store: Store,
    second: bytes,
    items: Sequence[bytes],
    jobs: Sequence[NewJob],
    records: Sequence[bytes],
) -> bool:
    """Swap `items` for the jobs and failure records made of them, if they are still there."""
    batches = [(queue, list(batch)) for queue, batch in groupby(jobs, lambda job: job.queue)]
    reply = store.run(
        _PROMOTE,
        second=second,
        count=len(items),
        digest=digest(b"\n".join(items)),
        batches=[(queue, len(batch), sum(job.track for job in batch)) for queue, batch in batches],
        payloads=list(map(outgoing.payload, jobs)),
        status_keys=status_keys(store, jobs),
        records=records,
    )
    if reply.damaged_queue:
        raise DamagedQueue(reply.damaged_queue.decode())
    return bool(reply.is_done)


def promote_now(store: Store, item: DelayedItem, job: NewJob) -> bool:
    made = {"payload": outgoing.payload(job), "status_keys": status_keys(store, [job])}
    return bool(store.run(_PROMOTE_NOW, second=item.second, item=item.raw, queue=job.queue, **made))


def sizes(store: Store) -> Iterator[tuple[bytes, int]]:
    for rank in count(0, _PAGE):
        page = store.run(_SIZES, first=rank, last=rank + _PAGE - 1)
        yield from as_dict(page).items()
        if len(page) < 2 * _PAGE:
            return


def seconds(store: Store, start: bytes | None) -> Iterator[bytes]:
    """Those that have items, from `start` on."""
    key, bound = store.keys.delayed_seconds, start or b"-inf"
    while page := store.call("ZRANGEBYSCORE", key, bound, "+inf", "WITHSCORES", "LIMIT", 0, _PAGE):
        yield from (second for second in page[::2] if second.isdigit())
        bound = b"(" + page[-1]


def remove(store: Store, second: bytes, stretch: Stretch, most: int = _NO_LIMIT) -> int:
    return int(store.run(_REMOVE, second=second, most=most, **stretch))


def remove_one(store: Store, second: bytes, item: bytes) -> bool:
    """Of equal items, only one.

    It starts at the tail, so an item that shifts as others are taken from the head is still to be
    seen. The stretches overlap for items that shift the other way.
    """
    key = store.keys.delayed(second)
    for end in range(store.call("LLEN", key), 0, -_STRETCH):
        stretch = Stretch(first=max(end - _STRETCH, 0), last=end - 1 + _OVERLAP, entries=[item])
        is_there = item in store.call("LRANGE", key, stretch["first"], stretch["last"])
        if is_there and remove(store, second, stretch, most=1):
            return True
    return False
