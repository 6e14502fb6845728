"""The work that falls due with time, which any pyresque process may do."""

from msgspec import Struct

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_text

_POLL_DUE = Script("maintenance/poll_due")


class DueWork(Struct, frozen=True):
    """Times are seconds by Redis's clock."""

    now: float
    next_release: float
    next_refresh: float
    has_pending_statuses: bool
    has_blocked_jobs: bool
    has_flows: bool
    has_requests: bool
    has_requested_cancels: bool
    overdue: dict[str, float]
    """The sessions whose lease has run out, each with the length of that lease."""
    workers: int


def poll_due(store: Store) -> DueWork:
    reply = store.run(_POLL_DUE)
    return DueWork(
        reply.now / 1000,
        float(reply.next_release) / 1000,
        float(reply.next_refresh) / 1000,
        bool(reply.has_pending_statuses),
        bool(reply.has_blocked_jobs),
        bool(reply.has_flows),
        bool(reply.has_requests),
        bool(reply.has_requested_cancels),
        {to_text(session): float(lease) / 1000 for session, lease in reply.overdue},
        reply.workers,
    )
