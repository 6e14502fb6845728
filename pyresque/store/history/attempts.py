"""The attempts of each job that did not simply complete at its first."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_ADD = Script("history/add_attempts")
_FORGET = Script("history/forget_attempts")

MOST_OF_A_JOB, _MOST_IN_ALL, _KEPT_FOR = 20, 25_000, 7 * 86400
_AT_ONCE = 200


class Attempt(Struct, frozen=True, gc=False):
    number: int
    """An operator's retry starts again at 1, and `raise Retry` keeps the number."""
    started: float
    duration: float
    outcome: str
    """done, failed, retry or cancelled."""
    worker: str
    error: str | None = None


def add(store: Store, attempts: Sequence[tuple[str, Attempt]]) -> None:
    """Each comes with its job's id."""
    rows = [
        (job_id, f"{one.started + one.duration:.6f}", msgspec.json.encode(one))
        for job_id, one in attempts[-_MOST_IN_ALL:]
    ]
    bounds = {"most_of_a_job": MOST_OF_A_JOB, "most_in_all": _MOST_IN_ALL, "kept_for": _KEPT_FOR}
    for at in range(0, len(rows), _AT_ONCE):
        store.run(_ADD, attempts=rows[at : at + _AT_ONCE], **bounds)


def of(store: Store, job_id: str) -> list[Attempt]:
    entries = store.call("LRANGE", store.keys.attempts(job_id), 0, -1)
    return [msgspec.json.decode(entry.partition(b" ")[2], type=Attempt) for entry in entries]


def forget(store: Store, before: float) -> None:
    while store.run(_FORGET, before=before, most=_AT_ONCE):
        pass
