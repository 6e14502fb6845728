"""Reading queues and statuses, and taking jobs out unperformed."""

from collections.abc import Callable

from pyresque.store import pending
from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire import outgoing, records
from pyresque.wire.records import Status, to_bytes, to_text

_DEQUEUE = Script("dequeue")
_CLEAR = Script("clear")
_DISCARD = Script("discard")

_STRETCH = 2000
_OVERLAP = 200


def names(store: Store) -> list[str]:
    return sorted(map(to_text, store.call("SMEMBERS", store.key("queues"))))


def size(store: Store, queue: str) -> int:
    return int(store.call("LLEN", store.key(f"queue:{queue}")))


def items(store: Store, queue: str, start: int, stop: int) -> list[bytes]:
    return list(store.call("LRANGE", store.key(f"queue:{queue}"), start, stop))


def remove_matching(
    store: Store, queue: str, matches: Callable[[bytes], bool], *, as_failed: bool = False
) -> int:
    """A job is either removed or claimed, never both, and the rest keep their order.

    Going from the tail, a job that shifts as workers take from the head is still to be seen.
    The stretches overlap for those that shift the other way, when jobs return to the head.
    """
    removed = 0
    for end in range(size(store, queue), 0, -_STRETCH):
        first, last = max(end - _STRETCH, 0), end - 1 + _OVERLAP
        if unwanted := set(filter(matches, items(store, queue, first, last))):
            removed += store.run(_DEQUEUE, to_bytes(queue), first, last, int(as_failed), *unwanted)
    return removed


def clear(store: Store, queue: str, *, forget: bool) -> int:
    # The blocked jobs go first, since cancelling one may call the next back to the queue.
    blocked = [job for job in pending.blocked(store) if job.queue == to_bytes(queue)]
    cancelled = sum(pending.take_blocked(store, job) for job in blocked)
    bin_name = outgoing.new_id()
    removed = int(store.run(_CLEAR, to_bytes(queue), bin_name, int(forget)))
    while removed and store.run(_DISCARD, bin_name):
        pass
    return cancelled + removed


def status(store: Store, token: str, prefix: str) -> Status | None:
    raw = store.call("GET", store.key(outgoing.status_name(token, prefix)))
    return None if raw is None else records.status(raw)


def stop_tracking(store: Store, token: str, prefix: str) -> None:
    store.call("DEL", store.key(outgoing.status_name(token, prefix)))
