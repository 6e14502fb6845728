"""Whether a queue's age or the rate of failures is past what `[alerts]` allows."""

from collections.abc import Iterator

from pyresque.admin import Admin, QueueInfo
from pyresque.checks.finding import Finding
from pyresque.display import counted, duration
from pyresque.jobs.record_dates import moment
from pyresque.store import failed
from pyresque.wire.records import FailureRecord


def queue_age(admin: Admin, queue: QueueInfo, now: float) -> Iterator[Finding]:
    most = admin.thresholds.age_of(queue.name)
    if most and queue.age and queue.age > most:
        text = f"{queue.name} is behind: it holds {counted(queue.size + queue.blocked, 'job')}, "
        text += f"and the oldest has waited {duration(queue.age)}."
        cure = "See `pyresque queues blocked`" if queue.blocked else "Add workers"
        cure += ", or raise queue_age in [alerts]."
        yield Finding("problem", "queues", text, cure, now - queue.age + most, queue.name)


def failures(admin: Admin, now: float) -> Iterator[Finding]:
    """For a threshold of N failures, it is enough to read the Nth newest record."""
    if admin.thresholds.failures is None:
        return
    count, period = admin.thresholds.failures
    raw = failed.record(admin.resque.store, -count)
    at = moment(FailureRecord.parse(raw).failed_at) if raw else None
    if at and abs(now - at) <= period:
        text = f"At least {counted(count, 'job')} failed within {duration(period)}."
        for last in admin.failed.latest(1):
            text += f" The last was {last.class_name}: {str(last.full_error)[:200].rstrip('.')}."
        yield Finding("problem", "failures", text, "See `pyresque failed`.")
