"""Spans for enqueues and attempts, by OpenTelemetry's conventions for messaging."""

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from msgspec import Struct
from opentelemetry import trace
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context, attach, detach, get_current
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pyresque.errors import DontPerform, Retry
from pyresque.jobs import hooks, secrets
from pyresque.jobs.context import JobRun, running
from pyresque.jobs.definition import Policy
from pyresque.version import __version__
from pyresque.wire import records
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import flow_slot
from pyresque.wire.phpjson import readable
from pyresque.wire.trace_context import carrier_of

_tracer = trace.get_tracer("pyresque", __version__)
# W3C's whatever OTEL_PROPAGATORS says, as that is what PHP is told to send.
_W3C = CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])


class _Attempt(Struct):
    job: JobRun
    context: Context
    has_error: bool = False


_attempt: ContextVar[_Attempt] = ContextVar("pyresque.traced_attempt")
"""It outlasts the span, for the `on_failure` hooks."""


def add_hooks() -> None:
    hooks.enqueue_middleware(_send)
    hooks.middleware(_process)
    hooks.batch_middleware(_process_batch)
    hooks.on_failure(_record_failure)


def _send(jobs: Sequence[NewJob]) -> Iterator[None]:
    parent = get_current()
    if not _has_span(parent) and (job := running.get(None)):
        parent = attempt.context if (attempt := _attempt_of(job)) else _creation_context(job)
    if not _has_span(parent) and len(jobs) == 1:
        parent = _creation_context(jobs[0])
    if not _has_span(parent) and len(jobs) > 1 and not flow_slot(jobs[0].id):
        yield  # they have nothing in common, as when delayed jobs fall due, so they share no trace
        return
    with _span("send", SpanKind.PRODUCER, jobs, parent) as span:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        for new_job in jobs:
            if "traceparent" not in new_job.meta:
                new_job.meta.update(carrier)
        try:
            yield
        except Exception as error:
            _record(span, error, running.get(None))
            raise


def _process(job: JobRun) -> Iterator[None]:
    with _span("process", SpanKind.CONSUMER, [job], _creation_context(job)) as span:
        _attempt.set(_Attempt(job, get_current()))
        yield from _recording_failure(span, job)


def _process_batch(jobs: Sequence[JobRun]) -> Iterator[None]:
    """A span has one parent, so that of a batch starts a trace, and links to each job's."""
    with _span("process", SpanKind.CONSUMER, jobs, Context(), is_batch=True) as span:
        yield from _recording_failure(span, running.get())


def _record_failure(error: BaseException, job: JobRun) -> None:
    """For what middleware does not see, such as a job that was killed."""
    attempt = _attempt_of(job)
    if not (attempt and attempt.has_error):
        with _span("process", SpanKind.CONSUMER, [job], _creation_context(job)) as span:
            _record(span, error, job)


@contextlib.contextmanager
def _span(
    operation: str,
    kind: SpanKind,
    jobs: Sequence[JobRun] | Sequence[NewJob],
    parent: Context,
    *,
    is_batch: bool = False,
) -> Iterator[Span]:
    attributes: dict[str, Any] = {
        "messaging.system": "resque",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
    }
    if is_batch or len(jobs) > 1:
        attributes["messaging.batch.message_count"] = len(jobs)
    else:
        attributes |= _about_one(jobs[0])
    if len({job.class_name for job in jobs}) == 1:
        attributes["messaging.resque.job.class"] = jobs[0].class_name
    name = operation
    if len({job.queue for job in jobs}) == 1:
        attributes["messaging.destination.name"] = queue = readable(jobs[0].queue)
        name = f"{operation} {queue}"
    links = [link for job in jobs if kind is SpanKind.CONSUMER and (link := _link_to_creation(job))]
    span = _tracer.start_span(name, parent, kind, attributes, links)
    token = attach(trace.set_span_in_context(span, parent))
    try:
        yield span
    finally:
        detach(token)
        span.end()


def _about_one(job: JobRun | NewJob) -> dict[str, Any]:
    attributes: dict[str, Any] = {"messaging.message.id": job.id} if job.id else {}
    if isinstance(job, JobRun):
        attributes["messaging.resque.job.attempt"] = job.attempt
    return attributes


def _link_to_creation(job: JobRun | NewJob) -> Link | None:
    created_in = trace.get_current_span(_creation_context(job)).get_span_context()
    return Link(created_in, _about_one(job)) if created_in.is_valid else None


def _creation_context(job: JobRun | NewJob) -> Context:
    return _W3C.extract(carrier_of(job.meta, job.args), Context())


def _has_span(context: Context) -> bool:
    return trace.get_current_span(context).get_span_context().is_valid


def _attempt_of(job: JobRun) -> _Attempt | None:
    attempt = _attempt.get(None)
    return attempt if attempt and attempt.job is job else None


def _recording_failure(span: Span, job: JobRun) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        _record_ending(span, job, error)
        raise
    _record_ending(span, job, None)


def _record_ending(span: Span, job: JobRun, raised: BaseException | None) -> None:
    # What is raised to stop a job does not say why, and the job may have caught it.
    ending = job.stop.ending(job.claim, job.payload, Policy()) if job.stop else raised
    if isinstance(ending, BaseException) and _is_failure(ending):
        _record(span, ending, job)
        if attempt := _attempt_of(job):
            attempt.has_error = True


def _is_failure(error: BaseException) -> bool:
    is_clean_exit = isinstance(error, SystemExit) and not error.code
    return not (is_clean_exit or isinstance(error, Retry | DontPerform))


def _record(span: Span, error: BaseException, job: JobRun | None) -> None:
    """As `record_exception` would, but masked."""
    if not span.is_recording():
        return
    hidden, kind = secrets.of(job), records.exception_name(type(error))
    message = hidden.masked(records.message(error))
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR, message)
    span.add_event(
        "exception",
        {
            "exception.type": kind,
            "exception.message": message,
            "exception.stacktrace": hidden.masked(records.backtrace(error)),
        },
    )
