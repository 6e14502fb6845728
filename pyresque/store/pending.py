"""Listing and taking the jobs that wait outside their queue: delayed, retried or blocked."""

from collections.abc import Iterator
from itertools import count

from msgspec import Struct

from pyresque.store.gateway import Store
from pyresque.store.producing import status_key
from pyresque.store.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob

_DELAYED_SIZES = Script("delayed_sizes")
_TAKE_DELAYED = Script("take_delayed")
_TAKE_WAITING = Script("take_waiting")
_TAKE_BLOCKED = Script("take_blocked")

_PAGE = 500
_SERIAL_LENGTH = 16


class Delayed(Struct, frozen=True):
    """An item of php-resque-scheduler's."""

    due: float
    second: bytes
    raw: bytes


class Waiting(Struct, frozen=True):
    """A retry, or a delayed job that keeps its id."""

    due: float
    member: bytes
    queue: bytes
    raw: bytes


class Blocked(Struct, frozen=True):
    gate: bytes
    entry: bytes
    queue: bytes
    raw: bytes


def unpair(both: bytes) -> tuple[bytes, bytes]:
    """Undoes `pair` of `parts/common.lua`."""
    length, _, rest = both.partition(b":")
    return rest[: int(length)], rest[int(length) :]


def delayed_sizes(store: Store) -> Iterator[tuple[bytes, int]]:
    for rank in count(0, _PAGE):
        sizes = store.run(_DELAYED_SIZES, rank, rank + _PAGE - 1)
        yield from zip(sizes[::2], sizes[1::2], strict=True)
        if len(sizes) < 2 * _PAGE:
            return


def delayed(store: Store, only: bytes | None = None) -> Iterator[Delayed]:
    """Soonest first."""
    key = store.key("delayed:")
    sizes = delayed_sizes(store) if only is None else [(only, store.call("LLEN", key + only))]
    reads: list[tuple[bytes, int]] = []
    in_reads = 0
    for second, size in sizes:
        for start in range(0, size if second.isdigit() else 0, _PAGE):
            reads.append((second, start))
            if (in_reads := in_reads + min(size - start, _PAGE)) >= _PAGE:
                yield from _read_delayed(store, reads)
                reads, in_reads = [], 0
    yield from _read_delayed(store, reads)


def waiting(store: Store, due: float | None = None) -> Iterator[Waiting]:
    """Soonest first. With `due`, only those of that moment."""
    key, score = store.own_key("waiting"), round((due or 0) * 1000)
    start = 0 if due is None else store.call("ZCOUNT", key, "-inf", f"({score}")
    while page := store.call("ZRANGE", key, start, start + _PAGE - 1, "WITHSCORES"):
        for member, moment in zip(page[::2], map(float, page[1::2]), strict=True):
            if due is not None and moment > score:
                return
            yield Waiting(moment / 1000, member, *unpair(member[_SERIAL_LENGTH:]))
        start += _PAGE


def blocked(store: Store) -> Iterator[Blocked]:
    gates = store.call("ZRANGE", store.own_key("gates"), 0, -1)
    for at in range(0, len(gates), _PAGE):
        lines = {gate: store.own_key("line:") + gate for gate in gates[at : at + _PAGE]}
        sizes = store.pipeline([("LLEN", line) for line in lines.values()])
        for (gate, line), size in zip(lines.items(), sizes, strict=True):
            for start in range(0, size, _PAGE):
                for entry in store.call("LRANGE", line, start, start + _PAGE - 1):
                    yield Blocked(gate, entry, *unpair(unpair(entry)[1]))


def take_delayed(store: Store, item: Delayed, job: NewJob | None) -> bool:
    """Remove `item`, and queue `job` in the same step."""
    made = (job.queue, outgoing.payload(job)) if job else ("", "")
    tracked = status_key(store, job) if job and job.track else ""
    return bool(store.run(_TAKE_DELAYED, item.second, item.raw, *made, tracked))


def take_waiting(store: Store, job: Waiting, *, to_queue: bool) -> bool:
    return bool(store.run(_TAKE_WAITING, job.member, int(to_queue)))


def take_blocked(store: Store, job: Blocked) -> bool:
    return bool(store.run(_TAKE_BLOCKED, job.gate, job.entry))


def _read_delayed(store: Store, reads: list[tuple[bytes, int]]) -> Iterator[Delayed]:
    key = store.key("delayed:")
    pages = store.pipeline([("LRANGE", key + s, start, start + _PAGE - 1) for s, start in reads])
    for (second, _), page in zip(reads, pages, strict=True):
        yield from (Delayed(float(second), second, raw) for raw in page)
