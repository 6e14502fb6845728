"""The runner's side of a stop. The worker asks for one, and kills the runner if it takes too long.

Only a process can be stopped safely, so a stop ends the runner. The exception is there for the
job's `finally`. The one stop that costs no runner is that of a task which leaves nothing behind.
"""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from types import FrameType

from pyresque.jobs.context import ENDED, BatchRun, JobRun, running
from pyresque.process import forking
from pyresque.runner import interrupting, leftovers, stacks
from pyresque.runner.retirement import Retirement
from pyresque.runner.shared import RunnerConfig, wake_worker
from pyresque.runner.slots import Slots
from pyresque.runner.stop import GRACE, JobStopped, Stop, StopReason, StopState
from pyresque.runner.watched import EVERY_JOB, STOP_REQUEST, STOP_SIGNAL, WatchedJobs

_SHORT_TIMEOUT = 0.1  # the worker looks at the deadlines no more often than this
_BLOCKING_TASK, _BLOCKED_LOOP = 0.1, 0.5
_LOOK_AT_LEFTOVERS_EVERY = 0.02


class Stopper:
    def __init__(
        self, config: RunnerConfig, watched: WatchedJobs, slots: Slots, retirement: Retirement
    ) -> None:
        self._unreported: set[int] = set()
        """The stopped jobs that the worker watches until their outcome is in Redis."""
        self._state, self._watched = config.state, watched
        self._slots, self._retirement = slots, retirement
        self._is_alone = config.settings.concurrency == 1
        self._jobs: dict[int, JobRun] = {}
        self._asked: dict[int, JobRun] = {}
        self._early: dict[int, int] = {}
        """Reasons for the claims that have not reached `_jobs` yet, and for `EVERY_JOB`."""
        self._stack_pipe: stacks.StackPipe | None = None
        self._is_handling = False

    def listen(self, requests_fd: int, stack_pipe: stacks.StackPipe) -> None:
        self._requests_fd, self._stack_pipe = requests_fd, stack_pipe
        signal.signal(STOP_SIGNAL, self._on_signal)

    def add(self, job: JobRun) -> None:
        number = job.claim.number
        self._jobs[number] = job
        if self._early and (reason := self._early.pop(number, self._early.get(EVERY_JOB))):
            self.ask(number, reason)

    def watch(self, job: JobRun, timeout: float, has_lock: bool) -> None:
        entry = self._watched.add(job.claim.number)
        entry.has_lock, entry.timeout, entry.is_gathering = has_lock, timeout, False
        entry.due = time.monotonic() + timeout if timeout else 0
        if 0 < timeout < _SHORT_TIMEOUT and self._stack_pipe:
            wake_worker()

    def watch_batch(self, batch: BatchRun, has_lock: bool) -> None:
        """While it gathers its jobs. `watch` follows when its handler is called."""
        self.add(batch)
        entry = self._watched.add(batch.claim.number)
        entry.has_lock, entry.is_gathering = has_lock, True

    def watch_member(self, batch: BatchRun, job: JobRun) -> None:
        self._watched.add(job.claim.number).batch = batch.claim.number

    def forget(self, job: JobRun) -> None:
        number = job.claim.number
        del self._jobs[number]
        if entry := self._watched.by_number.get(number):
            self._asked.pop(number, None)
            if (stop := job.stop or entry.stop).state and not isinstance(job, BatchRun):
                entry.has_lock, entry.batch = False, 0
                entry.stop.begin(stop.reason, stop.timeout).advance(StopState.RECORDING)
                self._unreported.add(number)
            else:
                self._watched.remove(number)

    def forget_reported(self) -> None:
        if self._unreported:
            still = {outcome.claim.number for outcome in self._slots.unreported()}
            for number in self._unreported - still:
                self._watched.remove(number)
            self._unreported &= still

    def ask(self, number: int, reason: int) -> None:
        """`deliver` then reaches the job."""
        if number == EVERY_JOB:
            self._early[EVERY_JOB] = reason
            for other in list(self._jobs):
                self.ask(other, reason)
        elif (job := self._jobs.get(number)) is None:
            if number in self._slots.running or number > self._state.last_claim:
                self._early[number] = reason
        elif isinstance(batch := job.runs_on, BatchRun):
            # The call goes on while any job still needs it, and this one's result is dropped.
            if reason == StopReason.CANCEL:
                job.stop = job.stop or self._begin(job, reason)
                if batch.runs_on and all(member.stop for member in batch.members):
                    self.ask(batch.claim.number, reason)
        elif not job.stop and job.runs_on is not ENDED:
            self._begin(job, reason).reason = reason  # a timeout may yet be put off, but no other
            self._asked[number] = job
            if job.runs_on is None:  # it has not started, and now never will
                self._fix_verdict(job)
        elif not job.stop:  # it has ended by itself, but its outcome may hang
            self._begin(job, reason).advance(StopState.RECORDING)

    def deliver(self, frame: FrameType | None) -> None:
        """Try to reach each job that is still to be stopped. `frame` is where this thread was."""
        should_raise = False
        with interrupting.lock:
            for job in list(self._asked.values()):
                if job.runs_on is ENDED:
                    self._advance(job, StopState.RECORDING)
                elif isinstance(job.runs_on, asyncio.Task):
                    should_raise |= self._deliver_to_task(job, job.runs_on, frame)
                elif isinstance(job.runs_on, int):
                    should_raise |= self._deliver_to_thread(job, job.runs_on, frame)
        if should_raise:
            raise JobStopped

    def stop_here(self, job: JobRun, reason: StopReason) -> None:
        """For a job that has reached a point at which it agrees to stop."""
        try:
            interrupting.lock.acquire()
            self._begin(job, reason)
            self._unwind(job, stacks.of_frame(sys._getframe()))
        finally:
            interrupting.lock.release()
        raise JobStopped

    async def has_ended(self, job: JobRun) -> bool:
        """For a stopped job that has unwound. If not, it is left to end with the runner."""
        if job.handler.stops_itself:
            return True
        deadline = time.monotonic() + GRACE
        while not self._is_alone and time.monotonic() < deadline:
            if job.leftovers is None or job.leftovers.have_ended():
                return True
            await asyncio.sleep(_LOOK_AT_LEFTOVERS_EVERY)
        self._end_runner()
        self._advance(job, StopState.LEFT)
        return False

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        if self._is_handling:
            return  # the worker sends it again for as long as any stop is only asked
        self._is_handling = True
        try:
            with contextlib.suppress(BlockingIOError):
                while data := os.read(self._requests_fd, STOP_REQUEST.size):
                    self.ask(*STOP_REQUEST.unpack(data))
                    self._state.stop_requests_read += 1
            self.deliver(frame)
        finally:
            self._is_handling = False

    def _deliver_to_thread(self, job: JobRun, thread_id: int, frame: FrameType | None) -> bool:
        """Returns whether the job is on this very thread, where the caller must do the raising."""
        self._fix_verdict(job)
        self._end_runner()
        is_here = thread_id == threading.get_ident()
        stack = stacks.of_frame(frame if is_here else sys._current_frames().get(thread_id))
        if not (self._is_alone or interrupting.is_safe(stack)):
            interrupting.check_before_logging_and_waiting(self._stop_if_asked)
            if not job.stop.stack:  # it may never get any further
                self._note_stack(job, stack)
            _terminate_subprocesses(job)
            return False
        if not is_here:
            interrupting.interrupt(thread_id)  # at once, before the thread can move on
        self._unwind(job, stack)
        return is_here

    def _stop_if_asked(self) -> None:
        job = (here := running.get(None)) and _whole(here)
        if job and job.stop and job.runs_on == threading.get_ident():
            try:
                interrupting.lock.acquire()
                if job.stop.state == StopState.ASKED and not leftovers.is_unwatched():
                    self.stop_here(job, job.stop.reason)
            finally:
                interrupting.lock.release()

    def _deliver_to_task(
        self, job: JobRun, task: asyncio.Task[object], frame: FrameType | None
    ) -> bool:
        """A task that does not await cannot be cancelled, so it is interrupted as a thread is."""
        entry, here = self._watched.add(job.claim.number), running.get(None)
        is_late = time.monotonic() > entry.stop.since + _BLOCKING_TASK
        if not (is_late and here and _whole(here) is job):
            task.get_loop().call_soon_threadsafe(self._cancel_task, job, task)
            return False
        entry.blocks_event_loop = True
        self._end_runner()
        if not (self._is_alone or interrupting.is_safe(stacks.of_frame(frame))):
            return False
        self._unwind(job, stacks.of_frame(frame))
        if asyncio.current_task(task.get_loop()) is not task:
            task.cancel()  # it is a task of the job's that blocks
        return True

    def _cancel_task(self, job: JobRun, task: asyncio.Task[object]) -> None:
        """This runs on the event loop, between two steps of the job."""
        if job.runs_on is not task or not self._asked.pop(job.claim.number, None):
            return
        entry, now = self._watched.add(job.claim.number), time.monotonic()
        lost_time = now - min(entry.stop.since, self._state.loop_heartbeat or now)
        is_timeout = entry.stop.reason == StopReason.TIMEOUT
        if is_timeout and lost_time > _BLOCKED_LOOP and not entry.blocks_event_loop:
            # Another job kept the event loop from turning, which is not this job's time.
            entry.due, entry.stop = now + min(lost_time, entry.timeout), Stop()
        else:
            self._unwind(job, stacks.of_task(task))
            task.cancel()

    def _end_runner(self) -> None:
        if self._is_alone:
            forking.adopt_orphans()  # as the job unwinds, it may kill their parents
        self._retirement.after_stop()

    def _begin(self, job: JobRun, reason: int) -> Stop:
        entry = self._watched.add(job.claim.number)
        return entry.stop.begin(reason, entry.timeout)

    def _fix_verdict(self, job: JobRun) -> None:
        if not job.stop:
            job.stop = self._watched.add(job.claim.number).stop
            if self._is_alone and not job.handler.stops_itself:
                self._end_runner()
        for member in job.members if isinstance(job, BatchRun) else ():
            member.stop = member.stop or Stop().begin(job.stop.reason, job.stop.timeout)

    def _unwind(self, job: JobRun, stack: stacks.Stack) -> None:
        self._fix_verdict(job)
        self._advance(job, StopState.UNWINDING)
        _terminate_subprocesses(job)
        self._note_stack(job, stack)

    def _note_stack(self, job: JobRun, stack: stacks.Stack) -> None:
        if job.handler.stops_itself:  # it works in another process, and this stack only waits
            return
        text = stacks.formatted(stack)
        for one in (job, *(job.members if isinstance(job, BatchRun) else ())):
            one.stop.stack = text
        if self._stack_pipe:
            self._stack_pipe.write_stopped_job(job.claim.number, text)

    def _advance(self, job: JobRun, state: StopState) -> None:
        self._asked.pop(job.claim.number, None)
        self._watched.add(job.claim.number).stop.advance(state)


def _terminate_subprocesses(job: JobRun) -> None:
    """The job may be waiting for one, where no exception can reach it."""
    if job.leftovers and not job.handler.stops_itself:
        job.leftovers.subprocesses.send(signal.SIGTERM)


def _whole(job: JobRun) -> JobRun:
    """The job, or the batch that it is in."""
    return job.runs_on if isinstance(job.runs_on, BatchRun) else job
