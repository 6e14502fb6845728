"""What a worker has been told to do: by signals, by its pool, and through Redis. It never logs."""

import math
import socket
import time
from signal import SIGCONT, SIGQUIT, SIGUSR1, SIGUSR2

from pyresque.process.signals import URGENT_STOPS, Signals


class Control:
    def __init__(self, signals: Signals, pool: socket.socket | None, grace: float) -> None:
        self.is_stopping = False
        self.deadline = math.inf
        """When running jobs are cut off."""
        self.is_paused = False
        self.should_kill_jobs = False
        self._signals = signals
        self._pool = pool
        self._grace = grace
        self._terminated_by: set[str] = set()

    def wait(self, timeout: float, *descriptors: int) -> None:
        pool = [self._pool.fileno()] if self._pool else []
        for number in self._signals.wait(timeout, *pool, *descriptors):
            if number in URGENT_STOPS:
                self._terminate("signal")
            elif number == SIGQUIT:
                self.stop()
            elif number == SIGUSR1:
                self.should_kill_jobs = True
            elif number in (SIGUSR2, SIGCONT):
                self.is_paused = number == SIGUSR2
        if self._pool:
            self._read_pool(self._pool)

    def apply(self, command: str) -> None:
        match command.split():
            case ["stop"]:
                self.stop()
            case ["pause" | "resume" as word]:
                self.is_paused = word == "pause"

    def stop(self) -> None:
        self.is_stopping = True

    def stop_within_grace(self) -> None:
        """For when the jobs would never finish, because something that they need is hung."""
        self.deadline = min(self.deadline, time.monotonic() + self._grace)

    def close(self) -> None:
        self._signals.close()
        if self._pool:
            self._pool.close()

    def _read_pool(self, pool: socket.socket) -> None:
        try:
            terminations = pool.recv(16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except ConnectionError:
            terminations = b""
        for _ in terminations:
            self._terminate("pool")
        if not terminations:
            self._pool = None
            self.stop()

    def _terminate(self, source: str) -> None:
        """systemd signals both the pool and its workers, and that must not count as twice."""
        self.stop()
        grace = 0 if source in self._terminated_by else self._grace
        self.deadline = min(self.deadline, time.monotonic() + grace)
        self._terminated_by.add(source)
