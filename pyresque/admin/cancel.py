"""Cancelling a job in whatever state it is, and saying so only once it has really ended."""

import time

from pyresque.admin.failures import newest_failures
from pyresque.admin.lookup import RunningJob, running_jobs, status_of
from pyresque.admin.workers import Workers
from pyresque.client.removal import id_prefix_matcher, matcher, remove_from
from pyresque.errors import CancelUnconfirmed, JobCancelled
from pyresque.lifecycle import Verdict
from pyresque.store import cancels, failed, flows, places, scheduled, sessions
from pyresque.store.base import Store
from pyresque.timing import Delays
from pyresque.wire.payload import FLOW_PREFIX, parse
from pyresque.wire.records import State, exception_name


class Cancel:
    """One attempt to cancel the jobs with one id."""

    def __init__(self, store: Store, job_id: str, timeout: float) -> None:
        self._matches = matcher({"id": job_id})
        self._store = store
        self._id = str(job_id)
        self._timeout = timeout
        self._told_to_stop: list[RunningJob] = []
        self._member_prefix = f"{FLOW_PREFIX}{flows.id_for(self._id)}-"
        self._is_flow = False

    def run(self) -> int:
        """Returns how many ended as cancelled, and so not one that completed or failed first."""
        before, failures_before = self._count_cancelled(), failed.size(self._store)
        try:
            self._cancel_everywhere()
            # Jobs can still be moved between queues, and only our own workers heed a cancel.
            if self._told_to_stop or self._is_flow or self._count_cancelled() == before:
                self._cancel_everywhere()
        finally:
            cancels.end(self._store, self._id)
            cancels.end(self._store, self._member_prefix)
        for job in self._told_to_stop:
            if job.claim and sessions.may_still_run(self._store, job.claim.session):
                raise CancelUnconfirmed(
                    f"Job {self._id} will not be retried, but {job.worker} fell silent while "
                    "running it. Unless that worker has died, it stops the job when it is back."
                )
        if self._count_cancelled() == before:
            for job in self._told_to_stop:
                if self._was_killed(job, failures_before):
                    cancels.confirm(self._store, job.queue, job.raw)
        return max(self._count_cancelled() - before, 0)

    def _cancel_everywhere(self) -> None:
        """The places are searched in the order in which a job can pass through them."""
        store = self._store
        cancels.begin(store, self._id)
        scheduled.remove_follower(store, self._id, Verdict.CANCELLED)
        self._cancel_flow()
        self._stop_running_jobs()
        remove_from(store, places.WAITING, None, self._matches, Verdict.CANCELLED)

        deadline, delays = time.monotonic() + self._timeout, Delays(0.01, 0.25)
        while running := self._stop_running_jobs():
            if time.monotonic() > deadline:
                raise CancelUnconfirmed(
                    f"Job {self._id} is still running on {running[0].worker}, unless that worker "
                    "has died. It has been told to stop the job, which will not be retried."
                )
            time.sleep(delays.next())

    def _cancel_flow(self) -> None:
        """From then on it is the flow's jobs that are searched for."""
        flow = flows.id_for(self._id)
        # The flow ends first, or a job of it that a worker cancelled would make it fail.
        self._is_flow |= flows.cancel(self._store, flow)
        if self._is_flow:
            cancels.begin(self._store, self._member_prefix)
            self._matches = id_prefix_matcher(self._member_prefix)

    def _stop_running_jobs(self) -> list[RunningJob]:
        running = list(running_jobs(self._store, self._matches))
        for job in running:
            if job.claim:
                cancels.cancel_claim(self._store, job.claim)
            elif job not in self._told_to_stop:
                self._kill_in_php_worker(job)
            if job not in self._told_to_stop:
                self._told_to_stop.append(job)
        return running

    def _kill_in_php_worker(self, job: RunningJob) -> None:
        payload = parse(job.raw)
        if payload.retries < len(payload.strategy):
            raise CancelUnconfirmed(
                f"Job {self._id} was left running: the PHP worker {job.worker} would retry it "
                "under a new id."
            )
        Workers(self._store).kill_php_job(job.worker)

    def _was_killed(self, job: RunningJob, failures_before: int) -> bool:
        """A PHP worker, or one of 0.1.0, records a job that it kills only as a failure."""
        # php-resque's develop branch has moved its exception into a namespace.
        exception = exception_name(JobCancelled) if job.claim else "DirtyExitException"
        new_failures = newest_failures(self._store, failed.size(self._store) - failures_before)
        kills = (
            one
            for one in new_failures
            if one.job.id == self._id and one.exception.endswith(exception)
        )
        # An earlier attempt may have been told to stop too, and retried instead.
        if any(one.payload and one.payload.retries == parse(job.raw).retries for one in kills):
            return True
        # Before 1.3, php-resque records nothing at all, and leaves the status at "running".
        status = status_of(self._store, job.raw)
        return not job.claim and status is not None and status.state is State.RUNNING

    def _count_cancelled(self) -> int:
        latest = cancels.latest(self._store, self._id)
        return latest.count if latest else 0
