"""What becomes of a job that did not complete."""

import logging
from typing import Any, Self

import msgspec
from msgspec import Struct, structs

from pyresque import telemetry
from pyresque.display import printable
from pyresque.errors import (
    ArgumentError,
    ForeignError,
    InvalidPayload,
    InvalidResult,
    JobCancelled,
    Retry,
    UnknownJob,
)
from pyresque.jobs import hooks, secrets
from pyresque.jobs.context import BatchRun, JobRun, NoHost, running
from pyresque.jobs.definition import Policy
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.wire import records
from pyresque.wire.payload import Payload, RetryState, amend, class_key
from pyresque.wire.queue_names import matches
from pyresque.wire.retry import RetrySchedule, next_delay

log = logging.getLogger("pyresque")

MAX_DEFERRALS = 1000
LONGEST_SUMMARY = 500
"""In bytes."""
NEVER_REACHED_THE_APP = (InvalidPayload, UnknownJob, ArgumentError)


class RetryTable(Struct, frozen=True, omit_defaults=True):
    default: RetrySchedule | None = None
    classes: dict[str, RetrySchedule] = {}


class Policies(Struct, frozen=True, omit_defaults=True):
    """Stored with each worker, so that whoever recovers its jobs applies them too."""

    jobs: dict[str, Policy] = {}
    table: RetryTable = RetryTable()
    patterns: list[tuple[str, dict[str, Any]]] = []
    """For classes that `jobs` lacks: the fields of `Policy` that each sets. The last wins."""

    @classmethod
    def of_registry(cls, table: RetryTable) -> Self:
        patterns = registry.source.policies if registry.source else []
        chosen = (one for one in registry if patterns or one.policy != Policy())
        return cls({class_key(one.name): one.policy for one in chosen}, table, patterns)

    def of(self, payload: Payload) -> Policy:
        if own := self.jobs.get(key := class_key(payload.class_name)):
            return own
        fitting = [fields for pattern, fields in self.patterns if matches(pattern, key)]
        return msgspec.convert({name: one[name] for one in fitting for name in one}, Policy)

    def schedule(self, payload: Payload) -> tuple[RetrySchedule, str]:
        """The schedule in force, and where it comes from."""
        is_registered = class_key(payload.class_name) in self.jobs
        for plan, source in (
            (payload.retry_state.retry, "enqueue"),
            (self.of(payload).retry, "@job" if is_registered else "[php]"),
            (self.table.classes.get(class_key(payload.class_name)), "table"),
            (self.table.default, "table default"),
        ):
            if plan is not None:
                return plan, source
        return payload.strategy, "payload"

    def retry_or_fail(
        self, claim: Claim, payload: Payload, error: BaseException, worker: str
    ) -> Outcome:
        hold_for = error.after if isinstance(error, Retry) and error.hold else 0
        if again := self._next_run(claim, payload, error):
            retry_state, delay = again
            cause = error.__cause__ if isinstance(error, Retry) else error
            summary = None if cause is None else _summary(cause, claim, payload)
            next_payload = amend(claim.raw, retry_state, delay)
            return Outcome(
                claim, Verdict.RETRY, next_payload, delay, error=summary, hold_for=hold_for
            )
        if isinstance(error, Retry):
            error.args = (f"The job asked to be put back more than {MAX_DEFERRALS} times.",)
        verdict = Verdict.CANCELLED if isinstance(error, JobCancelled) else Verdict.FAILED
        # A batch's error may repeat other jobs' secrets, which could not be told from this payload.
        job = running.get(None)
        hide = secrets.of(job).without_repeats if job and isinstance(job.runs_on, BatchRun) else str
        record = records.failure(claim.raw, error, worker, claim.queue, hide)
        summary = _summary(error, claim, payload)
        replies = self.of(payload).replies
        return Outcome(claim, verdict, record, replies=replies, error=summary, hold_for=hold_for)

    def _next_run(
        self, claim: Claim, payload: Payload, error: BaseException
    ) -> tuple[RetryState, float] | None:
        retries, policy = payload.retries, self.of(payload)
        first_queued = (
            payload.first_queued_at if policy.needs_age or payload.has_chosen_id else None
        )
        retry_state = structs.replace(
            payload.retry_state, retries=retries, first_queued=first_queued
        )
        if isinstance(error, Retry):
            if retry_state.deferrals >= MAX_DEFERRALS:
                return None
            deferrals = retry_state.deferrals + 1
            wait = 0 if error.hold else max(error.after, 0)  # a hold itself makes it wait
            return structs.replace(retry_state, deferrals=deferrals), wait
        if isinstance(error, InvalidPayload | ArgumentError | InvalidResult | JobCancelled):
            return None
        # A runner logs the delay of a stopped job, and its worker must then choose the same.
        seed = b"%d %b" % (claim.number, claim.raw)
        delay = next_delay(self.schedule(payload)[0], retries, seed)
        if delay is None or not policy.covers(error):
            return None
        return structs.replace(retry_state, retries=retries + 1), delay


def _summary(error: BaseException, claim: Claim, payload: Payload) -> str:
    text = f"{records.exception_name(type(error))}: {records.message(error)}".removesuffix(": ")
    job = running.get(None)
    return summary(text, job or JobRun(claim, payload, NoHost()))


def summary(text: str, job: JobRun) -> str:
    """One line for a status and the history. It is masked now, as the payload will go."""
    line = printable(" ".join(secrets.of(job).masked(text).split())).encode()
    start = line[:LONGEST_SUMMARY].decode(errors="ignore")
    return f"{start}..." if len(line) > LONGEST_SUMMARY else start


def report_failure(job: JobRun, error: BaseException, outcome: Outcome) -> None:
    """Log a failed attempt, and tell the `on_failure` hooks."""
    log.disabled = False  # a job that calls dictConfig must not silence its own failure
    job.is_retried = outcome.verdict is Verdict.RETRY
    what = f"{records.exception_name(type(error))}: {records.message(error)}"
    if outcome.verdict is Verdict.CANCELLED:
        log.warning("%s was cancelled", job)
    elif job.will_retry:
        again = f"on attempt {job.attempt}, and runs again in {outcome.delay:.3g} s"
        log.warning("%s failed %s: %s", job, again, " ".join(what.split()))
    elif isinstance(error, NEVER_REACHED_THE_APP) or not records.has_traceback(error):
        log.error("%s failed: %s", job, what)
    else:
        # Given the error itself, a handler would print what was cut, or Python's stack for PHP's.
        backtrace = records.backtrace(error)
        if records.CUT in backtrace or isinstance(error, ForeignError):
            log.error("%s failed: %s", job, f"{what}\n{backtrace}".rstrip())
        else:
            exc_info = type(error), error, records.from_the_job(error)
            log.error("%s failed: %s", job, what, exc_info=exc_info)
        telemetry.report(error)
    hooks.on_failure.notify(error, job)
