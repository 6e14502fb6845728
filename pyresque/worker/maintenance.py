"""The work that falls due with time. Every worker and scheduler does it, so any one is enough."""

import logging
import math
from collections.abc import Iterator

from pyresque.config import Retention
from pyresque.flows.monitor import Monitor
from pyresque.jobs.registry import registry
from pyresque.jobs.secrets import parameters_of
from pyresque.process.outage import Outage
from pyresque.store import limits, maintenance, parameters, pauses, scheduled, sessions, statuses
from pyresque.store.base import Store
from pyresque.store.constants import Format
from pyresque.store.limits import StalledTurn
from pyresque.store.maintenance import DueWork
from pyresque.wire.payload import class_key
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId, to_bytes, to_text
from pyresque.worker import recovery
from pyresque.worker.php_watch import PhpWatch
from pyresque.worker.requests import RequestServer
from pyresque.worker.retention import Trimmer

log = logging.getLogger("pyresque")

POLL_EVERY = 0.5
_POLL_WITH_MANY_PENDING_STATUSES = 0.06
_PUBLISH_EVERY = 60
_TURN_WAITS_FOR_ABSENT_WORKERS, _TURN_WAITS_FOR_BUSY_WORKERS = 2, 60


class OutageGuard:
    """After an outage every lease looks overdue, although its worker had no chance to renew it."""

    def __init__(self) -> None:
        self._last = -math.inf
        self._gaps: list[tuple[float, float]] = []  # end and length; each shorter than the last

    def observe(self, now: float) -> None:
        length = abs(now - self._last)
        while self._gaps and self._gaps[-1][1] <= length:
            self._gaps.pop()
        self._gaps.append((now, length))
        self._last = now

    def may_expire(self, lease: float) -> bool:
        """Whether Redis has answered us in good time for the whole of the last `lease` seconds."""
        tolerated = max(lease / 2, POLL_EVERY * 1.5)
        return all(
            length <= tolerated or abs(self._last - end) >= lease for end, length in self._gaps
        )


class Maintenance:
    def __init__(self, store: Store, outage: Outage, retention: Retention | None = None) -> None:
        self.has_loose_ends = False
        """Overdue sessions or PHP's cancels. A BURST process stays, or nobody might see to them."""
        self.has_blocked_jobs = False
        self.requests = RequestServer(store)
        self._store = store
        self._outage = outage
        self._guard = OutageGuard()
        self._flows = Monitor(store)
        self._trimmer = Trimmer(store, outage, retention or Retention())
        self._php = PhpWatch(store)
        self._last_poll = self._published_at = 0.0
        self._passing_turn: Iterator[int] = iter(())

    def step(self) -> float:
        """Do a bounded amount of what is due. Returns the seconds until the next step."""
        due = maintenance.poll_due(self._store)
        if due.now < self._last_poll - Format.BIGGEST_CLOCK_SLIP:
            limits.refresh_all_soon(self._store)
        self._last_poll, self.has_blocked_jobs = due.now, due.has_blocked_jobs
        self.has_loose_ends = bool(due.overdue) or due.has_requested_cancels
        if due.next_release <= due.now:
            self._outage.warn(scheduled.release_due(self._store))
        self._php.step(due.workers)
        self._publish_parameters()
        waits = (
            self.requests.step(due),
            due.next_release - due.now,
            self._expire_a_session(due),
            self._refresh_limits(due),
            self._apply_pending_statuses() if due.has_pending_statuses else POLL_EVERY,
            self._flows.step() if due.has_flows else POLL_EVERY,
            self._trimmer.step(due.now),
        )
        return max(min(*waits, POLL_EVERY), 0)

    def _publish_parameters(self) -> None:
        """So that a secret which is sent by position is masked. Redis may lose them meanwhile."""
        if abs(self._last_poll - self._published_at) >= _PUBLISH_EVERY:
            named = {class_key(job.name): parameters_of(job.name) for job in registry}
            if with_secrets := {name: found for name, found in named.items() if found}:
                parameters.publish(self._store, with_secrets)
            self._published_at = self._last_poll

    def _expire_a_session(self, due: DueWork) -> float:
        """One at a time, as recording the jobs of a whole fleet could cost us our own lease."""
        self._guard.observe(due.now)
        dead = [name for name, lease in due.overdue.items() if self._guard.may_expire(lease)]
        if dead:
            recovery.expire_session(self._store, dead[0], is_known_dead=False)
        return 0 if dead else POLL_EVERY

    def _refresh_limits(self, due: DueWork) -> float:
        if due.next_refresh <= due.now:
            warning, stalled = limits.refresh(self._store)
            self._outage.warn(warning)
            if turn := next(filter(self._should_pass, stalled), None):
                self._passing_turn = self._pass_turn(turn)
        return due.next_refresh - due.now if next(self._passing_turn, None) is None else 0

    def _should_pass(self, turn: StalledTurn) -> bool:
        if turn.queue in pauses.paused(self._store):
            return True
        if turn.seconds < _TURN_WAITS_FOR_ABSENT_WORKERS:
            return False
        return turn.seconds > _TURN_WAITS_FOR_BUSY_WORKERS or not any(
            matches(pattern, turn.queue)
            for session in sessions.all_sessions(self._store)
            if session.state == "ready" and session.expires > self._last_poll
            if (worker := WorkerId.parse(session.worker))
            for pattern in worker.queues
        )

    def _pass_turn(self, turn: StalledTurn) -> Iterator[int]:
        """The jobs of that queue return to it in their order, and ask again once it is served."""
        if limits.reblock(self._store, turn.limit, turn.queue):
            log.info("No worker takes from %s, so %s passes on", turn.queue, to_text(turn.limit))
            queue = to_bytes(turn.queue)
            yield from limits.unblock(
                self._store, turn.limit, lambda job: queue if job.queue == queue else None
            )

    def _apply_pending_statuses(self) -> float:
        has_more, count = statuses.apply_pending(self._store)
        is_many = count > Format.PENDING_BATCH
        return 0 if has_more else _POLL_WITH_MANY_PENDING_STATUSES if is_many else POLL_EVERY
