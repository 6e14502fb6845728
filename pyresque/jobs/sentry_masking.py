"""Keeping a job's secrets out of Sentry's events, with or without `use_sentry`."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pyresque import telemetry
from pyresque.jobs import secrets
from pyresque.jobs.context import BatchRun, JobRun

_FREE_FORM = ("breadcrumbs", "extra", "logentry", "message", "request", "tags", "user")


@contextlib.contextmanager
def masked_events(job: JobRun) -> Iterator[None]:
    """For an app that has set Sentry up by itself. `use_sentry` masks all of a job's events."""
    sentry: Any = sys.modules.get("sentry_sdk")
    if not (telemetry.reports_failures and hasattr(sentry, "new_scope")):
        yield
        return
    with sentry.new_scope() as scope:
        scope.add_event_processor(lambda event, _hint: mask_event(event, job))
        yield


def mask_logs() -> None:
    """What `sentry_sdk.logger` sends passes through neither `logging` nor an event processor."""
    sentry: Any = sys.modules.get("sentry_sdk")
    if hasattr(getattr(sentry, "utils", None), "get_before_send_log"):
        options = sentry.get_client().options
        if not isinstance(own := sentry.utils.get_before_send_log(options), _BeforeSendLog):
            options["before_send_log"] = _BeforeSendLog(own)


class _BeforeSendLog:
    def __init__(self, apps_own: Callable[[Any, Any], Any] | None) -> None:
        self._apps_own = apps_own

    def __call__(self, log: dict[str, Any], hint: object) -> Any:
        masked = secrets.in_context().masked
        log |= {part: masked(log[part]) for part in ("body", "attributes")}
        return self._apps_own(log, hint) if self._apps_own else log


def mask_event(event: dict[str, Any], job: JobRun) -> dict[str, Any]:
    masked = secrets.of(job).masked
    event |= {part: masked(event[part]) for part in _FREE_FORM if part in event}
    contexts = event.get("contexts", {})
    contexts |= {name: masked(contexts[name]) for name in contexts.keys() - {"trace", "runtime"}}
    is_shared = isinstance(job, BatchRun) or isinstance(job.runs_on, BatchRun)
    _attach_stack(event)
    parts = (event.get(part, {}).get("values", ()) for part in ("exception", "threads"))
    for entry in itertools.chain(*parts):
        if "value" in entry:
            entry["value"] = masked(entry["value"])
        for frame in (entry.get("stacktrace") or {}).get("frames", ()):
            # The variables of a batch handler, and the runner's own, hold other jobs' data.
            if is_shared or (frame.get("module") or "").partition(".")[0] == "pyresque":
                frame.pop("vars", None)
            elif "vars" in frame:
                frame["vars"] = masked(frame["vars"])
    return event


def _attach_stack(event: dict[str, Any]) -> None:
    """Sentry would add it to a message only after this, with its variables unmasked."""
    sentry: Any = sys.modules["sentry_sdk"]
    is_message = event.keys().isdisjoint(("type", "exception", "stacktrace", "threads"))
    if is_message and sentry.get_client().options["attach_stacktrace"]:
        stack = sentry.utils.current_stacktrace()
        event["threads"] = {"values": [{"stacktrace": stack, "crashed": False, "current": True}]}
