"""The `failed` list."""

from collections.abc import Iterable

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script

_TAKE = Script("take_failed")


def size(store: Store) -> int:
    return int(store.call("LLEN", store.key("failed")))


def records(store: Store, first: int, last: int) -> list[bytes]:
    return list(store.call("LRANGE", store.key("failed"), first, last))


def take(
    store: Store, first: int, last: int, wanted: Iterable[tuple[str, str, bytes]]
) -> list[str]:
    """Each is a digest, with a queue and a payload to retry it. Returns the digests taken."""
    taken = store.run(_TAKE, first, last, *(value for one in wanted for value in one))
    return [one.decode() for one in taken]
