"""The `failed` list."""

from collections.abc import Sequence

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import digest

_TAKE = Script("failed/take")
_TRIM = Script("failed/trim")


def size(store: Store) -> int:
    return int(store.call("LLEN", store.keys.failed))


def record(store: Store, index: int) -> bytes | None:
    found: bytes | None = store.call("LINDEX", store.keys.failed, index)
    return found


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
    reply = store.run(_TRIM, max_count=max_count)
    return reply.records, reply.warning
