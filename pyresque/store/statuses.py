"""The statuses of tracked jobs. `lua/lib/statuses.lua` explains pending statuses."""

from pyresque.store import server
from pyresque.store.base import Store
from pyresque.store.constants import Format
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing, records
from pyresque.wire.payload import parse
from pyresque.wire.records import Status, to_bytes, to_text

_APPLY_PENDING = Script("statuses/apply_pending")
_AWAIT = Script("statuses/await")
_DELETE_ENDED = Script("statuses/delete_ended")


def key(store: Store, token: str, prefix: str) -> bytes:
    return store.keys.status(outgoing.prefixed_id(token, prefix))


def read(store: Store, token: str, prefix: str) -> Status | None:
    raw = store.call("GET", key(store, token, prefix))
    return None if raw is None else records.status(raw)


def of_payload(store: Store, raw: bytes) -> Status | None:
    payload = parse(raw)
    return read(store, str(payload.id), payload.status_prefix)


def find(store: Store, token: str, prefix: str = "") -> tuple[Status | None, str]:
    """A job's status and its prefix. Only the key says which prefix an ended job had."""
    if (status := read(store, token, prefix)) or prefix:
        return status, prefix
    ending = b"_" + to_bytes(token)
    pattern = server.key_patterns(store).status(b"*" + server.literal(ending))
    start, _, end = store.keys.status(b"\0").rpartition(b"\0")  # what is around the id
    for page in server.scan(store, pattern):
        for status_key in page:
            found = to_text(status_key.removeprefix(start).removesuffix(ending + end))
            return read(store, token, found), found
    return None, ""


def read_and_await(store: Store, status_key: bytes) -> Status | None:
    raw = store.run(_AWAIT, status_key=status_key)
    return None if raw is None else records.status(raw)


def delete(store: Store, token: str, prefix: str) -> None:
    store.call("DEL", key(store, token, prefix))


def delete_ended(store: Store, before: float) -> int:
    pages = server.scan(store, server.key_patterns(store).status("*"))
    return sum(
        store.run(_DELETE_ENDED, before=int(before), status_keys=keys) for keys in pages if keys
    )


def apply_pending(store: Store) -> tuple[bool, int]:
    """One step. Returns whether there is more to do right now, and how many are still pending."""
    reply = store.run(_APPLY_PENDING, is_urgent=False)
    return bool(reply.has_more), reply.count


def apply_all_pending(store: Store) -> None:
    """Check each once, as before leaving Redis to nobody."""
    for _ in range(0, count_pending(store), Format.PENDING_BATCH):
        store.run(_APPLY_PENDING, is_urgent=True)


def count_pending(store: Store) -> int:
    keys = store.keys
    lists = [keys.new_pending_statuses, keys.pending_statuses, keys.older_pending_statuses]
    return sum(store.pipeline([("LLEN", key) for key in lists]))
