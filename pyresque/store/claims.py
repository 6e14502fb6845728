"""Running jobs: what they write as they go, and recovering those of a dead runner."""

from collections.abc import Iterable
from itertools import starmap
from math import ceil
from typing import Any

from pyresque.errors import StoreError
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes

_PROGRESS = Script("claims/progress")
_CHECKPOINT = Script("claims/checkpoint")
_RECOVER = Script("claims/recover")
_UNDO_RECOVERY = Script("claims/undo_recovery")


class UnknownSession(StoreError):
    """Redis has lost the session. The worker opens it again at its next heartbeat."""

    def __init__(self) -> None:
        super().__init__("Redis has forgotten this worker.")


def report_progress(store: Store, session: str, claim: Claim, value: bytes) -> None:
    store.run(
        _PROGRESS, session=session, number=claim.number, status_key=claim.status_key, value=value
    )


def save_checkpoint(store: Store, session: str, claim: Claim) -> None:
    store.run(
        _CHECKPOINT, session=session, number=claim.number, queue=claim.queue, payload=claim.raw
    )


def recover(store: Store, session: str, worker: str, outcome: Outcome) -> Verdict | None:
    """Returns the verdict that applied, or None if another process has recorded the job."""
    number, verdict, data, delay, replies, reason, has_secret = outcome_row(outcome)
    applied = store.run(
        _RECOVER,
        session=session,
        worker=to_bytes(worker),
        number=number,
        verdict=verdict,
        data=data,
        delay=delay,
        replies=replies,
        reason=reason,
        has_secret=has_secret,
    )
    return Verdict(applied.decode()) if applied else None


def undo_recovery(store: Store, session: str, outcomes: Iterable[Outcome]) -> None:
    completed = [
        (one.claim.queue, one.claim.raw, *outcome_row(one))
        for one in outcomes
        if one.verdict is Verdict.DONE
    ]
    store.run(_UNDO_RECOVERY, session=session, completed=completed)


def parse_claims(rows: Iterable[Any]) -> list[Claim]:
    return list(starmap(Claim, rows))


def outcome_row(outcome: Outcome) -> tuple[int, str, bytes, int, int, str, int]:
    return (
        outcome.claim.number,
        outcome.verdict.value,
        outcome.data,
        ceil(outcome.delay * 1000),
        int(outcome.replies),
        outcome.reason,
        int(outcome.has_secret),
    )
