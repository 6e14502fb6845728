"""Fair turns among the keys of a queue. `lua/lib/turns.lua` describes the keys in Redis.

A share is a wait list named `fair:QUEUE:KEY`. Its key is empty for the jobs that lack the argument,
and `fair:QUEUE` is the share of the classes without `fair=`.
"""

from collections.abc import Iterable, Sequence

from pyresque.store.base import Store, as_dict
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import digest

DEAL = Script("turns/deal")
_READ_UNSORTED = Script("turns/read_unsorted")
_SORT = Script("turns/sort")
_REBLOCK = Script("turns/reblock")

_LONGEST_KEY = 200


def share(queue: bytes, key: str | None) -> bytes:
    """A long key goes by its digest, as a part of it might be part of a secret, past masking."""
    name = b"fair:" + queue.replace(b"%", b"%25").replace(b":", b"%3A")
    if key is None:
        return name
    text = key.encode(errors="backslashreplace")
    return b"%b:%b" % (name, text if len(key) <= _LONGEST_KEY else digest(text).encode())


def is_share(limit: bytes | None) -> bool:
    return limit is not None and limit.startswith(b"fair:")


def key_of(share: str) -> str | None:
    _, has_key, key = share.removeprefix("fair:").partition(":")
    return key if has_key else None


def counts(store: Store) -> dict[bytes, int]:
    """The queues that take turns now, and how many jobs their shares hold."""
    fields = as_dict(store.call("HGETALL", store.keys.turn_counts))
    return {queue: int(count) for queue, count in fields.items()}


def read_unsorted(store: Store, queue: bytes, free_slots: int) -> list[bytes]:
    return list(store.run(_READ_UNSORTED, queue=queue, free_slots=free_slots))


def sort(store: Store, queue: bytes, jobs: Iterable[Sequence[bytes]]) -> bool:
    """Each job is a payload, its share, its first limit and its hold. Returns whether more wait."""
    rows = [(digest(raw), *names) for raw, *names in jobs]
    return bool(store.run(_SORT, queue=queue, jobs=rows))


def deal(store: Store, queue: bytes, want: int) -> int | None:
    """Returns how many jobs at the head may be claimed, or None if all may."""
    ahead: int | None = store.run(DEAL, want=want, queues=[queue])
    return ahead


def reblock(store: Store) -> None:
    """For a handback, which puts each wait list at the head of its queue, in the order of names.

    `first:` comes after `fair:`, so the jobs that had been dealt end up in front again.
    """
    for queue in counts(store):
        store.run(_REBLOCK, queue=queue, limit=b"first:" + queue)
