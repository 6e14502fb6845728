"""The work that falls due with time, which any pyresque process may do."""

from collections.abc import Sequence

from msgspec import Struct

from pyresque.store.base import Store
from pyresque.store.scripts import Script
from pyresque.wire.records import digest, to_text

_POLL_DUE = Script(__name__, "poll_due")
_TRIM_FAILED = Script(__name__, "trim_failed")
_READ_FAILED = Script(__name__, "read_failed")
_DELETE_FAILED = Script(__name__, "delete_failed")

_STEP = {"most": 200, "most_bytes": 1_000_000}


class DueWork(Struct, frozen=True):
    """Times are seconds by Redis's clock."""

    now: float
    next_release: float
    next_refresh: float
    has_pending_statuses: bool
    has_blocked_jobs: bool
    has_flows: bool
    overdue: dict[str, float]
    """The sessions whose lease has run out, each with the length of that lease."""


def poll_due(store: Store) -> DueWork:
    reply = store.run(_POLL_DUE)
    return DueWork(
        reply.now / 1000,
        float(reply.next_release) / 1000,
        float(reply.next_refresh) / 1000,
        bool(reply.has_pending_statuses),
        bool(reply.has_blocked_jobs),
        bool(reply.has_flows),
        {to_text(session): float(lease) / 1000 for session, lease in reply.overdue},
    )


def trim_failed(store: Store, max_count: int) -> tuple[list[bytes], bytes | None]:
    """Delete some of the oldest records past `max_count`. Returns them, and any warning."""
    reply = store.run(_TRIM_FAILED, max_count=max_count, **_STEP)
    return reply.records, reply.warning


def read_failed(store: Store, first: int) -> tuple[list[bytes], bytes | None]:
    """As many records from `first` on as fit in a short step, and any warning."""
    reply = store.run(_READ_FAILED, first=first, **_STEP)
    return reply.records, reply.warning


def delete_failed(store: Store, first: int, last: int, records: Sequence[bytes]) -> list[bytes]:
    """Returns those of `records` that were still between `first` and `last`."""
    by_digest = {digest(record).encode(): record for record in records}
    deleted = store.run(_DELETE_FAILED, first=first, last=last, digests=list(by_digest))
    return [by_digest[one] for one in reversed(deleted)]
