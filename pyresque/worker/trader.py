"""A runner's dealings with Redis: which jobs it has in hand, and the exchanges that change that."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from pyresque.errors import DirtyExit, OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.jobs.policies import Policies
from pyresque.process.outage import Outage
from pyresque.settings import Settings
from pyresque.store.exchange import (
    DRAINED,
    QUEUES_CHANGED,
    SHOW_FIRST_CLAIM,
    SHOW_SAME,
    Exchange,
    Forgotten,
    Reply,
)
from pyresque.store.gateway import Store
from pyresque.store.link import Argument
from pyresque.store.lives import Life
from pyresque.upkeep import recovery
from pyresque.wire import records
from pyresque.wire.claims import Claim, Outcome, Tracking
from pyresque.worker.board import Board
from pyresque.worker.queue_order import order_for

T = TypeVar("T")

_MOST_REPORTED = 1000


class Abandoned(Exception):
    """Redis is away, the worker is stopping, and there is nothing to report."""


class Trader:
    """An exchange is `prepare`, then `insist` (or `send` and `receive`), then `accept`."""

    def __init__(
        self, settings: Settings, policies: Policies, store: Store, life: Life, board: Board
    ) -> None:
        self.in_hand: dict[int, tuple[Claim, float]] = {}
        """Oldest first, each with when it was claimed."""
        self.outcomes: list[Outcome] = []
        """Of the jobs in hand, those that are finished."""
        self.is_drained = False
        self.order = order_for(settings)
        self.outage = Outage(has_connected=True)
        self.has_reconnected = False
        self._policies = policies
        self._store = store
        self._life = life
        self._board = board
        self._exchange = Exchange(
            store, life.token, life.worker, os.getpid(), bool(settings.forward_unknown)
        )
        self.link = self._exchange.link
        self._reporting: list[Outcome] = []
        self._showing = SHOW_FIRST_CLAIM
        self._shown: int | None = None
        self._last_seq = 0
        self._is_unsure = False
        """Whether Redis may have lost data since it last answered."""

    @property
    def stopping(self) -> bool:
        return self._board.stopping

    def report_progress(self, claim: Claim, value: bytes) -> None:
        """Progress that cannot be written is no reason to fail the job."""
        if claim.tracking != Tracking.NONE and not self.outage.pause:
            with contextlib.suppress(StoreError):
                self._exchange.progress(claim, value)

    def prepare(self) -> None:
        self._reporting = self.outcomes[:_MOST_REPORTED]
        del self.outcomes[:_MOST_REPORTED]
        for outcome in self._reporting:
            del self.in_hand[outcome.claim.number]
        self._showing = SHOW_FIRST_CLAIM
        for oldest, since in self.in_hand.values():
            is_shown = oldest.number == self._shown
            self._showing = (
                SHOW_SAME if is_shown else records.working(oldest.queue, since, oldest.raw)
            )
            self._shown = oldest.number
            break

    def insist(self, want: Callable[[], int]) -> Reply:
        """Exchange, however long Redis takes. Each try asks anew how many jobs are wanted."""

        def attempt() -> Reply:
            if self.order.is_stale:
                self.order.refresh(self._store)
            return self._exchange.run(self._board.seq, self._request(want()))

        if not self.link.is_open and self._last_seq:
            self._is_unsure = True
        return self.persist(attempt)

    @property
    def is_ready(self) -> bool:
        """Whether `send` and `receive` will do, with no connecting or catching up first."""
        return self.link.is_open and not (self._is_unsure or self.order.is_stale)

    def send(self, want: int) -> None:
        self._exchange.send(self._request(want))

    def receive(self) -> Reply:
        return self._exchange.receive(self._board.seq)

    def accept(self, reply: Reply) -> Sequence[Claim]:
        code, warning, claims = reply
        now, board = time.time(), self._board
        for claim in claims:
            self.in_hand[claim.number] = claim, now
        self._reporting = []
        board.in_hand = len(self.in_hand)
        board.unreported = len(self.outcomes)
        board.claimed += len(claims)
        self._last_seq = board.seq
        board.seq += len(claims) + 1

        self.is_drained = code == DRAINED and not self.order.is_partial
        self.order.served(claims, code == DRAINED)
        if code == QUEUES_CHANGED:
            self.order.invalidate()
        if warning:
            self.outage.warn(warning)
        return claims

    def forget(self, claim: Claim) -> None:
        """For a job that was moved out of our hands without running."""
        del self.in_hand[claim.number]
        self._board.in_hand = len(self.in_hand)

    def withdraw(self) -> None:
        finished = self._reporting + self.outcomes
        self.persist(lambda: self._exchange.withdraw(finished))

    def persist(self, attempt: Callable[[], T]) -> T:
        """For operations that are safe to repeat."""
        while True:
            try:
                if self._is_unsure:
                    self._restore()
                answer = attempt()
            except StoreError as error:
                self._is_unsure = True
                if self.stopping and not (self.in_hand or self._reporting):
                    raise Abandoned from None
                # The worker loses its connection too, and says so for both.
                is_shared = isinstance(error, RedisUnavailable | OutcomeUnknown | Forgotten)
                time.sleep(self.outage.failed(error, quietly=is_shared))
            else:
                if self.outage.pause:
                    self.outage.succeeded()
                return answer

    def _restore(self) -> None:
        held = [claim for claim, _ in list(self.in_hand.values())]
        held += [outcome.claim for outcome in self._reporting]
        self._store.close()  # its idle connections may be dead too, or lead to an old master
        strays = self._exchange.restore(self._board.seq, self._last_seq, held)
        life, error = self._life, DirtyExit("Job exited abnormally (Redis lost how it ended)")
        recovery.record(
            self._store, life.token, life.worker, self._policies, strays, lambda *_: error
        )
        self._is_unsure, self.has_reconnected = False, True

    def _request(self, want: int) -> list[Argument]:
        return self._exchange.request(
            self._board.seq,
            self._reporting,
            want,
            self.order.choose(),
            self.order.known,
            records.date(int(time.time())),
            self._showing,
        )
