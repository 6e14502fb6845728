"""One day's work in miniature, for either worker."""

from typing import Any, NamedTuple

from compat.support import snapshots
from tests.support.processes import stop
from tests.support.waiting import eventually

QUEUES = "high,mail:low"


class SampleJob(NamedTuple):
    class_name: str
    args: Any = None
    queue: str = "high"
    track: bool = True
    prefix: str = ""


RICH = {
    "url": "http://example.com/a?b=c",
    "text": 'é😀 "quoted" \\ \n\x00\u2028',
    "numbers": [0, -1, 9007199254740993, 0.1, 10.0, 1e25, 1.5e-7],
    "nested": {"empty": [], "gaps": {"1": "a", "3": "b"}, "flags": [True, False, None]},
}

# In the order of enqueueing, which is not that of priority.
JOBS = {
    "after-the-gate": SampleJob(r"Compat\Ceremony", queue="mail:low"),
    "unserved": SampleJob(r"Compat\Mirror", queue="other"),
    "no-arguments": SampleJob(r"Compat\Mirror"),
    "empty": SampleJob(r"Compat\Mirror", []),
    "list": SampleJob(r"Compat\Mirror", ["a", "b"]),
    "rich": SampleJob(r"Compat\Mirror", RICH),
    "untracked": SampleJob(r"Compat\Mirror", {"a": 1}, track=False),
    "prefixed": SampleJob(r"Compat\Mirror", {"a": 1}, prefix="tenant"),
    "spelling": SampleJob(r"\compat\MIRROR", {"a": 1}),
    "throws": SampleJob(r"Compat\Fail", {"message": "no/é"}),
    "unknown": SampleJob(r"Compat\Missing", RICH),
    "skipped": SampleJob(r"Compat\Ceremony", {"skip": "set_up"}),
    "not-torn-down": SampleJob(r"Compat\Ceremony", {"fail": "perform"}),
    "held": SampleJob(r"Compat\Hold", {"path": "a/b"}, prefix="tenant"),
    "exit-0": SampleJob(r"Compat\Quit", {"code": 0}),
    "exit-3": SampleJob(r"Compat\Quit", {"code": 3}),
    "killed": SampleJob(r"Compat\Crash"),
    "fails-untracked": SampleJob(r"Compat\Fail", {"message": ""}, "mail:low", track=False),
}
SERVED = sum(job.queue != "other" for job in JOBS.values())


def enqueue(enqueue_one):
    """Returns each job's name by its id."""
    return {enqueue_one(*job): name for name, job in JOBS.items()}


def work(site, start_worker, names=None):
    """What Redis holds while a job runs, once all have run, and after the worker has stopped."""
    worker = start_worker(QUEUE=QUEUES)
    eventually(lambda: "holding" in site.marks())
    running = snapshots.take(site.redis, names)

    site.open_gate()
    eventually(lambda: site.stat("processed") == SERVED and not site.keys(f"*:worker:*:{QUEUES}"))
    idle = snapshots.take(site.redis, names)

    stop(worker)
    stopped = snapshots.take(site.redis, names)
    return {"running": running, "idle": idle, "stopped": stopped, "steps": site.marks()}


def record(php):
    names = enqueue(php.enqueue)
    return {"enqueued": snapshots.take(php.site.redis, names), **work(php.site, php.worker, names)}
