"""`Admin`, which brings the parts of the admin API together."""

import time
from functools import cached_property

from msgspec import Struct, structs

from pyresque import config, display
from pyresque.admin import lookup, queues
from pyresque.admin.delayed import DelayedJobs
from pyresque.admin.failures import FAILED, Failures
from pyresque.admin.flows import Flows
from pyresque.admin.history import History
from pyresque.admin.jobs import JobInfo
from pyresque.admin.pauses import Pauses
from pyresque.admin.query import Query
from pyresque.admin.queues import BlockedKey, QueueInfo
from pyresque.admin.recurring import RecurringJobs
from pyresque.admin.search import Progress, Search, in_queue
from pyresque.admin.stored import Reader
from pyresque.admin.workers import Workers
from pyresque.client.cancel import TIMEOUT, Cancel
from pyresque.client.resque import Resque
from pyresque.masking import REVEALING, Masker
from pyresque.settings import Settings
from pyresque.store import holds, requests, runnable, server, statuses
from pyresque.store.runnable import Runnable
from pyresque.timing import Duration, seconds
from pyresque.wire.records import Status, to_bytes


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


def configured_masker(*, reveal: bool = False) -> Masker:
    return REVEALING if reveal else _configuration().masker


def _configuration() -> config.Config:
    return config.load(Settings.read(only=("pyresque_config",)).pyresque_config)


class Admin:
    """Safe to share between threads. To enqueue, or to clear a queue, use `resque`.

    Secrets are masked in all that it returns, unless it is to `reveal` them.
    """

    def __init__(self, resque: Resque | None = None, *, reveal: bool = False) -> None:
        self.resque = resque or Resque()
        self._store = store = self.resque.store
        reader = Reader(store, configured_masker(reveal=reveal))
        self.search = Search(reader)
        self.failed = Failures(store, self.search)
        self.delayed = DelayedJobs(store, self.search)
        self.flows = Flows(store, self.search)
        self.cron = RecurringJobs(store, self.search)
        self.workers = Workers(store, reader)
        self.history = History(store)
        self.pauses = Pauses(store)

    @cached_property
    def thresholds(self) -> config.Thresholds:
        """`[alerts]`, for the checks."""
        return _configuration().thresholds

    def revealing(self) -> "Admin":
        """An `Admin` on the same connections that masks nothing."""
        return Admin(self.resque, reveal=True)

    def stats(self) -> Stats:
        totals, each_queue = server.totals(self._store), self.queues()
        workers = [worker for worker in self.workers.all(with_jobs=False) if worker.is_alive]
        return Stats(
            processed=totals.processed,
            failed=totals.failed,
            pending=sum(queue.size for queue in each_queue),
            failures=totals.failures,
            delayed=self.delayed.count(),
            blocked=sum(queue.blocked for queue in each_queue),
            workers=len(workers),
            working=sum(worker.running > 0 for worker in workers),
            schedulers=len(self.cron.schedulers()),
            queues=each_queue,
        )

    def queues(self) -> list[QueueInfo]:
        return queues.all_queues(self._store, self.search)

    def runnable(self, *queues: str) -> Runnable:
        """The work to scale workers by. `queues` are names or patterns, by default all."""
        return runnable.count(self._store, queues or ["*"])

    def peek(self, queue: str, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """The queued jobs in their order, and then the blocked ones."""
        return self.search.page(in_queue(queue), limit, offset)

    def blocked_keys(self) -> list[BlockedKey]:
        """The locks and rate limits that jobs are waiting for."""
        return queues.blocked_keys(self._store, self.search)

    def blocked(self, key: str, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """The jobs that wait for one of those, in the order of their turns."""
        return self.search.page(Query(blocked_by=key), limit, offset)

    def lift_hold(self, key: str) -> bool:
        """End the hold on a class or a rate key now. False if there is none."""
        hold = holds.PREFIX + to_bytes(key).removeprefix(holds.PREFIX)
        holding = holds.holding(self._store)
        alike = (one for one in holding if one.lower() == hold.lower())  # as PHP finds a class
        return holds.lift(self._store, hold if hold in holding else next(alike, hold))

    def show(self, job_id: str, *, prefix: str = "") -> JobInfo | None:
        """Where a job is, or how it ended. Its status `prefix` only saves a search for it."""
        return lookup.show(self.search.reader(), job_id, prefix)

    def why_not_found(self, job_id: str, *, prefix: str = "") -> str:
        """A sentence for when `show` has returned None."""
        if attempts := self.history.attempts(job_id):
            return (
                f"Job {job_id} made {display.counted(len(attempts), 'attempt')}, but is no longer "
                "stored. It may have been deleted, or have been taken by a PHP worker."
            )
        why = "Only a whole id finds a job, and an untracked one leaves no trace once complete."
        if status := self.status(job_id, prefix=prefix):
            why = f"Its status reads {status.state.name.lower()}, so PHP may have dropped it."
            if requests.count(self._store):
                why = "It may be among PHP's requests, which wait for a worker or a scheduler."
        return f"No job has the id {job_id}. {why}"

    def status(self, job_id: str, *, prefix: str = "") -> Status | None:
        """As `Resque.status`, but masked, and under whichever prefix it is."""
        return lookup.status(self.search.reader(), job_id, prefix)

    def cancel(self, job_id: str, timeout: Duration = TIMEOUT) -> int:
        """Cancel each job with this id, and return how many have ended because of it.

        It waits up to `timeout` for a running job to stop, and then raises `CancelUnconfirmed`.
        """
        return Cancel(self._store, job_id, seconds(timeout)).run()

    def why_not_cancelled(self, job_id: str) -> str:
        """A sentence for when `cancel` has returned 0."""
        if ended := lookup.ended(self.search.reader(), job_id):
            return f"Too late: job {job_id} has already ended as {ended.state}."
        return f"No job with the id {job_id} is scheduled, blocked, queued or running."

    def cleanup(self, older_than: Duration, progress: Progress | None = None) -> Cleanup:
        """Drop the failures, ended statuses and history from more than so many seconds ago."""
        before = time.time() - seconds(older_than)
        old_failures = structs.replace(FAILED, before=before)
        return Cleanup(
            self.search.act("delete", old_failures, progress),
            statuses.delete_ended(self._store, before),
            self.history.forget(before),
        )
