"""Whether a claimed job may start. The runner asks only for a job that may be refused.

`expires=`, `debounce=` and the rule that the newest job of a key wins are applied here, so that
they hold for what PHP pushes too.
"""

import hashlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import work_key
from pyresque.lifecycle import Outcome, Verdict
from pyresque.runner.holds import hold_of, may_be_held
from pyresque.runner.limiter import Limiter, limits_of, with_hold
from pyresque.runner.performer import UNKNOWN
from pyresque.runner.session import Session
from pyresque.runner.shared_queues import SharedQueues
from pyresque.settings import Settings
from pyresque.store import constants, routing
from pyresque.store.base import pair
from pyresque.wire import outgoing
from pyresque.wire.payload import amend, class_key
from pyresque.wire.trace_context import without_trace

log = logging.getLogger("pyresque")


class Refusal(Enum):
    TAKEN_BACK = auto()
    """Redis has blocked, cancelled or forwarded the job, and the runner no longer holds it."""
    LEFT_TO_OTHERS = auto()
    """Another worker of its queue has its class."""


class Admission:
    def __init__(
        self, settings: Settings, session: Session, limiter: Limiter, shared_queues: SharedQueues
    ) -> None:
        self._forward_to = settings.forward_unknown
        self._session, self._limiter, self._shared_queues = session, limiter, shared_queues

    async def check(
        self,
        definition: Definition,
        job: JobRun,
        call_redis: Callable[[Callable[[], Any]], Awaitable[Any]],
    ) -> Refusal | Outcome | Exception | None:
        """None if the job may start. An exception says why its arguments make no key."""
        if definition is UNKNOWN:
            pass_on = partial(self._session.retrying, lambda: self._pass_on(job))
            refusal: Refusal | None = await call_redis(pass_on)
            if refusal:
                return refusal
        try:
            sizes = limits_of(definition, job.payload)
            if outcome := expiry(definition, job) or debouncing(definition, job):
                return outcome
            key = _key_and_time(definition, job)
        except Exception as error:
            return error
        if key and await call_redis(lambda: self._limiter.is_superseded(*key)):
            return _too_late(definition, job, "It was superseded by a newer job with its key.")
        hold = hold_of(definition, sizes) if may_be_held(definition, job.claim) else b""
        if not (sizes or hold or job.claim.may_be_cancelled):
            return None
        admission = await call_redis(lambda: self._limiter.admit(job.claim, sizes, hold))
        job.goes_first = admission is constants.Admission.FIRST
        return None if admission else Refusal.TAKEN_BACK

    def _pass_on(self, job: JobRun) -> Refusal | None:
        """A job whose class this app lacks fails only if nobody else is to have it."""
        session, claim = self._session, job.claim
        if self._forward_to:
            warning = routing.forward_claim(
                session.store, session.name, claim.number, self._forward_to
            )
            if not warning:
                return Refusal.TAKEN_BACK
            session.outage.warn(warning)
        should_leave = self._shared_queues.should_leave(claim.queue, job.class_name)
        return Refusal.LEFT_TO_OTHERS if should_leave else None


def time_to_expiry(definition: Definition, job: JobRun) -> float:
    """A job with a checkpoint started in time, and a deploy must not end it."""
    expires, since = definition.policy.expires, job.payload.first_queued_at
    if not (expires and since) or job.last_checkpoint is not None:
        return math.inf
    return since + expires - time.time()


def expiry(definition: Definition, job: JobRun) -> Outcome | None:
    if definition.policy.expires and time_to_expiry(definition, job) < 0:
        return _too_late(definition, job, "It expired before it could start.")
    return None


def debouncing(definition: Definition, job: JobRun) -> Outcome | None:
    """A job waits once, so not again for a retry. A flow needs each of its jobs to run."""
    if not definition.debounce:
        return None
    payload, state = job.payload, job.payload.retry_state
    has_started = payload.has_run or state.is_revived or state.checkpoint is not None
    # A renewed unique job may have followers too, but only `first_queued` says when it came.
    has_waited = state.debounced and not state.first_queued
    if has_waited or has_started or payload.is_in_flow:
        return None
    arguments = definition.named(payload.args)  # a job that is to fail must displace no other
    same: object = (job.queue, without_trace(payload.args))
    if definition.debounce_key:
        same = work_key(definition.debounce_key, arguments)
    waiting = structs.replace(
        state, first_queued=None, debounced=state.debounced or outgoing.new_id()
    )
    raw = amend(job.claim.raw, waiting, state.first_queued and state.first_queued - time.time())
    spare = min(((definition.policy.expires or math.inf) - definition.debounce) / 2, 1)
    wait = max(min(definition.debounce, time_to_expiry(definition, job) - spare), 0)
    return Outcome(job.claim, Verdict.DEBOUNCE, pair(_digest(definition, same), raw), wait)


def _key_and_time(definition: Definition, job: JobRun) -> tuple[bytes, float] | None:
    """The digest of a job's key and when it was asked for, if a newer job can supersede it."""
    if not (key := definition.debounce_key or definition.unique_key):
        return None
    payload, state = job.payload, job.payload.retry_state
    # The `queue_time` of a retry is not when its work was asked for.
    first_due = state.first_queued if payload.has_run else payload.first_queued_at
    asked_at = payload.asked_at or first_due
    if not asked_at or state.is_revived or payload.is_in_flow:
        return None
    return _digest(definition, work_key(key, definition.named(payload.args))), asked_at


def _too_late(definition: Definition, job: JobRun, reason: str) -> Outcome:
    """The outcome names the limits, at which the job may have a reservation to give up."""
    log.warning("%s does not start. %s", job, reason)
    limits = with_hold if may_be_held(definition, job.claim) else limits_of
    names = [limit.name.decode(errors="replace") for limit in limits(definition, job.payload)]
    return Outcome(job.claim, Verdict.EXPIRED, msgspec.json.encode(names), error=reason)


def _digest(definition: Definition, key: object) -> bytes:
    """Maps are equal in any order."""
    identity = (class_key(definition.name), msgspec.to_builtins(key, order="sorted"))
    return hashlib.sha256(ascii(identity).encode()).hexdigest().encode()
