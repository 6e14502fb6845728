"""Cancelling a job in whatever state it is, and saying so only once it has really ended."""

import math
import time
from collections.abc import Iterator

from msgspec import Struct

from pyresque.client import requests
from pyresque.client.removal import id_prefix_matcher, matcher
from pyresque.errors import CancelUnconfirmed
from pyresque.lifecycle import Verdict
from pyresque.process import php_processes
from pyresque.store import cancels, failed, flows, places, scheduled, sessions, statuses
from pyresque.store.base import Store
from pyresque.store.places import Page, Place, Position, Walk
from pyresque.store.sessions import HeldJob
from pyresque.timing import Delays
from pyresque.wire.payload import FLOW_PREFIX, parse
from pyresque.wire.records import FailureRecord, State, to_text

TIMEOUT = 15
"""The usual seconds to wait for a running job to stop."""


class _InPhp(Struct, frozen=True):
    queue: bytes
    raw: bytes


class Cancel:
    """One attempt to cancel the jobs with one id, or else `only_flow` of those under that token."""

    def __init__(self, store: Store, job_id: str, timeout: float, only_flow: str = "") -> None:
        self._matchers = [] if only_flow else [matcher({"id": job_id})]
        self._only_flow = only_flow
        self._store = store
        self._id = str(job_id)
        self._timeout = timeout
        self._told_to_stop: dict[HeldJob | _InPhp, str] = {}
        """Each with its worker."""
        self._member_prefixes: list[str] = []

    def run(self) -> int:
        """Returns how many ended as cancelled, and so not one that completed or failed first."""
        before = self._count_cancelled()
        try:
            for wait in self.steps():
                time.sleep(wait)
        finally:
            self.end()
        return max(self._count_cancelled() - before, 0)

    def steps(self) -> Iterator[float]:
        """Each is short, and gives the seconds to wait before the next. Call `end` afterwards."""
        before, failures_before = self._count_cancelled(), failed.size(self._store)
        if before and not self._only_flow:  # that cancel may have ended a flow, and then died
            self._search_for_members(flows.id_for_token(self._id))
        yield from self._cancel_everywhere()
        # Jobs can still be moved between queues, and only our own workers heed a cancel.
        if self._told_to_stop or self._member_prefixes or self._count_cancelled() == before:
            yield from self._cancel_everywhere()
        for job, worker in self._told_to_stop.items():
            if isinstance(job, HeldJob) and sessions.may_still_run(self._store, job.session):
                raise CancelUnconfirmed(
                    f"Job {self._id} will not be retried, but {worker} fell silent while "
                    "running it. Unless that worker has died, it stops the job when it is back."
                )
        if self._count_cancelled() == before:
            for job in self._told_to_stop:
                if isinstance(job, _InPhp) and self._was_killed(job, failures_before):
                    cancels.confirm(self._store, job.queue, job.raw)

    def end(self) -> None:
        for name in (*([] if self._only_flow else [self._id]), *self._member_prefixes):
            cancels.end(self._store, name)

    def _cancel_everywhere(self) -> Iterator[float]:
        """The places are searched in the order in which a job can pass through them."""
        store = self._store
        if not self._only_flow:
            cancels.begin(store, self._id)
            yield from (0 for _ in requests.carry_out(store))  # one of them may be for this job
            scheduled.remove_follower(store, self._id, Verdict.CANCELLED)
        self._cancel_flows()
        self._stop_running_jobs()
        yield from self._remove_waiting_jobs()

        deadline, delays = time.monotonic() + self._timeout, Delays(0.01, 0.25)
        while workers := self._stop_running_jobs():
            if time.monotonic() > deadline:
                raise CancelUnconfirmed(
                    f"Job {self._id} is still running on {workers[0]}, unless that worker "
                    "has died. It has been told to stop the job, which will not be retried."
                )
            yield delays.next()

    def _remove_waiting_jobs(self) -> Iterator[float]:
        """A push at the head of a list, as fair turns make, moves a job from where it was seen."""
        store, deadline = self._store, math.inf
        while time.monotonic() < deadline:
            walk = Walk(store, places.WAITING)
            for _ in places.remove_by_page(store, walk, self._matches_entry, Verdict.CANCELLED):
                yield 0
            if not walk.has_missed:
                return
            deadline = min(deadline, time.monotonic() + TIMEOUT)
        raise CancelUnconfirmed(f"Job {self._id} keeps moving in its queue. Try again.")

    def _cancel_flows(self) -> None:
        """From then on their jobs are searched for too."""
        of_token = (flow.id for flow in flows.of_token(self._store, self._id))
        for flow in [self._only_flow] if self._only_flow else of_token:
            # The flow ends first, or a job of it that a worker cancelled would make it fail.
            if flows.cancel(self._store, flow):
                self._search_for_members(flow)
        for prefix in self._member_prefixes:
            cancels.begin(self._store, prefix)

    def _search_for_members(self, flow: str) -> None:
        self._member_prefixes.append(prefix := f"{FLOW_PREFIX}{flow}-")
        self._matchers.append(id_prefix_matcher(prefix))

    def _matches_entry(self, page: Page, at: int) -> bool:
        return self._matches(page.job(at)[1])

    def _matches(self, raw: bytes) -> bool:
        return any(matches(raw) for matches in self._matchers)

    def _stop_running_jobs(self) -> list[str]:
        """Returns the workers that have one."""
        workers = []
        for page, at in Walk(self._store, [Place.RUNNING]).matching(self._matches):
            job: HeldJob | _InPhp
            workers.append(worker := str(page.worker))
            if page.claims:
                job = HeldJob(to_text(page.name), page.claims[at], *page.job(at))
                cancels.cancel_claim(self._store, job)
            elif self._told_to_stop.get(job := _InPhp(*page.job(at))) != worker:
                self._kill_in_php_worker(worker, job)
            self._told_to_stop[job] = worker
        return workers

    def _kill_in_php_worker(self, worker: str, job: _InPhp) -> None:
        payload = parse(job.raw)
        if payload.retries < len(payload.strategy):
            raise CancelUnconfirmed(
                f"Job {self._id} was left running: the PHP worker {worker} would retry it "
                "under a new id."
            )
        php_processes.kill_job(php_processes.reach(worker))

    def _was_killed(self, job: _InPhp, failures_before: int) -> bool:
        """A PHP worker records a job that it kills only as a failure."""
        store, start = self._store, Position(Place.FAILED, b"", failures_before)
        for page in Walk(store, [Place.FAILED], is_forward=True, start=start):
            for record in map(FailureRecord.parse, page.entries):
                # php-resque's develop branch has moved its exception into a namespace.
                is_kill = str(record.exception).endswith("DirtyExitException")
                if is_kill and matcher({"id": self._id})(bytes(record.payload)):
                    return True
        # Before 1.3, php-resque records nothing at all, and leaves the status at "running".
        status = statuses.of_payload(store, job.raw)
        return status is not None and status.state is State.RUNNING

    def _count_cancelled(self) -> int:
        latest = cancels.latest(self._store, self._id)
        return latest.count if latest else 0
