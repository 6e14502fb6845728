"""A runner's dealings with Redis: which jobs it holds, and the fetches that change that."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Sequence, Set
from typing import TypeVar

from msgspec import structs

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.jobs.context import JobRun
from pyresque.lifecycle import Claim, Outcome, Tracking, Verdict
from pyresque.process.outage import Outage
from pyresque.runner.helpers import JobStopped
from pyresque.runner.queue_order import order_for
from pyresque.runner.quick_claims import QuickEnding
from pyresque.runner.shared import RunnerConfig, wake_worker
from pyresque.runner.stopping import Stop, StopReason
from pyresque.store import claims
from pyresque.store.base import Store
from pyresque.store.claims import (
    SHOW_FIRST_CLAIM,
    SHOW_LATER,
    SHOW_SAME,
    Fetched,
    FetchScript,
    UnknownSession,
)
from pyresque.store.constants import FetchCode
from pyresque.store.quick_claims import QuickFetchScript
from pyresque.store.redis.connection import RequestTooLarge
from pyresque.store.redis.scripts import Argument
from pyresque.wire import records
from pyresque.wire.payload import Payload
from pyresque.wire.retry import next_delay

log = logging.getLogger("pyresque")

T = TypeVar("T")

_MOST_REPORTED, _MOST_CLAIMED, _MOST_BYTES = 1000, 250, 1_000_000
"""For one fetch, as Redis serves nobody else while it runs."""
_SHORT_JOB, LONG_STREAK = 0.002, 100
_UNREAD = int(Tracking.UNREAD)
_DRAINED, _QUEUES_CHANGED = FetchCode.DRAINED, FetchCode.QUEUES_CHANGED


class NothingToReport(Exception):
    """The runner is stopping during an outage, and need not wait for Redis to come back."""


class Fetcher:
    """A fetch is `prepare`, then `send` and `receive` or else `fetch_with_retry`, then `accept`."""

    def __init__(self, config: RunnerConfig, store: Store, skipped_queues: Set[bytes]) -> None:
        self.in_flight: dict[int, tuple[Claim, float]] = {}
        """The jobs that are claimed and not yet reported, oldest first, each with its start."""
        self.outcomes: list[Outcome] = []
        """Jobs that have ended but are not yet reported to Redis."""
        self.with_lock: set[int] = set()
        self.is_drained = False
        self.most_to_claim = 10
        self.only_queue: bytes | None = None
        """Set for one fetch that fills up a batch."""
        self.paused: Sequence[bytes] = ()
        """The queues whose jobs the last fetch passed over."""
        self.has_short_jobs = False
        """Nobody can see the keys of a job that lasts microseconds, so its worker writes them."""
        self.order = order_for(config.settings, skipped_queues)
        self.outage = Outage(has_connected=True)
        self.has_reconnected = False
        self._config = config
        self._store = store
        self._shared = config.shared
        self._skipped_queues = skipped_queues
        forwarding = config.worker_session if config.settings.forward_unknown else ""
        self._script = FetchScript(store, config.session, config.worker, os.getpid(), forwarding)
        self.connection = self._script.connection
        self._quick = QuickFetchScript(self.connection, store.keys, config.session, config.worker)
        self._reporting: list[Outcome] = []
        self._working = SHOW_FIRST_CLAIM
        self._shown: int | None = None
        self._streak, self._streak_ends_at = 0, 0.0
        self._last_seq = 0
        self._may_have_lost_data = False

    @property
    def stopping(self) -> bool:
        return self._shared.stopping

    def report_progress(self, claim: Claim, value: bytes) -> None:
        """Progress that cannot be written is no reason to fail the job."""
        if claim.tracking != Tracking.UNTRACKED and not self.outage.delay:
            with contextlib.suppress(StoreError):
                claims.report_progress(self._store, self._config.session, claim, value)

    def has_retries_left(self, payload: Payload) -> bool:
        return next_delay(self._config.policies.schedule(payload)[0], payload.retries) is not None

    def save_checkpoint(self, job: JobRun) -> None:
        """One that cannot be written now still goes with the job's outcome."""
        if not self.outage.delay:
            with contextlib.suppress(StoreError):
                claims.save_checkpoint(self._store, self._config.session, job.claim)
        if self.stopping:
            job.stop = job.stop or Stop(StopReason.SHUTDOWN)
            raise JobStopped

    def prepare(self) -> None:
        count = size = 0
        for outcome in self.outcomes[:_MOST_REPORTED]:
            del self.in_flight[outcome.claim.number]
            count, size = count + 1, size + len(outcome.data)
            if size > _MOST_BYTES:
                break
        self._reporting, self.outcomes[:count] = self.outcomes[:count], []
        self._count_streak()
        worker_shows_job = self.has_short_jobs and self._config.settings.concurrency == 1
        self._working = SHOW_LATER if worker_shows_job else SHOW_FIRST_CLAIM
        for oldest, since in self.in_flight.values():
            is_shown = oldest.number == self._shown
            self._working = (
                SHOW_SAME if is_shown else records.working(oldest.queue, since, oldest.raw)
            )
            self._shown = oldest.number
            break

    @property
    def is_connected(self) -> bool:
        """Whether `send` and `receive` will do, with no connecting or catching up first."""
        return self.connection.is_open and not (self._may_have_lost_data or self.order.is_stale)

    def send(self, want: int) -> None:
        self._script.send(self._request(want))

    def receive(self) -> Fetched:
        return self._script.receive()

    def fetch_with_retry(self, want: Callable[[], int]) -> Fetched:
        """Fetch, however long Redis takes. Each try asks anew how many jobs are wanted."""

        def attempt() -> Fetched:
            if self.order.is_stale:
                self.order.refresh(self._store)
            return self._script.run(self._request(want()))

        if not self.connection.is_open and self._last_seq:
            self._may_have_lost_data = True
        return self.retrying(attempt)

    def accept(self, fetched: Fetched) -> Sequence[Claim]:
        code, warning, new_claims, self.paused = fetched
        now, shared = time.time(), self._shared
        for claim in new_claims:
            self.in_flight[claim.number] = claim, now
        if new_claims:  # the next payloads are probably as large as the last
            self.most_to_claim = min(
                _MOST_BYTES // (len(new_claims[-1].raw) + 1) + 1, _MOST_CLAIMED
            )
        if self.with_lock:
            self.with_lock -= {outcome.claim.number for outcome in self._reporting}
        self._reporting = []
        shared.in_flight = len(self.in_flight)
        shared.unreported = len(self.outcomes)
        shared.claimed += len(new_claims)
        self._last_seq = shared.seq
        shared.seq += len(new_claims) + 1  # a number for each claim, and one for the fetch
        if self.has_short_jobs:
            shared.unshown_below = shared.seq
        self._streak += len(new_claims)
        self._streak_ends_at = now + _SHORT_JOB * (1 + len(new_claims) / 50)

        is_drained, self.only_queue = code == _DRAINED and not self.only_queue, None
        self.order.served(new_claims, is_drained)
        self.is_drained = is_drained and not self.order.is_partial
        if code == _QUEUES_CHANGED:
            self.order.invalidate()
        if warning:
            self.outage.warn(warning)
        return new_claims

    def fetch_quickly(self, ending: QuickEnding, meanwhile: Callable[[], None]) -> Claim | None:
        """Report the one job that has completed, if any, and claim the next.

        After None, an ordinary fetch must follow. It finds out whether this one had any effect.
        """
        shared, order, seq = self._shared, self.order, self._shared.seq
        self._script.follows_quick_fetch = True
        try:
            if order.has_patterns and order.is_stale:
                order.refresh(self._store)
            queues = order.choose()
            self._quick.send(seq, queues, order.known, *ending)
            meanwhile()
            position, raw = self._quick.receive()
        except StoreError:
            self.connection.close()
            return None
        if not position or raw is None:
            return None
        claim = Claim(seq, queues[position - 1], raw, b"", b"", _UNREAD)
        self.in_flight, self.outcomes, self._last_seq = {seq: (claim, time.time())}, [], seq
        shared.in_flight, shared.unreported = 1, 0
        shared.claimed += 1
        shared.seq = shared.unshown_below = seq + 2  # as in `accept`, for one claim
        order.served((claim,), False)
        return claim

    def forget(self, claim: Claim) -> None:
        """For a job that Redis has taken back without its having run."""
        del self.in_flight[claim.number]
        self._shared.in_flight = len(self.in_flight)

    def queues_to_watch(self) -> Sequence[bytes]:
        left_out = {*self._skipped_queues, *self.paused}
        names = self.order.names
        return [queue for queue in names if queue not in left_out] if left_out else names

    def undo_recovery(self) -> None:
        ended = self._reporting + self.outcomes
        self.retrying(lambda: claims.undo_recovery(self._store, self._config.session, ended))

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Try an operation that is safe to repeat until Redis carries it out."""
        while True:
            try:
                if self._may_have_lost_data:
                    self._restore()
                answer = attempt()
            except RequestTooLarge as error:
                self._drop_largest_result(error)
            except StoreError as error:
                self._may_have_lost_data = True
                if self.stopping and not (self.in_flight or self._reporting):
                    raise NothingToReport from None
                # The worker has the same trouble, and logs it for both of us.
                is_shared = isinstance(error, RedisUnavailable | OutcomeUnknown | UnknownSession)
                time.sleep(self.outage.failed(error, quietly=is_shared))
            else:
                if self.outage.delay:
                    self.outage.succeeded()
                return answer

    def _drop_largest_result(self, error: RequestTooLarge) -> None:
        """If a result is not the cause, the runner ends, and its worker records the jobs."""
        done = [one for one in self._reporting if one.verdict is Verdict.DONE]
        largest = max(done, key=lambda one: len(one.data), default=None)
        if largest is None or len(largest.data) <= len(b"null"):
            raise error
        log.warning("A job is complete, but its result was dropped. %s", error)
        self._reporting[self._reporting.index(largest)] = structs.replace(largest, data=b"null")

    def _count_streak(self) -> None:
        if time.time() > self._streak_ends_at:
            self._streak = 0
        if self._streak >= LONG_STREAK and not self.has_short_jobs:
            self._shared.unshown_below = self._shared.seq + 1
            wake_worker()
        self.has_short_jobs = self._streak >= LONG_STREAK

    def _restore(self) -> None:
        held = [claim for claim, _ in list(self.in_flight.values())]
        held += [outcome.claim for outcome in self._reporting]
        self._store.close()  # its idle connections may be dead too, or lead to an old master
        orphans = self._script.restore(self._shared.seq, self._last_seq, held)
        self._config.record_orphans(self._store, orphans)
        self._may_have_lost_data, self.has_reconnected = False, True

    def _request(self, want: int) -> list[Argument]:
        return self._script.request(
            self._shared.seq,
            self._reporting,
            self.with_lock,
            want,
            [self.only_queue] if self.only_queue else self.order.choose(),
            self.order.known,
            records.date(int(time.time())),
            self._working,
            not self.has_short_jobs,
        )
