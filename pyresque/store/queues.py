"""Queued jobs: reading them, and taking them out without running them."""

from collections.abc import Iterator, Sequence

from pyresque.lifecycle import Verdict
from pyresque.store.base import Store, Stretch
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.records import to_bytes, to_text

_REMOVE = Script("queues/remove")
_MOVE_TO_HEAD = Script("queues/move_to_head")
_CLEAR = Script("queues/clear")
_DISCARD = Script("queues/discard")
_SIZES = Script("queues/sizes")

_PAGE = 500


def names(store: Store) -> list[str]:
    return sorted(map(to_text, store.call("SMEMBERS", store.keys.queues)))


def size(store: Store, queue: str) -> int:
    return int(store.call("LLEN", store.keys.queue(queue)))


def sizes(store: Store, queues: Sequence[str]) -> Iterator[tuple[int, int, float | None]]:
    """For each queue: its queued jobs, its blocked jobs, and when its first job was queued."""
    at = 0
    while page := list(map(to_bytes, queues[at : at + _PAGE])):
        for queued, blocked, queue_time in store.run(_SIZES, queues=page):
            at += 1
            yield queued, blocked, max(float(queue_time), 0) or None


def items(store: Store, queue: str, start: int, stop: int) -> list[bytes]:
    return list(store.call("LRANGE", store.keys.queue(queue), start, stop))


def remove(store: Store, queue: bytes, stretch: Stretch, verdict: Verdict) -> int:
    return int(store.run(_REMOVE, queue=queue, verdict=verdict.value, **stretch))


def move_to_head(store: Store, queue: bytes, first: int, last: int, payloads: list[bytes]) -> int:
    return int(store.run(_MOVE_TO_HEAD, queue=queue, first=first, last=last, entries=payloads))


def clear(store: Store, queue: str, *, should_forget: bool) -> int:
    name = outgoing.new_id()
    count = int(store.run(_CLEAR, queue=to_bytes(queue), name=name, should_forget=should_forget))
    while count and store.run(_DISCARD, name=name):
        pass
    return count
