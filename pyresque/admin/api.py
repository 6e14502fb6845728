"""The admin API's front door."""

import time

from msgspec import Struct

from pyresque.admin.delayed import DelayedJobs
from pyresque.admin.failures import Failures, Progress
from pyresque.admin.history import History
from pyresque.admin.jobs import JobInfo, describe
from pyresque.admin.recurring import RecurringJobs
from pyresque.admin.workers import Workers
from pyresque.client import Resque
from pyresque.store import census, lives, pending, queues


class QueueInfo(Struct, frozen=True):
    name: str
    size: int
    blocked: int
    """Its jobs that wait for a lock or a rate limit. They are not part of `size`."""
    age: float | None
    """Seconds for which its first job has waited, if the payload says."""


class Stats(Struct, frozen=True):
    processed: int
    failed: int
    """php-resque's counter, which never goes down."""
    pending: int
    failures: int
    """Records in the failed list now."""
    delayed: int
    blocked: int
    workers: int
    working: int
    schedulers: int
    queues: list[QueueInfo]


class Cleanup(Struct, frozen=True):
    failures: int
    statuses: int
    runs: int


class Admin:
    """Safe to share between threads. To enqueue, or to clear a queue, use `resque`."""

    def __init__(self, resque: Resque | None = None) -> None:
        self.resque = resque or Resque()
        self._store = self.resque.store
        self.failed = Failures(self._store)
        self.workers = Workers(self._store)
        self.delayed = DelayedJobs(self._store)
        self.cron = RecurringJobs(self.resque)
        self.history = History(self._store)

    def stats(self) -> Stats:
        totals, each_queue = census.totals(self._store), self.queues()
        workers = census.worker_keys(self._store, lives.worker_ids(self._store))
        return Stats(
            processed=totals.processed,
            failed=totals.failed,
            pending=sum(queue.size for queue in each_queue),
            failures=totals.failures,
            delayed=self.delayed.count(),
            blocked=sum(queue.blocked for queue in each_queue),
            workers=len(workers),
            working=sum(bool(worker.shown) for worker in workers),
            schedulers=len(self.cron.schedulers()),
            queues=each_queue,
        )

    def queues(self) -> list[QueueInfo]:
        names = self.resque.queues()
        facts = census.queue_facts(self._store, names)
        return [QueueInfo(name, *fact) for name, fact in zip(names, facts, strict=True)]

    def peek(self, queue: str, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        items = self.resque.items(queue, offset, offset + limit - 1) if limit > 0 else []
        return [describe(raw, queue) for raw in items]

    def cancel(self, job_id: str) -> int:
        """Cancel each job with this id, wherever it is. Its status then reads failed.

        A running one is ended and goes to the failed list. Returns how many there were.
        """
        plain = job_id.encode() if job_id.isascii() and job_id.isalnum() else b""

        def matches(raw: bytes) -> bool:
            return plain in raw and describe(raw, "").id == job_id

        store = self._store
        for _ in range(2):  # it may have moved to where we had already looked
            waiting = [job for job in pending.waiting(store) if matches(job.raw)]
            blocked = [job for job in pending.blocked(store) if matches(job.raw)]
            count = (
                sum(pending.take_waiting(store, job, to_queue=False) for job in waiting)
                + sum(pending.take_blocked(store, job) for job in blocked)
                + sum(
                    queues.remove_matching(store, queue, matches, as_failed=True)
                    for queue in self.resque.queues()
                )
                + self.workers.cancel(job_id)
            )
            if count:
                return count
        return 0

    def cleanup(self, older_than: float, progress: Progress | None = None) -> Cleanup:
        """Drop the failures, ended statuses and history from more than so many seconds ago."""
        before = time.time() - older_than
        failures = [failure.ref for failure in self.failed.find(before=before)]
        return Cleanup(
            self.failed.remove(failures, progress),
            census.expire_statuses(self._store, before),
            self.history.forget(before),
        )
