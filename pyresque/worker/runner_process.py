"""The worker's handle on one runner: starting it, stopping its jobs, and killing it if need be."""

import contextlib
import json
import math
import os
import re
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from pyresque.errors import DirtyExit
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process import forking, signals
from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.main import main
from pyresque.runner.shared import Phase, Replacement, RunnerConfig
from pyresque.runner.stopping import GRACE, Stop, StopReason
from pyresque.runner.watched import (
    EVERY_JOB,
    STACKS_SIGNAL,
    STOP_REQUEST,
    STOP_SIGNAL,
    WatchedJob,
    WatchedJobs,
)
from pyresque.wire.payload import Payload
from pyresque.worker.heartbeat import Session
from pyresque.worker.timers import Timers

_TIME_TO_WRITE_STACKS = 0.05


@dataclass
class _Request:
    stop: Stop
    serial: int
    sent_at: float


class RunnerProcess:
    def __init__(self, session: Session, configure: Callable[[Session, int], RunnerConfig]) -> None:
        self.session = session
        self.pid = 0
        self.exit_code: int | None = None
        self.started_at = time.monotonic()
        self.timers = Timers()
        self.killed_for: str | None = None
        self._lifeline = forking.Lifeline()
        wakeup_fd, self._wakeups = _pipe()
        self._stop_requests_fd, self._stop_requests = _pipe()
        self._stacks, self._stacks_fd = _pipe()
        self._config = configure(session, wakeup_fd)
        self.orders, self.state = self._config.orders, self._config.state
        self._watched = WatchedJobs(self._config)
        self._has_stuck_job = False
        self._requests: dict[int, _Request] = {}
        self._requests_sent = 0
        self._begun: dict[int, Stop] = {}
        self._watched_at_end: dict[int, WatchedJob] = {}

    def start(self, inheritance: forking.Inheritance, detach: Callable[[], None]) -> None:
        """In the runner, `detach` closes what is the worker's."""

        def run() -> int:
            self._lifeline.attach()
            detach()
            for descriptor in (self._wakeups, self._stop_requests, self._stacks):
                os.close(descriptor)
            return main(self._config, self._watched, self._stop_requests_fd, self._stacks_fd)

        self.pid = forking.fork(inheritance, run)
        theirs = (self._config.wakeup_fd, self._stop_requests_fd, self._stacks_fd)
        for descriptor in (*theirs, self._lifeline.reader):
            os.close(descriptor)

    def close(self) -> None:
        for descriptor in (self._wakeups, self._stop_requests, self._stacks, self._lifeline.writer):
            os.close(descriptor)

    def wake(self) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(self._wakeups, b"!")

    def drain(self) -> None:
        if not self.orders.should_drain:
            self.orders.should_drain = True
            self.wake()

    @property
    def replacement(self) -> Replacement:
        return Replacement(self.state.replacement or self._has_stuck_job * Replacement.STUCK_JOB)

    @property
    def running(self) -> int:
        return self.state.slots_used - self.state.unreported

    def stop_job(self, number: int, reason: StopReason, timeout: float = 0) -> None:
        """`number` is that of a claim, or `EVERY_JOB`."""
        if number not in self._requests and number not in self._begun:
            with contextlib.suppress(BlockingIOError, BrokenPipeError):
                os.write(self._stop_requests, STOP_REQUEST.pack(number, reason))
                self._requests_sent += 1
                self._requests[number] = _Request(
                    Stop(reason, timeout), self._requests_sent, time.monotonic()
                )

    def enforce(self, now: float, *, stop_locked: bool, kill_locked: bool) -> float:
        """Stop the jobs that must stop, and deal with those that will not. It never logs.

        Returns when the next timeout is due.
        """
        watched, next_due = {job.number: job for job in self._watched}, math.inf
        for job in watched.values():
            if 0 < job.due <= now:
                self.stop_job(job.number, StopReason.TIMEOUT, job.timeout)
            elif job.has_lock and stop_locked:
                self.stop_job(job.number, StopReason.LEASE_AT_RISK)
            next_due = min(next_due, job.due if job.due > now else math.inf)
        if not (self._requests or self._begun):
            return next_due

        unread = {
            n: r for n, r in self._requests.items() if r.serial > self.state.stop_requests_read
        }
        self._read_stacks()
        asked = {number for number, job in watched.items() if job.is_asked_to_stop}
        # The verdicts are kept until the jobs are reported, in case the runner dies first.
        keep = {*asked, *unread, EVERY_JOB}
        self._requests = {n: request for n, request in self._requests.items() if n in keep}
        if not self.state.unreported:
            self._begun = {n: stop for n, stop in self._begun.items() if n in keep}
        if unread or any(not watched[number].stopping_since for number in asked):
            os.kill(self.pid, STOP_SIGNAL)

        stuck = {n for n in asked if 0 < watched[n].stopping_since < now - GRACE}
        for number, request in unread.items():
            is_in_batch = number in watched and watched[number].batch  # others need that call
            if request.sent_at < now - GRACE and self._may_run(number) and not is_in_batch:
                stuck.add(number)
        if kill_locked and any(watched[n].has_lock for n in (*asked, *unread) if n in watched):
            self.kill("killed along with a job whose lock was about to lapse")
        elif stuck:
            self._has_stuck_job = True
            holds_up_others = unread or any(watched[n].blocks_event_loop for n in stuck)
            is_last = self.state.slots_used <= len(stuck) and self._claims_no_more(len(stuck))
            if is_last or (holds_up_others and self.is_loop_blocked(now)):
                self.kill("killed along with a job that would not stop")
        return next_due

    @property
    def is_hook_hung(self) -> bool:
        return 0 < self.state.in_hook_since < time.monotonic() - HUNG_AFTER

    def is_loop_blocked(self, now: float) -> bool:
        is_serving = self.state.phase == Phase.SERVING
        return is_serving and 0 < self.state.loop_heartbeat < now - HUNG_AFTER

    def stacks(self) -> str:
        """Where its threads and tasks are."""
        os.kill(self.pid, STACKS_SIGNAL)
        time.sleep(_TIME_TO_WRITE_STACKS)
        return self._read_stacks().strip()

    def kill(self, reason: str) -> None:
        if self.killed_for:
            return
        self.killed_for = reason
        if unanswered := [r.stop for n, r in self._requests.items() if n not in self._begun]:
            stacks = self.stacks() if self.running else ""  # a job holds the GIL
            current = re.search(r"^Current thread.*?(?=\n\n|\Z)", stacks, re.MULTILINE | re.DOTALL)
            for stop in unanswered:
                stop.stack = current[0] if current and self.running == 1 else stacks
        forking.kill_tree(self.pid)

    def reaped(self, exit_code: int) -> None:
        self.exit_code = exit_code
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._read_stacks()
        self._watched_at_end = {job.number: job for job in self._watched}
        self.close()

    def ending_of(self, claim: Claim, payload: Payload) -> BaseException | Outcome:
        """What becomes of a job that the runner still held when it ended."""
        entry = self._watched_at_end.get(claim.number)
        batch = self._watched_at_end.get(entry.batch) if entry else None
        if claim.number > self.state.last_claim or (
            batch and batch.is_gathering
        ):  # it never started
            return Outcome(claim, Verdict.REQUEUE, b"")
        for number in (claim.number, *([batch.number] if batch else []), EVERY_JOB):
            request = self._requests.get(number)
            if stop := self._begun.get(number) or (request and request.stop):
                return stop.ending(claim, payload, self._config.policies.of(payload))
        is_only_job = self._config.settings.concurrency == 1 and self.state.phase == Phase.SERVING
        if self.exit_code == 0 and is_only_job:
            replies = self._config.policies.of(payload).replies
            return Outcome(claim, Verdict.DONE, b"null", 0, replies)  # os._exit(0) is fine by PHP
        return DirtyExit(f"Job {self.ending}")

    @property
    def ending(self) -> str:
        if self.exit_code is None or self.exit_code >= 0:
            return f"exited with exit code {self.exit_code}"
        causes = filter(None, (signals.name_of(-self.exit_code), self.killed_for))
        return f"exited abnormally ({', '.join(causes)})"

    def _may_run(self, number: int) -> bool:
        """With one slot, the job that runs is the one that the last fetch claimed."""
        if number == EVERY_JOB or not self.running:
            return False
        is_batch = number < 0
        return is_batch or self._config.settings.concurrency > 1 or self.state.last_claim == number

    def _claims_no_more(self, stuck: int) -> bool:
        return self.state.is_draining or stuck >= self._config.settings.concurrency

    def _read_stacks(self) -> str:
        """Notes each stop that the runner has begun. Returns whatever else it has written."""
        data, others = b"", []
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._stacks, 65536):
                data += chunk
        for line in data.decode(errors="replace").splitlines():
            try:
                number, reason, timeout, stack = json.loads(line)
                self._begun[number] = Stop(StopReason(reason), timeout, stack)
            except ValueError:
                others.append(line)
        return "\n".join(others)


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    for end in ends:
        os.set_blocking(end, False)
    return ends
