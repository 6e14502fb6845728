"""The steps that take jobs out of pyresque's own keys, and back to where PHP looks for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum

from msgspec import Struct

from pyresque.store import server
from pyresque.store.gateway import OWN_PREFIX, Store
from pyresque.store.pending import Waiting, unpair
from pyresque.store.scripts import Script
from pyresque.wire.records import digest, to_bytes, to_text

_MOVE_BACK = Script("move_back")
_RECALL = Script("recall")
_UNBLOCK = Script("unblock")
_GIVE_TO_PHP = Script("give_to_php")
_REWRITE = Script("rewrite")
_DROP_OWN = Script("drop_own")

BATCH = 200


class Move(Struct, frozen=True):
    queue: str
    index: int
    """Negative: from the tail, which workers do not shift."""
    raw: bytes
    home: str


class Given(IntEnum):
    GONE = 0
    MOVED = 1
    UNTRACKED = 2


def move_back(store: Store, moves: Iterable[Move]) -> bool:
    """Newest first. False: a job had shifted, and none was moved."""
    fields = ((to_bytes(m.queue), m.index, digest(m.raw), to_bytes(m.home)) for m in moves)
    return bool(store.run(_MOVE_BACK, *(value for one in fields for value in one)))


def gates(store: Store) -> list[bytes]:
    """The locks, then the rate limits."""
    return sorted(store.call("ZRANGE", store.own_key("gates"), 0, -1))


def recall(store: Store, gate: bytes) -> None:
    store.run(_RECALL, gate)


def unblock(store: Store, gate: bytes, home: Callable[[str, bytes], str]) -> int:
    """Empty a gate's line onto the head of each job's `home`, keeping its order."""
    count = 0
    while entries := store.call("LRANGE", store.own_key("line:") + gate, -BATCH, -1):
        places: list[str | bytes] = []
        for entry in reversed(entries):
            queue, raw = unpair(unpair(entry)[1])
            places += [digest(entry), to_bytes(home(to_text(queue), raw))]
        count += store.run(_UNBLOCK, gate, *places)
    return count


def give_to_php(store: Store, jobs: Sequence[tuple[Waiting, str, bytes]]) -> list[Given]:
    """Each with a queue and nothing to queue it now, or with a second and a delayed item."""
    values = (v for job, place, item in jobs for v in (job.member, to_bytes(place), item))
    return list(map(Given, store.run(_GIVE_TO_PHP, *values)))


def rewrite(store: Store, name: str, change: Callable[[bytes], bytes | None], is_dry: bool) -> int:
    """Going from the tail, an entry that shifts as others take from the head is still seen."""
    count, key = 0, store.key(name)
    for end in range(store.call("LLEN", key), 0, -BATCH):
        first = max(end - BATCH, 0)
        entries = store.call("LRANGE", key, first, end - 1)
        changes = [(digest(old), new) for old in entries if (new := change(old))]
        if changes and not is_dry:
            values = (value for one in changes for value in one)
            count += store.run(_REWRITE, to_bytes(name), first, end - 1, *values)
        else:
            count += len(changes)
    return count


def count_notes(store: Store) -> int:
    return sum(store.pipeline([("LLEN", store.own_key(f"late:{age}")) for age in ("old", "new")]))


def own_keys(store: Store) -> Iterator[list[bytes]]:
    return server.scan(store, server.literal(store.key(OWN_PREFIX)) + b"*")


def drop_own(store: Store, keys: Sequence[bytes]) -> bool:
    """False: there are jobs in pyresque's keys again, and nothing was deleted."""
    return store.run(_DROP_OWN, *keys) is not None
