"""Whether a claimed job may start. The runner asks only for a job that may be refused.

`expires=` and `debounce=` are applied here, so that they hold for what PHP pushes too.
"""

import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

import msgspec

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Outcome, Verdict
from pyresque.runner.limiter import Limiter, limits_of
from pyresque.runner.performer import UNKNOWN
from pyresque.runner.session import Session
from pyresque.runner.shared_queues import SharedQueues
from pyresque.settings import Settings
from pyresque.store import routing
from pyresque.store.base import pair
from pyresque.store.limits import LimitSize
from pyresque.wire import outgoing
from pyresque.wire.payload import class_key, with_state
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
            if outcome := expiry(definition, job, sizes) or debouncing(definition, job):
                return outcome
        except Exception as error:
            return error
        must_ask = sizes or job.claim.may_be_cancelled
        if must_ask and not await call_redis(lambda: self._limiter.admit(job.claim, sizes)):
            return Refusal.TAKEN_BACK
        return None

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


def expiry(definition: Definition, job: JobRun, limits: Sequence[LimitSize]) -> Outcome | None:
    """The outcome names the limits, at which the job may have a reservation to give up."""
    if not (expires := definition.policy.expires):
        return None
    if not ((since := job.payload.first_queued_at) and time.time() > since + expires):
        return None
    if job.last_checkpoint is not None:  # it started in time, and a deploy must not end it
        return None
    log.warning("%s has expired", job)
    names = [limit.name.decode(errors="replace") for limit in limits]
    return Outcome(job.claim, Verdict.EXPIRED, msgspec.json.encode(names))


def debouncing(definition: Definition, job: JobRun) -> Outcome | None:
    """A job waits once, so not again for a retry. A flow needs each of its jobs to run."""
    if not definition.debounce:
        return None
    payload, state = job.payload, job.payload.retry_state
    has_started = payload.has_run or state.is_revived or state.checkpoint is not None
    if state.debounced or has_started or payload.is_in_flow:
        return None
    arguments = definition.named(payload.args)  # a job that is to fail must displace no other
    same: object = (job.queue, without_trace(payload.args))
    if definition.debounce_key:
        same = definition.debounce_key.applied_to(arguments).key
    identity = ascii((class_key(definition.name), _sorted(same))).encode()
    raw = with_state(job.claim.raw, payload, debounced=outgoing.new_id())
    data = pair(hashlib.sha256(identity).hexdigest().encode(), raw)
    return Outcome(job.claim, Verdict.DEBOUNCE, data, definition.debounce)


def _sorted(value: object) -> object:
    """Maps are equal in any order."""
    return msgspec.to_builtins(value, order="sorted")
