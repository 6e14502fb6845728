"""One day's work in miniature, for either worker."""

import signal
from typing import Any, NamedTuple

from compat.support import snapshots
from tests.support.waiting import eventually

QUEUES = "high,mail:low"


class Order(NamedTuple):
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
ORDERS = {
    "after-the-gate": Order(r"Compat\Ceremony", queue="mail:low"),
    "unserved": Order(r"Compat\Mirror", queue="other"),
    "no-arguments": Order(r"Compat\Mirror"),
    "empty": Order(r"Compat\Mirror", []),
    "list": Order(r"Compat\Mirror", ["a", "b"]),
    "rich": Order(r"Compat\Mirror", RICH),
    "untracked": Order(r"Compat\Mirror", {"a": 1}, track=False),
    "prefixed": Order(r"Compat\Mirror", {"a": 1}, prefix="tenant"),
    "spelling": Order(r"\compat\MIRROR", {"a": 1}),
    "throws": Order(r"Compat\Fail", {"message": "no/é"}),
    "unknown": Order(r"Compat\Missing", RICH),
    "skipped": Order(r"Compat\Ceremony", {"skip": "set_up"}),
    "not-torn-down": Order(r"Compat\Ceremony", {"fail": "perform"}),
    "held": Order(r"Compat\Hold", {"path": "a/b"}, prefix="tenant"),
    "exit-0": Order(r"Compat\Quit", {"code": 0}),
    "exit-3": Order(r"Compat\Quit", {"code": 3}),
    "killed": Order(r"Compat\Crash"),
    "fails-untracked": Order(r"Compat\Fail", {"message": ""}, "mail:low", track=False),
}
SERVED = sum(order.queue != "other" for order in ORDERS.values())


def enqueue(enqueue_one):
    """Returns each job's name by its id."""
    return {enqueue_one(*order): name for name, order in ORDERS.items()}


def work(site, start_worker, names=None):
    """What Redis holds while a job runs, once all have run, and after the worker has stopped."""
    worker = start_worker(QUEUE=QUEUES)
    eventually(lambda: "holding" in site.marks())
    running = snapshots.take(site.redis, names)

    site.open_gate()
    eventually(lambda: site.stat("processed") == SERVED and not site.keys(f"*:worker:*:{QUEUES}"))
    idle = snapshots.take(site.redis, names)

    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    stopped = snapshots.take(site.redis, names)
    return {"running": running, "idle": idle, "stopped": stopped, "steps": site.marks()}


def record(php):
    names = enqueue(php.enqueue)
    return {"enqueued": snapshots.take(php.site.redis, names), **work(php.site, php.worker, names)}
