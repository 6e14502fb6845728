"""The steps of `pyresque handback` that no other command has."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from pyresque.store import server
from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.store.scheduled import ScheduledJob
from pyresque.wire.records import digest, to_bytes, to_text

_MOVE_BACK = Script("handback/move_back")
_GIVE_TO_PHP = Script("handback/give_to_php")
_REWRITE = Script("handback/rewrite")
_DELETE_OWN = Script("handback/delete_own")

BATCH = 200


class Move(Struct, frozen=True):
    queue: str
    index: int
    """Negative: from the tail, which workers do not shift."""
    raw: bytes
    home: str


def move_back(store: Store, moves: Iterable[Move]) -> bool:
    """Newest first. False: a job had shifted, and none was moved."""
    rows = [(to_bytes(m.queue), m.index, digest(m.raw), to_bytes(m.home)) for m in moves]
    return bool(store.run(_MOVE_BACK, moves=rows))


def give_to_php(store: Store, job: ScheduledJob, second: int, item: bytes) -> tuple[bool, bool]:
    """Returns whether the job was still there, and whether it was tracked."""
    reply = store.run(_GIVE_TO_PHP, member=job.member, second=second, item=item)
    return bool(reply.was_there), bool(reply.was_tracked)


def rewrite(store: Store, key: bytes, change: Callable[[bytes], bytes | None], is_dry: bool) -> int:
    """Going from the tail, an entry that shifts as others take from the head is still seen."""
    count = 0
    for end in range(store.call("LLEN", key), 0, -BATCH):
        first, last = max(end - BATCH, 0), end - 1
        entries = store.call("LRANGE", key, first, last)
        changes = [(digest(old), new) for old in entries if (new := change(old))]
        if changes and not is_dry:
            count += store.run(_REWRITE, key=key, first=first, last=last, changes=changes)
        else:
            count += len(changes)
    return count


def own_keys(store: Store) -> Iterator[list[bytes]]:
    return server.scan(store, server.key_patterns(store).every_own_key)


def untrack_followers(store: Store, keys: Sequence[bytes], *, is_dry: bool) -> list[str]:
    """PHP would not pass an ending on to merged jobs. Returns the tokens that had a status."""
    return [
        to_text(job_id)
        for key in keys
        if key.startswith(store.keys.followers(""))
        for job_id in store.call("HKEYS", key)
        if store.call("EXISTS" if is_dry else "DEL", store.call("HGET", key, job_id))
    ]


def delete_own(store: Store, keys: Sequence[bytes]) -> bool:
    """False: there are jobs in pyresque's keys again, and nothing was deleted."""
    return bool(store.run(_DELETE_OWN, names=keys))
