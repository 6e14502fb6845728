"""The fetch: one write to Redis that reports how jobs ended, and claims more."""

import itertools
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

from msgspec import Struct

from pyresque.errors import StoreError
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.store.base import Store
from pyresque.store.claims import UnknownSession, outcome_row, parse_claims
from pyresque.store.constants import FetchCode
from pyresque.store.redis.scripts import Argument, Request, Script
from pyresque.store.turns import DEAL
from pyresque.wire.records import to_bytes

FETCH = Script("claims/fetch")
REPORT = Script("claims/report")
_FORWARD = Script("routing/forward")
_REPLAY = Script("claims/replay")
_RESTORE = Script("claims/restore")

_FIRST_REFUSAL, _TURNS = int(FetchCode.REPEATED), int(FetchCode.TURNS)

Fetched = tuple[int, bytes | None, list[Claim], Sequence[bytes]]
"""A `FetchCode`, a warning, the new claims, and the queues passed over as paused."""


class SessionExpired(Exception):
    """Another process took this runner for dead, and recorded its jobs."""


class Report(Struct, gc=False):
    """The outcomes that go with one fetch."""

    completed: list[Outcome] = []
    """Plain completions, which need no more than a count and a status."""
    others: list[Outcome] = []
    size: int = 0


class Forwarding(Struct, frozen=True):
    worker_session: str
    template: str


class FetchScripts:
    """One runner's fetches, on a connection of its own. Each is safe to repeat until answered."""

    def __init__(
        self, store: Store, session: str, worker: str, pid: int, forwarding: Forwarding | None
    ) -> None:
        self.connection = store.connection()
        self.connection.is_hot = True
        self.request = 1
        """The number of the fetch that is next or under way."""
        self.first_claim = 1
        """The number that it gives its first claim."""
        self.takes_turns = False
        """Whether one of its queues did at the last fetch, so that the next must deal jobs."""
        self._session, self._worker, self._pid = session.encode(), to_bytes(worker), b"%d" % pid
        self._forwarding = forwarding
        self._has_more_to_forward = forwarding is not None

    def requests(
        self,
        report: Report,
        want: int,
        queues: Sequence[bytes],
        known_queues: int | None,
        run_at: str,
        working: bytes | None,
    ) -> list[Request]:
        """`working` is None if the runner holds no other job. `fetch.lua` explains the rest."""
        requests, last_reported = [], 0
        if report.others:
            outcomes = sorted(report.others, key=_ending_order)
            requests.append(self._report(outcomes))
            last_reported = outcomes[-1].claim.number
        if self._forwarding:
            requests.append(self._forward(self._forwarding, want, queues))
        if self.takes_turns:
            requests.append(DEAL.request(want=want, queues=queues))
        # In the order of the script's header. `FETCH.request` would take a tenth of Python's time.
        argv: list[Argument] = [
            self._session,
            self._worker,
            self._pid,
            self.request,
            last_reported or b"",
            self.first_claim,
            0 if self._has_more_to_forward else want,
            b"" if known_queues is None else known_queues,
            run_at,
            b"1" if working is None else b"0",
            working or b"",
            len(queues),
            *queues,
            len(report.completed),
        ]
        for outcome in report.completed:
            claim = outcome.claim
            result = outcome.data if claim.status_key else b""
            argv += claim.number, claim.pid_key, claim.status_key or b"", result
        requests.append((FETCH, argv))
        return requests

    def run(self, requests: Sequence[Request]) -> Fetched:
        replies = [self.connection.run(*request) for request in requests]
        if replies[-1][0] != FetchCode.REPEATED:
            return self.parse(replies)
        replay = _REPLAY.request(session=self._session, first_claim=self.first_claim)
        claims = parse_claims(self.connection.run(*replay))
        self._advance(claims)
        return FetchCode.MORE, None, claims, ()

    def parse(self, replies: list[Any]) -> Fetched:
        """For a caller that has sent the requests itself. After any error, it must `run` them."""
        if (code := replies[-1][0]) >= _FIRST_REFUSAL:
            raise _refusal(FetchCode(code))
        # The last reply first: the fetch's, and then those of the deal, the forward and the report.
        _, fields, is_cancel_open, held_classes, paused, warning = replies.pop()
        still_takes_turns = self.takes_turns and replies.pop() is not None
        self.takes_turns = still_takes_turns or code == _TURNS
        if self._forwarding:
            self._has_more_to_forward = bool(replies.pop())
        if replies:
            warning = replies.pop() or warning
        # Each claim takes the next four of the `fields`.
        numbers, each = itertools.count(self.first_claim), iter(fields)
        doubts, held = itertools.repeat(is_cancel_open == 1), itertools.repeat(held_classes or b"")
        claims = list(map(Claim, numbers, each, each, each, each, doubts, held))
        self._advance(claims)
        return code, warning, claims, paused or ()

    def restore(self, in_hand: Iterable[Claim]) -> list[Claim]:
        """Hold these claims again if Redis forgot them. Returns those whose report it forgot."""
        restore = _RESTORE.request(
            session=self._session,
            request=self.request,
            first_claim=self.first_claim,
            in_hand=[(claim.number, claim.queue, claim.raw) for claim in in_hand],
        )
        return parse_claims(self.connection.run(*restore))

    def _report(self, outcomes: Sequence[Outcome]) -> Request:
        return REPORT.request(
            session=self._session,
            worker=self._worker,
            request=self.request,
            outcomes=list(map(outcome_row, outcomes)),
            holds=[
                (one.claim.number, *one.hold, ceil(one.hold_for * 1000))
                for one in outcomes
                if one.hold
            ],
        )

    def _forward(self, forwarding: Forwarding, want: int, queues: Sequence[bytes]) -> Request:
        session, template = forwarding.worker_session, to_bytes(forwarding.template)
        return _FORWARD.request(worker_session=session, template=template, want=want, queues=queues)

    def _advance(self, claims: Sequence[Claim]) -> None:
        self.request += 1
        self.first_claim += len(claims)


def _ending_order(outcome: Outcome) -> tuple[int, int]:
    """`report.lua` ends completions first. A requeued job goes to the head, the oldest last."""
    if outcome.verdict is Verdict.REQUEUE:
        return 2, -outcome.claim.number
    return 0 if outcome.verdict is Verdict.DONE else 1, 0


def _refusal(code: FetchCode) -> Exception:
    if code is FetchCode.EXPIRED:
        return SessionExpired()
    if code is FetchCode.UNKNOWN_SESSION:
        return UnknownSession()
    return StoreError(f"Redis did not carry out a fetch ({code.name.lower()}).")
