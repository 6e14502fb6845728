"""`COUNT` above 1: forking workers that share the imported app, as many as are needed."""

import contextlib
import logging
import math
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from signal import SIGCHLD, SIGCONT, SIGQUIT, SIGUSR2

from pyresque.errors import ConfigurationError
from pyresque.process import forking, signals
from pyresque.process.identity import reap_children, set_title
from pyresque.process.watchdog import Watchdog
from pyresque.runner.shared import in_shared_memory
from pyresque.settings import Settings
from pyresque.store import runnable
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.timing import Delays
from pyresque.worker import recovery
from pyresque.worker.scaling import LOOK_EVERY, Load, Scaler

log = logging.getLogger("pyresque")

BAD_CONFIGURATION = 2
_STABLE_AFTER = 5


@dataclass
class _WorkerProcess:
    channel: socket.socket
    load: Load
    since: float
    is_original: bool
    """One that the pool began with, so that its wrong setting is the whole pool's."""
    is_let_go: bool = False


class Pool:
    def __init__(
        self,
        settings: Settings,
        received: signals.Signals,
        work: Callable[[signals.Signals, socket.socket, Load], int],
    ) -> None:
        """`work` runs in each worker, and writes to its socket once it has started."""
        self._settings = settings
        self._signals = received
        self._work = work
        self._inheritance = forking.Inheritance()
        self._watchdog = Watchdog(lambda: received.has_stop_come)
        self._workers: dict[int, _WorkerProcess] = {}
        self._replace_at: list[float] = []
        self._restart_delays = Delays(0.1, 30)
        self._store = Store(settings, timeout=1)  # signals wait meanwhile
        self._least, self._most = settings.count
        self._scaler = Scaler(self._least, self._most, settings.concurrency)
        self._scale_at = math.inf
        self._is_stopping = self._is_paused = False
        self._exit_code = 0

    def run(self) -> int:
        least, most = self._least, self._most
        count = f"{least}-{most}" if least < most else least
        set_title(",".join(self._settings.queue), f"Monitoring {count} workers")
        # One goes first, so that a wrong setting is told once and not by every worker.
        first = self._start(is_original=True).channel
        while self._workers and not (self._is_stopping or _has_started(first)):
            self._step(first.fileno())
        for _ in range(0 if self._is_stopping else least - 1):
            self._start(is_original=True)
        self._scale_at = 0 if least < most else math.inf
        while self._workers or self._replace_at:
            self._step()
        return self._exit_code

    def _step(self, *also: int) -> None:
        wait = max(min([self._scale_at, *self._replace_at]) - time.monotonic(), 0)
        for number in self._signals.wait(wait if wait < math.inf else None, *also):
            self._forward(number)
        for pid, exit_code in reap_children():
            if worker := self._workers.pop(pid, None):
                with self._watchdog.watching():
                    self._on_exit(pid, worker, exit_code)
        for moment in [moment for moment in self._replace_at if moment <= time.monotonic()]:
            self._replace_at.remove(moment)
            self._start()
        if time.monotonic() >= self._scale_at:
            with self._watchdog.watching():
                more = 0 if self._is_stopping else self._scale()
            for _ in range(more):
                self._start()
            self._scale_at = time.monotonic() + LOOK_EVERY

    def _scale(self) -> int:
        """Lets go of the workers that are not needed. Returns how many to add."""
        serving = {
            pid: worker
            for pid, worker in reversed(self._workers.items())
            if not (worker.is_let_go or worker.load.takes_no_jobs)
        }
        size, used, waiting = len(serving), sum(one.load.slots_used for one in serving.values()), 0
        if used:
            with best_effort("count the waiting jobs"):
                waiting = sum(runnable.waiting(self._store, self._settings.queue).values())
        wanted = self._scaler.size_for(time.monotonic(), size, used, waiting)
        if wanted < size:
            log.info("Shrinking from %d workers to %d", size, wanted)
            idlest_first = sorted(serving, key=lambda pid: serving[pid].load.slots_used)
            for pid in idlest_first[: size - wanted]:
                serving[pid].is_let_go = True
                os.kill(pid, SIGQUIT)
        # One that is finishing a long job still takes its memory, so it counts toward the most.
        room = self._most - len(self._workers)
        if (more := min(wanted - size, room) - len(self._replace_at)) > 0:
            log.info("Growing from %d workers to %d, as %d job(s) wait", size, size + more, waiting)
        return more

    def _forward(self, number: int) -> None:
        if number in signals.STOPS:
            self._is_stopping, self._replace_at = True, []
        elif number in (SIGUSR2, SIGCONT):
            self._is_paused = number == SIGUSR2
        for pid, worker in self._workers.items() if number != SIGCHLD else ():
            if number in signals.URGENT_STOPS:
                # Apart from the signals, so that a worker can tell ours from its own.
                with contextlib.suppress(OSError):
                    worker.channel.send(b"!")
            os.kill(pid, SIGQUIT if number in signals.STOPS else number)

    def _on_exit(self, pid: int, worker: _WorkerProcess, exit_code: int) -> None:
        worker.channel.close()
        if exit_code == 0:  # it was told to stop
            return
        if exit_code == BAD_CONFIGURATION and worker.is_original:
            self._exit_code = exit_code
            self._forward(SIGQUIT)
            return
        if self._settings.burst and exit_code > 0:  # its lifespan kept failing
            self._exit_code = exit_code
            return
        cause = signals.name_of(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        log.error("Worker %d died (%s)", pid, cause)
        # Or else its lease runs out. Its successor says what is wrong with the settings.
        with best_effort("record its jobs"), contextlib.suppress(ConfigurationError):
            recovery.prune(self._store)
        if not (self._is_stopping or worker.is_let_go):
            if time.monotonic() - worker.since > _STABLE_AFTER or exit_code < 0:
                self._restart_delays.reset()
            self._replace_at.append(time.monotonic() + self._restart_delays.next())

    def _start(self, *, is_original: bool = False) -> _WorkerProcess:
        ours, theirs = socket.socketpair()
        load = in_shared_memory(Load)

        def run() -> int:
            os.setpgid(0, 0)
            self._store.close()
            self._signals.close()
            own_signals = signals.Signals()
            signals.unblock()
            for channel in (ours, *(worker.channel for worker in self._workers.values())):
                channel.close()
            return self._work(own_signals, theirs, load)

        pid = forking.fork(self._inheritance, run)
        theirs.close()
        if self._is_paused:
            os.kill(pid, SIGUSR2)
        self._workers[pid] = _WorkerProcess(ours, load, time.monotonic(), is_original)
        return self._workers[pid]


def _has_started(channel: socket.socket) -> bool:
    try:
        return bool(channel.recv(1, socket.MSG_DONTWAIT))
    except OSError:
        return False
