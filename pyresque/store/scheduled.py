"""Retries, and delayed jobs that keep their id. Other delayed jobs are in `store.delayed`."""

from collections.abc import Sequence

from msgspec import Struct

from pyresque.lifecycle import Verdict
from pyresque.store.base import Store, unpair
from pyresque.store.constants import Format
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes

_RELEASE_DUE = Script("scheduled/release_due")
_RELEASE_NOW = Script("scheduled/release_now")
_REMOVE_FOLLOWER = Script("scheduled/remove_follower")
_REMOVE = Script("scheduled/remove")


class ScheduledJob(Struct, frozen=True):
    due: float
    member: bytes
    queue: bytes
    raw: bytes


def size(store: Store) -> int:
    return int(store.call("ZCARD", store.keys.scheduled))


def count_before(store: Store, millisecond: int) -> int:
    return int(store.call("ZCOUNT", store.keys.scheduled, "-inf", f"({millisecond}"))


def followed_by(store: Store, job_id: str) -> bytes | None:
    """For a debounced job that follows a newer one, the token in that one's payload."""
    token: bytes | None = store.call("GET", store.keys.following(job_id))
    return token


def remove_follower(store: Store, job_id: str, verdict: Verdict) -> int:
    return int(store.run(_REMOVE_FOLLOWER, id=to_bytes(job_id), verdict=verdict.value))


def release_due(store: Store) -> bytes | None:
    warning: bytes | None = store.run(_RELEASE_DUE)
    return warning


def release_now(store: Store, job: ScheduledJob, queue: str, payload: bytes) -> bool:
    return bool(store.run(_RELEASE_NOW, member=job.member, queue=to_bytes(queue), payload=payload))


def remove(store: Store, members: Sequence[bytes], verdict: Verdict) -> int:
    return int(store.run(_REMOVE, verdict=verdict.value, members=members))


def queue_and_payload(member: bytes) -> tuple[bytes, bytes]:
    return unpair(member[Format.SERIAL_LENGTH :])


def scheduled_at(member: bytes) -> float:
    """When it was put there."""
    return int(member[: Format.SERIAL_LENGTH]) / 1e6
