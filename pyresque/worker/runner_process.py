"""The worker's handle on one runner: its process, the pipes to it, and how it ended."""

import contextlib
import json
import os
import re
import signal
import time
from collections.abc import Callable

from pyresque.errors import DirtyExit
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process import forking, signals
from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.main import main
from pyresque.runner.shared import Phase, Replacement, RunnerConfig
from pyresque.runner.stacks import STACKS_SIGNAL
from pyresque.runner.stop import StopReason, StopState
from pyresque.runner.watched import STOP_REQUEST, STOP_SIGNAL
from pyresque.wire.payload import Payload
from pyresque.worker.enforcer import Enforcer
from pyresque.worker.heartbeat import Session
from pyresque.worker.timers import Timers

_TIME_TO_WRITE_STACKS = 0.05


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
        self.enforcer = Enforcer(self._config, self._send_stop_request)
        self._stack_of_job: dict[int, str] = {}
        self._stack_at_kill = ""

    def start(self, inheritance: forking.Inheritance, detach: Callable[[], None]) -> None:
        """In the runner, `detach` closes what is the worker's."""

        def run() -> int:
            self._lifeline.attach()
            detach()
            for descriptor in (self._wakeups, self._stop_requests, self._stacks):
                os.close(descriptor)
            watched = self.enforcer.watched
            return main(self._config, watched, self._stop_requests_fd, self._stacks_fd)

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
        unasked = Replacement.STOP if self.enforcer.has_stuck_job else Replacement.NONE
        return Replacement(self.state.replacement or unasked)

    @property
    def running(self) -> int:
        return self.state.slots_used - self.state.unreported

    @property
    def is_hook_hung(self) -> bool:
        return 0 < self.state.in_hook_since < time.monotonic() - HUNG_AFTER

    def enforce(self, now: float, *, stop_locked: bool, kill_locked: bool) -> float:
        """Stop the jobs that must stop, and end those that will not. Returns when it is due."""
        enforcer = self.enforcer
        self._read_stacks()
        enforcer.read()
        self._stack_of_job = {n: one for n, one in self._stack_of_job.items() if n in enforcer.jobs}
        next_look = enforcer.ask_what_is_due(now, stop_locked=stop_locked)
        if reason := enforcer.reason_to_kill(now, kill_locked=kill_locked):
            self.kill(reason)
        elif enforcer.undelivered:
            os.kill(self.pid, STOP_SIGNAL)
        if self.timers.is_new("deaf", enforcer.is_sole_job_deaf(now)):
            forking.kill_descendants(self.pid, signal.SIGTERM)
        return next_look

    def stacks(self) -> str:
        """Where its threads and tasks are."""
        os.kill(self.pid, STACKS_SIGNAL)
        time.sleep(_TIME_TO_WRITE_STACKS)
        return self._read_stacks().strip()

    def kill(self, reason: str) -> None:
        if self.killed_for:
            return
        self.killed_for = reason
        if self.enforcer.undelivered and self.running:  # a job holds the GIL, or waits in C
            stacks = self.stacks()
            current = re.search(r"^Current thread.*?(?=\n\n|\Z)", stacks, re.MULTILINE | re.DOTALL)
            is_alone = self._config.settings.concurrency == 1
            self._stack_at_kill = current[0] if current and is_alone else stacks
        forking.kill_tree(self.pid)

    def reaped(self, exit_code: int) -> None:
        """When this returns, nothing of its jobs works any more."""
        self.exit_code = exit_code
        forking.kill_group(self.pid)
        self._read_stacks()
        self.enforcer.read()
        self.close()

    def ending_of(self, claim: Claim, payload: Payload) -> BaseException | Outcome:
        """What becomes of a job that the runner still held when it ended."""
        batch, policy = self.enforcer.batch_of(claim.number), self._config.policies.of(payload)
        if claim.number > self.state.last_claim or (batch and batch.is_gathering):
            return Outcome(claim, Verdict.REQUEUE, b"")  # it never started
        if stop := self.enforcer.stop_of(claim.number):
            number = batch.number if batch else claim.number
            stop.stack = self._stack_of_job.get(number, self._stack_at_kill)
            return stop.ending(claim, payload, policy)
        is_only_job = self._config.settings.concurrency == 1 and self.state.phase == Phase.SERVING
        if self.exit_code == 0 and is_only_job:  # os._exit(0) is fine by PHP
            return Outcome(claim, Verdict.DONE, b"null", 0, policy.replies)
        return DirtyExit(f"Job {self.ending}")

    def stop_state_of(self, claim: Claim) -> StopState:
        """How far the runner had got with stopping it."""
        job = self.enforcer.batch_of(claim.number) or self.enforcer.jobs.get(claim.number)
        return StopState(job.stop.state) if job else StopState.NONE

    @property
    def ending(self) -> str:
        if self.exit_code is None or self.exit_code >= 0:
            return f"exited with exit code {self.exit_code}"
        causes = filter(None, (signals.name_of(-self.exit_code), self.killed_for))
        return f"exited abnormally ({', '.join(causes)})"

    def _send_stop_request(self, number: int, reason: StopReason) -> bool:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            return bool(os.write(self._stop_requests, STOP_REQUEST.pack(number, reason)))
        return False

    def _read_stacks(self) -> str:
        """Notes those of the jobs that were stopped. Returns whatever else has been written."""
        data, others = b"", []
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._stacks, 65536):
                data += chunk
        for line in data.decode(errors="replace").splitlines():
            try:
                number, stack = json.loads(line)
                self._stack_of_job[number] = stack
            except ValueError:
                others.append(line)
        return "\n".join(others)


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    for end in ends:
        os.set_blocking(end, False)
    return ends
