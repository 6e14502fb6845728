"""The `failed` list."""

from collections.abc import Sequence

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import digest

_READ = Script("failed/read")
_TAKE = Script("failed/take")
_TRIM = Script("failed/trim")

_STEP = {"most": 200, "most_bytes": 1_000_000}


def size(store: Store) -> int:
    return int(store.call("LLEN", store.keys.failed))


def records(store: Store, first: int, last: int) -> list[bytes]:
    return list(store.call("LRANGE", store.keys.failed, first, last))


def read_step(store: Store, first: int) -> tuple[list[bytes], bytes | None]:
    """As many records from `first` on as fit in a short step, and any warning."""
    reply = store.run(_READ, first=first, **_STEP)
    return reply.records, reply.warning


def take(
    store: Store, first: int, last: int, wanted: Sequence[tuple[str, str, bytes]]
) -> list[str]:
    """Each is a digest, with a queue and a payload to retry it. Returns the digests taken."""
    return [one.decode() for one in store.run(_TAKE, first=first, last=last, records=wanted)]


def delete(store: Store, first: int, last: int, unwanted: Sequence[bytes]) -> list[bytes]:
    """Returns those of the records that were still between `first` and `last`."""
    digests = list(map(digest, unwanted))
    by_digest = dict(zip(digests, unwanted, strict=True))
    return [by_digest[one] for one in take(store, first, last, [(one, "", b"") for one in digests])]


def trim(store: Store, max_count: int) -> tuple[list[bytes], bytes | None]:
    """Delete some of the oldest records past `max_count`. Returns them, and any warning."""
    reply = store.run(_TRIM, max_count=max_count, **_STEP)
    return reply.records, reply.warning
