"""Each failed attempt as a Sentry event, with its own job's context and without its secrets."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import sentry_sdk
from sentry_sdk.integrations import logging as sentry_logging
from sentry_sdk.transport import make_transport

from pyresque import telemetry
from pyresque.display import compact
from pyresque.errors import ConfigurationError, JobCancelled
from pyresque.jobs import hooks, secrets
from pyresque.jobs.context import BatchRun, JobRun, running
from pyresque.jobs.policies import NEVER_REACHED_THE_APP
from pyresque.jobs.sentry_masking import mask_event
from pyresque.wire import records
from pyresque.wire.trace_context import carrier_of

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32}-[0-9a-f]{16})-")
_LARGEST_ARGUMENTS = 8000
"""Sentry drops an event that is too large, so longer arguments go as the start of their text."""

_described: ContextVar[JobRun] = ContextVar("pyresque.described_to_sentry")


def set_up() -> None:
    if not sentry_sdk.is_initialized():
        try:
            sentry_sdk.init()
        except ValueError as error:
            raise ConfigurationError(f"SENTRY_DSN is not valid: {error}.") from None
    # Either would report a failure a second time.
    telemetry.reports_failures = False
    sentry_logging.ignore_logger("pyresque")
    if hasattr(sentry_logging, "ignore_logger_for_events"):  # sentry-sdk 3 has split that in two
        sentry_logging.ignore_logger_for_events("pyresque")
    os.register_at_fork(after_in_child=_replace_transport)
    hooks.middleware(_around_job)
    hooks.batch_middleware(_around_batch)
    hooks.on_failure(_report)


def _replace_transport() -> None:
    """A fork would send its parent's waiting events again, and on its parent's connection."""
    if (client := sentry_sdk.get_client()).transport:
        client.transport = make_transport(client.options)


def _around_job(job: JobRun) -> Iterator[None]:
    _describe(job)  # the runner has given it a scope of its own, which lasts through `on_failure`
    _described.set(job)
    yield


def _around_batch(_: Sequence[JobRun]) -> Iterator[None]:
    _describe(running.get())
    yield


def _report(error: BaseException, job: JobRun) -> None:
    if isinstance(error, JobCancelled):
        return
    with contextlib.ExitStack() as stack:
        if _described.get(None) is not job:  # it was killed, or it never started
            stack.enter_context(sentry_sdk.isolation_scope())
            _describe(job)
        scope = stack.enter_context(sentry_sdk.new_scope())
        scope.set_level("warning" if job.will_retry else "error")
        scope.set_tag("job.will_retry", str(job.will_retry).lower())
        if not error.__traceback__ or isinstance(error, NEVER_REACHED_THE_APP):
            # With no frame of the app's, the timeouts of every class would be one issue.
            scope.fingerprint = [records.exception_name(type(error)), job.class_name]
        sentry_sdk.capture_exception(error)
    # Sentry sends an exception only once, but all the jobs of a batch or a dead worker share one.
    vars(error).pop("_handled_by_sentry", None)


def _describe(job: JobRun) -> None:
    """Make the scope this job's alone. Its breadcrumbs and its trace so far are the process's."""
    scope = sentry_sdk.get_isolation_scope()
    scope.clear_breadcrumbs()
    scope.set_new_propagation_context()
    if found := _TRACEPARENT.match(carrier_of(job.meta, job.args).get("traceparent", "")):
        scope.generate_propagation_context({"sentry-trace": found[1]})
    scope.add_event_processor(functools.partial(_finish_event, job))


def _finish_event(job: JobRun, event: Any, _hint: object) -> Any:
    mask_event(event, job)
    event.setdefault("transaction", job.class_name)
    tags = event.setdefault("tags", {})
    tags |= {"job.class": job.class_name, "job.queue": job.queue}
    if not isinstance(job, BatchRun):
        tags |= {"job.id": job.id} if job.id else {}
        args = secrets.masked_arguments(job)
        event.setdefault("contexts", {})["job"] = {
            "id": job.id,
            "class": job.class_name,
            "queue": job.queue,
            "attempt": job.attempt,
            "args": compact(args, _LARGEST_ARGUMENTS)
            if len(job.claim.raw) > _LARGEST_ARGUMENTS
            else args,
        }
    return event
