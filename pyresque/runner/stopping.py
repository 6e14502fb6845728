"""The one way to stop a running job: for a timeout, a cancel, a shutdown or a lost lease.

The worker decides, and sends a signal. The handler here raises inside the job, so that its
`finally` runs. The verdict is fixed from then on, whatever the job does with the exception. If the
job does not end, the worker replaces the runner and kills it.
"""

import asyncio
import contextlib
import faulthandler
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from enum import IntEnum
from types import FrameType
from typing import Any

from msgspec import Struct

from pyresque.errors import DirtyExit, JobCancelled, JobTimeout
from pyresque.jobs.context import BatchRun, JobRun, current_owner
from pyresque.jobs.definition import Policy
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.helpers import InterruptibleCall, JobStopped, interrupt_lock
from pyresque.runner.shared import RunnerState, wake_worker
from pyresque.runner.watched import (
    EVERY_JOB,
    STACKS_SIGNAL,
    STOP_REQUEST,
    STOP_SIGNAL,
    WatchedJob,
    WatchedJobs,
)
from pyresque.wire.payload import Payload

GRACE = 2
"""Seconds that a job has to end once it is stopped."""

_SHORT_TIMEOUT = 0.1
_BLOCKED_LOOP = 0.5
_LONGEST_STACK = 3000  # so that it goes through a pipe in one piece


class StopReason(IntEnum):
    TIMEOUT = 1
    CANCEL = 2
    SHUTDOWN = 3
    LEASE_AT_RISK = 4
    LEASE_EXPIRED = 5


class Stop(Struct):
    reason: StopReason
    timeout: float = 0
    stack: str = ""
    """Where the job was when the stop began."""

    def ending(self, claim: Claim, payload: Payload, policy: Policy) -> BaseException | Outcome:
        error: BaseException
        match self.reason:
            case StopReason.TIMEOUT:
                error = JobTimeout(f"Job ran past its timeout of {self.timeout:g} s")
            case StopReason.CANCEL:
                error = JobCancelled("Job was cancelled by an operator")
            case StopReason.SHUTDOWN if payload.retry_state.checkpoint is not None:
                return Outcome(claim, Verdict.REQUEUE, claim.raw)
            case StopReason.SHUTDOWN if policy.requeue_on_shutdown:
                return Outcome(claim, Verdict.REQUEUE, b"")
            case StopReason.SHUTDOWN:
                error = DirtyExit("Job exited abnormally (cut off by a shutdown)")
            case _:
                error = DirtyExit("Job exited abnormally (its worker could not renew its lease)")
        if self.stack:
            error.add_note(f"The job was at:\n{self.stack.rstrip()}")
        return error


class Stopper:
    def __init__(self, state: RunnerState, watched: WatchedJobs) -> None:
        self.jobs: dict[int, JobRun] = {}
        self.early_stops: dict[int, StopReason] = {}
        """For claims that have not reached `jobs` yet, and for `EVERY_JOB`."""
        self._state = state
        self._watched = watched
        self._requests_fd = self._stacks_fd = -1
        self._waiting_for_loop: dict[int, tuple[StopReason, float]] = {}
        self._is_handling = False

    def listen(self, requests_fd: int, stacks_fd: int) -> None:
        self._requests_fd, self._stacks_fd = requests_fd, stacks_fd
        signal.signal(STOP_SIGNAL, self._on_signal)
        signal.signal(STACKS_SIGNAL, self._write_task_stacks)
        # This one is written in C, so it answers even while a job holds the GIL.
        faulthandler.register(STACKS_SIGNAL, stacks_fd, all_threads=True, chain=True)

    def watch(self, job: JobRun, timeout: float, has_lock: bool) -> None:
        entry = self._watched.add(job.claim.number)
        entry.has_lock, entry.timeout, entry.is_gathering = has_lock, timeout, False
        entry.due = time.monotonic() + timeout if timeout else 0
        if 0 < timeout < _SHORT_TIMEOUT and self._requests_fd >= 0:
            wake_worker()

    def watch_batch(self, batch: BatchRun, has_lock: bool) -> None:
        """While it gathers its jobs. `watch` follows when its handler is called."""
        self.jobs[batch.claim.number] = batch
        entry = self._watched.add(batch.claim.number)
        entry.has_lock, entry.is_gathering = has_lock, True

    def watch_member(self, batch: BatchRun, job: JobRun) -> None:
        self._watched.add(job.claim.number).batch = batch.claim.number

    def forget(self, job: JobRun) -> None:
        del self.jobs[job.claim.number]
        if self._watched.by_number:
            self._watched.remove(job.claim.number)

    def add(self, job: JobRun) -> None:
        self.jobs[job.claim.number] = job
        if self.early_stops and (
            reason := self.early_stops.pop(job.claim.number, self.early_stops.get(EVERY_JOB))
        ):
            job.stop = Stop(reason)

    def has_stopped(self, job: JobRun) -> None:
        """Nothing of the job runs any more, so the worker has no cause to kill the runner."""
        if entry := self._watched.by_number.get(job.claim.number):
            entry.is_asked_to_stop, entry.stopping_since, entry.due = False, 0, 0

    def stop_every_job(self, reason: StopReason) -> bool:
        self.early_stops[EVERY_JOB] = reason
        return any([self._request(job, reason) for job in list(self.jobs.values())])  # noqa: C419

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        if self._is_handling:
            return  # the worker sends it again until its requests are read
        self._is_handling, should_raise = True, False
        try:
            for number, reason in self._read_requests():
                if number == EVERY_JOB:
                    should_raise |= self.stop_every_job(reason)
                elif job := self.jobs.get(number):
                    should_raise |= self._request(job, reason)
                elif reason is StopReason.CANCEL:
                    self.early_stops[number] = reason
                self._state.stop_requests_read += 1
            should_raise |= self._stop_job_that_blocks_loop()
        finally:
            self._is_handling = False
        if should_raise:
            raise JobStopped

    def _read_requests(self) -> Iterator[tuple[int, StopReason]]:
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self._requests_fd, STOP_REQUEST.size):
                number, reason = STOP_REQUEST.unpack(data)
                yield number, StopReason(reason)

    def _request(self, job: JobRun, reason: StopReason) -> bool:
        """Returns whether the job is on this thread, and so the caller must raise `JobStopped`."""
        number, runs_on = job.claim.number, job.runs_on
        if job.stop or number in self._waiting_for_loop:
            return False
        if isinstance(runs_on, BatchRun):
            return reason is StopReason.CANCEL and self._cancel_in_batch(job, runs_on)
        if isinstance(runs_on, asyncio.Task):
            self._watched.add(number).is_asked_to_stop = True
            self._waiting_for_loop[number] = reason, time.monotonic()
            runs_on.get_loop().call_soon_threadsafe(self._cancel_task, job)
            return False
        with interrupt_lock:
            if runs_on is None:  # it has not started, and now never will
                job.stop = Stop(reason)
                return False
            if runs_on is ENDED or runs_on.is_over:
                self.has_stopped(job)
                return False
            self._begin(job, reason, _thread_stack(runs_on))
            return bool(runs_on.interrupt())

    def _cancel_in_batch(self, job: JobRun, batch: BatchRun) -> bool:
        """The call goes on while any job still needs it, and this one's result is dropped."""
        job.stop = Stop(StopReason.CANCEL)
        is_needless = batch.runs_on and all(member.stop for member in batch.members)
        return bool(is_needless) and self._request(batch, StopReason.CANCEL)

    def _cancel_task(self, job: JobRun) -> None:
        """This runs on the event loop, between two steps of the job."""
        if (request := self._waiting_for_loop.pop(job.claim.number, None)) is None:
            return None
        if not isinstance(task := job.runs_on, asyncio.Task):
            return self.has_stopped(job)
        reason, asked_at = request
        now, entry = time.monotonic(), self._watched.add(job.claim.number)
        lost_time = now - min(asked_at, self._state.loop_heartbeat or asked_at)
        if reason is StopReason.TIMEOUT and lost_time > _BLOCKED_LOOP:
            # Another job kept the event loop from turning, which is not this job's time.
            entry.due, entry.is_asked_to_stop = now + min(lost_time, entry.timeout), False
            return None
        self._begin(job, reason, _task_stack(task))
        task.cancel()
        return None

    def _stop_job_that_blocks_loop(self) -> bool:
        """A task that does not await cannot be cancelled, so it is interrupted as a thread is."""
        job = current_owner()
        if job and isinstance(job.runs_on, BatchRun):  # in the hooks of one of its jobs
            job = job.runs_on
        request = job and self._waiting_for_loop.get(job.claim.number)
        if not (job and request and isinstance(job.runs_on, asyncio.Task)):
            return False
        reason, asked_at = request
        if time.monotonic() - asked_at < _BLOCKED_LOOP / 5:
            return False
        del self._waiting_for_loop[job.claim.number]
        self._begin(job, reason, _format(_frames_of(sys._getframe()))).blocks_event_loop = True
        if asyncio.current_task(job.runs_on.get_loop()) is not job.runs_on:
            job.runs_on.cancel()  # it is one of the job's own tasks that blocks
        return True

    def _begin(self, job: JobRun, reason: StopReason, stack: str) -> WatchedJob:
        entry = self._watched.add(job.claim.number)
        job.stop = Stop(reason, entry.timeout, stack)
        for member in job.members if isinstance(job, BatchRun) else ():
            member.stop = member.stop or job.stop
        entry.is_asked_to_stop, entry.stopping_since = True, time.monotonic()
        self._tell_worker(json.dumps([job.claim.number, reason, entry.timeout, stack]) + "\n")
        if job.helpers:
            job.helpers.begin_stop()
        return entry

    def _write_task_stacks(self, *_: object) -> None:
        with contextlib.suppress(RuntimeError):  # no event loop is running
            for task in list(asyncio.all_tasks())[:10]:
                self._tell_worker(f"Task (most recent call last):\n{_task_stack(task)}")

    def _tell_worker(self, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._stacks_fd, text.encode(errors="backslashreplace"))


ENDED: Any = object()
"""What a job runs on once its task has left the job's own code."""


def _frames_of(frame: FrameType | None) -> list[FrameType]:
    return [one for one, _ in traceback.walk_stack(frame)][::-1] if frame else []


def _thread_stack(call: InterruptibleCall) -> str:
    return _format(_frames_of(sys._current_frames().get(call.thread_id or 0)))


def _task_stack(task: asyncio.Task[Any]) -> str:
    frames: list[FrameType] = []
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        frames.append(frame)
        awaited = awaited.cr_await
    return _format(frames)


def _format(frames: list[FrameType]) -> str:
    """Only the frames below the last one of pyresque's that called the app."""
    is_ours = [frame.f_globals.get("__name__", "").startswith("pyresque.") for frame in frames]
    while is_ours and is_ours[-1]:
        del is_ours[-1], frames[-1]
    first = max((at + 1 for at, ours in enumerate(is_ours) if ours), default=0)
    stack = traceback.StackSummary.extract((frame, frame.f_lineno) for frame in frames[first:])
    return "".join(stack.format())[-_LONGEST_STACK:]
