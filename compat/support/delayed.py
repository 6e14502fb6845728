"""Delayed jobs, for either side to schedule, cancel and release."""

from compat.support import snapshots
from compat.support.scenario import RICH

PAST = 1_500_000_000
FUTURE = 4_000_000_000

ARGUMENTS = [[], ["a", "b"], {"1": "a", "3": "b"}, {"b": 1, "a": 2}, RICH]

KERNEL = {"kernel.project_dir": "/app", "kernel.debug": False, "kernel.environment": "prod"}
STRATEGY = [0, 10, 60]
BUNDLED = {"path": "a/é"}


def schedule_with_php(php, at):
    for second, args in enumerate(ARGUMENTS):
        php("ResqueScheduler::enqueueAt", at + second % 2, "q", r"Compat\Sign", args)
    php("bundle", "enqueueAt", [at], BUNDLED, KERNEL, STRATEGY)


def schedule_with_python(resque, at):
    for second, args in enumerate(ARGUMENTS):
        resque.enqueue_at(at + second % 2, "q", r"Compat\Sign", args)
    resque.enqueue_at(at, "q", "BundledJob", BUNDLED, bundle=KERNEL, retry=STRATEGY)


def record(php):
    redis = php.site.redis
    schedule_with_php(php, FUTURE)
    filed = snapshots.take(redis)

    redis.flushall()
    schedule_with_php(php, PAST)
    # More elements in args become the tracking flag and the status prefix.
    item = {"class": r"Compat\Sign", "args": [{"a": 1}, True, "tenant"], "queue": "other"}
    php("ResqueScheduler::delayedPush", PAST, item)
    due = snapshots.take(redis)
    php("release_due_jobs")
    return {"filed": filed, "due": due, "released": snapshots.take(redis)}
