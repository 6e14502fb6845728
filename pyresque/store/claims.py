"""Running jobs: claiming them, reporting how they ended, and recovering those of a dead runner."""

import time
from collections.abc import Container, Iterable, Sequence
from math import ceil
from typing import Any

from pyresque.errors import StoreError
from pyresque.lifecycle import Claim, Outcome, Tracking, Verdict
from pyresque.store.base import Store
from pyresque.store.constants import FetchCode
from pyresque.store.redis.scripts import Argument, Script
from pyresque.wire.records import date, to_bytes, to_text

FETCH = Script("claims/fetch")
_FIND_ABANDONED = Script("claims/find_abandoned")
_RESTORE = Script("claims/restore")
_PROGRESS = Script("claims/progress")
_SHOW = Script("claims/show")
_CHECKPOINT = Script("claims/checkpoint")
_RECOVER = Script("claims/recover")
_UNDO_RECOVERY = Script("claims/undo_recovery")

SHOW_FIRST_CLAIM = b""
SHOW_SAME = b"="
SHOW_LATER = b"-"

# Looking up an enum's member costs as much as a call, which counts on the hot path.
_DONE, _EXPIRED = Verdict.DONE, FetchCode.EXPIRED
_NEED_THEIR_PAYLOAD = (int(Tracking.FOLLOWED), int(Tracking.UNREAD))

_Row = tuple[int, str, bytes, int, int]
Fetched = tuple[int, bytes | None, list[Claim], Sequence[bytes]]
"""A `FetchCode`, a warning, the new claims, and the queues passed over as paused."""


class UnknownSession(StoreError):
    """Redis has lost the session. The worker opens it again at its next heartbeat."""

    def __init__(self) -> None:
        super().__init__("Redis has forgotten this worker.")


class SessionExpired(Exception):
    """Another process took this runner for dead, and recorded its jobs."""


class FetchScript:
    """`fetch.lua` for one runner, on a connection of its own."""

    def __init__(self, store: Store, session: str, worker: str, pid: int, forwarding: str) -> None:
        self.connection = store.connection()
        self.connection.is_hot = True
        self._session, self._worker = session.encode(), to_bytes(worker)
        self._pid, self._forwarding = b"%d" % pid, forwarding.encode()
        self.follows_quick_fetch = False

    def request(
        self,
        seq: int,
        ended: Iterable[Outcome],
        with_lock: Container[int],
        want: int,
        queues: Sequence[bytes],
        known_queues: int | None,
        run_at: str,
        working: bytes,
        writes_pid_keys: bool = True,
    ) -> list[Argument]:
        """Jobs that simply completed go in a list of their own, which Redis handles in bulk."""
        completed: list[tuple[bytes, ...]] = []
        outcomes: list[_Row] = []
        requeued: list[_Row] = []
        for outcome in ended:
            claim = outcome.claim
            if (
                outcome.verdict is not _DONE
                or claim.number in with_lock
                or outcome.replies
                or claim.tracking in _NEED_THEIR_PAYLOAD
            ):
                which = requeued if outcome.verdict is Verdict.REQUEUE else outcomes
                which.append(_row(outcome))
            elif claim.tracking:
                completed.append(
                    (b"%d" % claim.number, claim.pid_key, claim.status_key, outcome.data)
                )
            else:
                completed.append((b"%d" % claim.number, claim.pid_key, b"", b""))
        if requeued:  # each goes to the head of its queue, so the oldest must go last
            outcomes += sorted(requeued, reverse=True)
        return FETCH.to_argv(
            {
                "session": self._session,
                "worker": self._worker,
                "seq": b"%d" % seq,
                "want": b"%d" % want,
                "follows_quick": self.follows_quick_fetch,
                "pid": self._pid if writes_pid_keys else b"",
                "run_at": run_at,
                "working": working,
                "known_queues": b"" if known_queues is None else known_queues,
                "forwarding": self._forwarding,
                "queues": queues,
                "completed": completed,
                "outcomes": outcomes,
            }
        )

    def send(self, request: Sequence[Argument]) -> None:
        self.connection.send_script(FETCH, request)

    def receive(self) -> Fetched:
        return self._parse(self.connection.receive())

    def run(self, request: Sequence[Argument]) -> Fetched:
        """Safe to repeat: the same `seq` gives the same claims and counts nothing again."""
        return self._parse(self.connection.run(FETCH, request))

    def restore(self, seq: int, last_seq: int, in_flight: Iterable[Claim]) -> list[Claim]:
        """Hold `in_flight` again if Redis forgot them. Returns those whose report it forgot."""
        jobs = [(claim.number, claim.queue, claim.raw) for claim in in_flight]
        args = {"session": self._session, "seq": seq, "last_seq": last_seq, "in_flight": jobs}
        return parse_claims(self.connection.run(_RESTORE, _RESTORE.to_argv(args)))

    def _parse(self, reply: list[Any]) -> Fetched:
        code, warning, claims, paused = reply
        if code >= _EXPIRED:
            raise SessionExpired if code == _EXPIRED else UnknownSession
        self.follows_quick_fetch = False
        return code, warning, parse_claims(claims), paused or ()


def show(
    store: Store, session: str, worker: str, pid: int, numbers: range, *, shows_work: bool
) -> None:
    store.run(
        _SHOW,
        session=session,
        worker=to_bytes(worker),
        pid=pid,
        run_at=date(int(time.time())),
        first=numbers.start,
        last=numbers.stop - 1,
        shows_work=shows_work,
    )


def find_abandoned(store: Store, policies: bytes) -> list[str]:
    """The sessions that have ended but still have a quick claim."""
    return list(map(to_text, store.run(_FIND_ABANDONED, policies=policies)))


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
    number, verdict, data, delay, replies = _row(outcome)
    applied = store.run(
        _RECOVER,
        session=session,
        worker=to_bytes(worker),
        number=number,
        verdict=verdict,
        data=data,
        delay=delay,
        replies=replies,
    )
    return Verdict(applied.decode()) if applied else None


def undo_recovery(store: Store, session: str, outcomes: Iterable[Outcome]) -> None:
    completed = [
        (one.claim.number, one.claim.queue, one.claim.raw, one.data, int(one.replies))
        for one in outcomes
        if one.verdict is Verdict.DONE
    ]
    store.run(_UNDO_RECOVERY, session=session, completed=completed)


def parse_claims(fields: Iterable[Any]) -> list[Claim]:
    """A script gives each claim's fields one after the other."""
    each = iter(fields)
    return list(map(Claim, each, each, each, each, each, each))


def _row(outcome: Outcome) -> _Row:
    delay = ceil(outcome.delay * 1000)
    return outcome.claim.number, outcome.verdict.value, outcome.data, delay, int(outcome.replies)
