"""`Admin`, which brings the parts of the admin API together."""

import time
from itertools import islice

from msgspec import Struct, structs

from pyresque import config, display
from pyresque.admin import queues
from pyresque.admin.actions import Progress
from pyresque.admin.cancel import Cancel
from pyresque.admin.delayed import DelayedJobs
from pyresque.admin.failures import Failures
from pyresque.admin.flows import Flows
from pyresque.admin.history import Attempt, History
from pyresque.admin.jobs import JobInfo
from pyresque.admin.lookup import JobDetail, Lookup
from pyresque.admin.pauses import Pauses
from pyresque.admin.query import Query
from pyresque.admin.queues import BlockedKey, QueueInfo
from pyresque.admin.recurring import RecurringJobs
from pyresque.admin.search import Search
from pyresque.admin.stored import STATES
from pyresque.admin.workers import Workers
from pyresque.client.resque import Resque
from pyresque.masking import REVEALING, Masker
from pyresque.settings import Settings
from pyresque.store import limits, server, statuses
from pyresque.store.places import Place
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
    if reveal:
        return REVEALING
    return config.load(Settings.read(only=("pyresque_config",)).pyresque_config).masker


class Admin:
    """Safe to share between threads. To enqueue, or to clear a queue, use `resque`.

    Secrets are masked in all that it returns, unless it is to `reveal` them.
    """

    def __init__(self, resque: Resque | None = None, *, reveal: bool = False) -> None:
        self.resque = resque or Resque()
        self.masker = configured_masker(reveal=reveal)
        self._store = self.resque.store
        self.failed = Failures(self._store, self.masker)
        self.workers = Workers(self._store, self.masker)
        self.delayed = DelayedJobs(self._store, self.masker)
        self.cron = RecurringJobs(self.resque, self.masker)
        self.history = History(self._store)
        self.pauses = Pauses(self._store)
        self._lookup = Lookup(self._store, self.masker, self.history)
        self.search = Search(self._store, self.masker, self._lookup)
        self.flows = Flows(self._store, self.masker)

    def revealing(self) -> "Admin":
        """An `Admin` on the same connections that masks nothing."""
        return Admin(self.resque, reveal=True)

    def stats(self) -> Stats:
        totals, each_queue = server.totals(self._store), self.queues()
        workers, working = self.workers.count()
        return Stats(
            processed=totals.processed,
            failed=totals.failed,
            pending=sum(queue.size for queue in each_queue),
            failures=totals.failures,
            delayed=self.delayed.count(),
            blocked=sum(queue.blocked for queue in each_queue),
            workers=workers,
            working=working,
            schedulers=len(self.cron.schedulers()),
            queues=each_queue,
        )

    def queues(self) -> list[QueueInfo]:
        return queues.all_queues(self._store)

    def peek(self, queue: str, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """The queued jobs in their order, and then the blocked ones."""
        return [
            job.masked(self._store, self.masker)
            for job in queues.peek(self._store, queue, limit, offset)
        ]

    def blocked_keys(self) -> list[BlockedKey]:
        """The locks and rate limits that jobs are waiting for."""
        return list(map(self._masked_key, queues.blocked_keys(self._store)))

    def blocked(self, key: str, limit: int = 50, offset: int = 0) -> list[JobInfo]:
        """The jobs that wait for one of those, in the order of their turns."""
        jobs = islice(queues.blocked_jobs(self._store, key, offset), limit)
        return [job.masked(self._store, self.masker) for job in jobs]

    def show(self, job_id: str, *, prefix: str = "") -> JobDetail | None:
        """Where a job is, or how it ended. Its status `prefix` only saves a search for it."""
        return self._lookup.show(job_id, prefix)

    def attempts(self, job_id: str) -> list[Attempt]:
        """They outlive a job that is deleted, which `show` no longer finds."""
        return self._lookup.attempts(job_id)

    def why_not_found(self, job_id: str, *, prefix: str = "") -> str:
        """A sentence for when `show` has returned None."""
        if attempts := self.attempts(job_id):
            return (
                f"Job {job_id} made {display.counted(len(attempts), 'attempt')}, but is no longer "
                "stored. It may have been deleted, or have been taken by a PHP worker."
            )
        has_status = self.status(job_id, prefix=prefix) is not None
        why = " It has a status, so PHP may have dequeued or dropped it." if has_status else ""
        return f"No job has the id {job_id}.{why}"

    def status(self, job_id: str, *, prefix: str = "") -> Status | None:
        """As `Resque.status`, but masked, and under whichever prefix it is."""
        return self._lookup.status(job_id, prefix)

    def cancel(self, job_id: str, timeout: Duration = 15) -> int:
        """Cancel each job with this id, and return how many have ended because of it.

        It waits up to `timeout` for a running job to stop, and then raises `CancelUnconfirmed`.
        """
        return Cancel(self._store, job_id, seconds(timeout)).run()

    def why_not_cancelled(self, job_id: str) -> str:
        """A sentence for when `cancel` has returned 0."""
        if ended := self._lookup.ended(job_id):
            return f"Too late: job {job_id} has already ended as {ended.state}."
        return f"No job with the id {job_id} is scheduled, blocked, queued or running."

    def cleanup(self, older_than: Duration, progress: Progress | None = None) -> Cleanup:
        """Drop the failures, ended statuses and history from more than so many seconds ago."""
        before = time.time() - seconds(older_than)
        old_failures = Query(states=STATES[Place.FAILED], before=before)
        return Cleanup(
            self.search.act("delete", old_failures, progress),
            statuses.delete_ended(self._store, before),
            self.history.forget(before),
        )

    def _masked_key(self, blocked: BlockedKey) -> BlockedKey:
        """A lock's key is made of a job's arguments, which say whether it is a secret."""
        job = limits.first_job(self._store, to_bytes(blocked.key))
        return structs.replace(blocked, key=self.masker.text(blocked.key, job and job.raw))
