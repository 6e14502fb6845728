"""The worker's handle on its runner."""

import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator

import psutil

from pyresque.errors import DirtyExit, PyresqueError
from pyresque.jobs.performer import cancelled, timed_out
from pyresque.jobs.policies import Policies
from pyresque.process import signals
from pyresque.settings import Settings
from pyresque.store.lives import Life
from pyresque.wire.claims import Claim, Outcome, Verdict
from pyresque.wire.payload import Payload
from pyresque.worker import runner
from pyresque.worker.board import CANCELLED, Alarms, Board, Phase
from pyresque.worker.shift import Brief

_DEAD_LOOP = 10


class Child:
    def __init__(
        self,
        settings: Settings,
        policies: Policies,
        life: Life,
        seq: int,
        is_paused: bool,
        detach: Callable[[], None],
    ) -> None:
        """Fork. In the runner, `detach` closes what is the worker's."""
        self.board = Board.shared()
        self.board.seq, self.board.holding = seq, is_paused
        self.exit_code: int | None = None
        self._settings = settings
        self._policies = policies
        self._alarms = Alarms(self.board, settings.concurrency)
        self._killed_for: str | None = None
        self._is_cut_off = False
        self._blamed: dict[int, PyresqueError] = {}

        doorbell, self._bell = os.pipe()
        lifeline, self._lifeline = os.pipe()
        os.set_blocking(self._bell, False)
        runner.flush_output()
        gc.freeze()  # or the runner's collector would copy every page of the app
        with signals.held_back():
            self.pid = os.fork()
            if self.pid == 0:
                detach()
                os.close(self._bell)
                os.close(self._lifeline)
                brief = Brief(settings, policies, life, self.board, self._alarms, doorbell)
                runner.main(brief, lifeline)
        gc.unfreeze()
        os.close(doorbell)
        os.close(lifeline)

    @property
    def running(self) -> int:
        return self.board.in_hand - self.board.unreported

    @property
    def fence(self) -> int:
        """A number past every exchange and claim of this runner."""
        return self.board.seq + self._settings.concurrency + 1

    def stop(self) -> None:
        if not self.board.stopping:
            self.board.stopping = True
            self._ring()

    def supervise(self, is_paused: bool) -> None:
        """Only a kill ends a thread, so first let the jobs that are within their time finish."""
        now, board = time.monotonic(), self.board
        overdue = self._alarms.overdue(now)
        if board.holding != (is_paused or bool(overdue)):
            board.holding = not board.holding
            self._ring()
        is_loop_dead = board.pulse and now - board.pulse > _DEAD_LOOP
        if overdue and (board.in_hand <= len(overdue) or is_loop_dead):
            self.kill("killed along with a job that ran too long")

    def cancel(self, number: int) -> None:
        if self._settings.concurrency > 1:
            self._ring(number)
        elif self.running and self.board.seq == number + 2:
            self._blamed[number] = cancelled()
            self.kill("killed along with a cancelled job")

    def kill(self, reason: str, *, is_shutdown: bool = False) -> None:
        """Kill the runner and all that it started, also what has left its process group."""
        if self._killed_for:
            return
        self._killed_for, self._is_cut_off = reason, is_shutdown
        for number, limit in self._alarms.overdue(time.monotonic()).items():
            self._blamed[number] = cancelled() if limit == CANCELLED else timed_out(limit)
        with contextlib.suppress(psutil.Error):
            os.kill(self.pid, signal.SIGSTOP)  # so that it does not go on to another job meanwhile
            for descendant in psutil.Process(self.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    descendant.kill()
        os.kill(self.pid, signal.SIGKILL)

    def reaped(self, exit_code: int) -> None:
        self.exit_code = exit_code
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        os.close(self._bell)
        os.close(self._lifeline)

    def fate(self, claim: Claim, payload: Payload) -> BaseException | Outcome:
        """What becomes of a job that the runner still held when it ended."""
        if claim.number in self._blamed:
            return self._blamed[claim.number]
        may_return = self._is_cut_off and self._policies.of(payload).requeue_on_shutdown
        if may_return or claim.number >= self.board.seq:
            return Outcome(claim, Verdict.RETURNED, claim.raw)
        is_only_job = self._settings.concurrency == 1 and self.board.phase == Phase.SERVING
        if self.exit_code == 0 and is_only_job:
            return Outcome(claim, Verdict.DONE, b"null")  # it called os._exit(0), fine by PHP
        return DirtyExit(f"Job {self.ending}")

    @property
    def ending(self) -> str:
        if self.exit_code is None or self.exit_code >= 0:
            return f"exited with exit code {self.exit_code}"
        causes = filter(None, (signal_name(-self.exit_code), self._killed_for))
        return f"exited abnormally ({', '.join(causes)})"

    @property
    def has_failed(self) -> bool:
        """By its own fault, so that the next would likely do the same. A SIGKILL is not."""
        return self.exit_code not in (0, -signal.SIGKILL)

    def _ring(self, number: int = 0) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(self._bell, number.to_bytes(8, sys.byteorder))


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def reap() -> Iterator[tuple[int, int]]:
    """Every child that has ended, with its exit code. As pid 1 we also inherit orphans."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[0], os.waitstatus_to_exitcode(ended[1])
