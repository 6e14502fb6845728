"""`expires=` and `debounce=`, which the worker applies so that they hold for what PHP pushes."""

import hashlib
import logging
import time
from collections.abc import Sequence

import msgspec

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Outcome, Verdict
from pyresque.store.base import pair
from pyresque.store.limits import LimitSize
from pyresque.wire import outgoing
from pyresque.wire.payload import class_key, with_state
from pyresque.wire.trace_context import without_trace

log = logging.getLogger("pyresque")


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
