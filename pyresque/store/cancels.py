"""Cancelling jobs by their id. `lua/lib/cancels.lua` says how a job is kept from escaping."""

from msgspec import Struct

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.store.sessions import HeldJob
from pyresque.wire.records import to_bytes

_BEGIN = Script("cancels/begin")
_END = Script("cancels/end")
_CANCEL_CLAIM = Script("cancels/cancel_claim")
_CONFIRM = Script("cancels/confirm")
_REVIVE = Script("cancels/revive")


class Cancellation(Struct, frozen=True):
    """Kept for a day."""

    at: float
    queue: bytes
    raw: bytes
    count: int
    """How many jobs with this id have been cancelled."""
    reason: str | None
    """None if an operator did it."""


def begin(store: Store, job_id: str) -> None:
    """Lasts a minute, or until `end`."""
    store.run(_BEGIN, id=to_bytes(job_id))


def end(store: Store, job_id: str) -> None:
    store.run(_END, id=to_bytes(job_id))


def cancel_claim(store: Store, job: HeldJob) -> None:
    store.run(_CANCEL_CLAIM, session=job.session, number=job.number)


def is_claim_cancelled(store: Store, session: str, number: int) -> bool:
    return bool(store.call("HEXISTS", store.keys.session(session), f"cancelled:{number}"))


def confirm(store: Store, queue: bytes, raw: bytes) -> None:
    store.run(_CONFIRM, queue=queue, payload=raw)


def revive(store: Store, job_id: str, raw: bytes) -> bool:
    return bool(store.run(_REVIVE, id=to_bytes(job_id), payload=raw))


def latest(store: Store, job_id: str) -> Cancellation | None:
    fields = ("at", "queue", "payload", "count", "reason")
    at, queue, raw, count, reason = store.call("HMGET", store.keys.cancelled(job_id), *fields)
    if at is None:
        return None
    return Cancellation(int(at) / 1000, queue, raw, int(count), reason.decode() if reason else None)
