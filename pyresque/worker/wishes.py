"""What a worker has been told to do: by signals, by its pool, and through Redis."""

import logging
import math
import socket
import time
from signal import SIGQUIT, SIGUSR1

from pyresque.process.pause import Pause
from pyresque.process.signals import URGENT_STOPS, Signals

log = logging.getLogger("pyresque")


class Wishes:
    def __init__(self, signals: Signals, pool: socket.socket | None, grace: float) -> None:
        self.is_stopping = False
        self.deadline = math.inf
        """When running jobs are cut off."""
        self.pause = Pause()
        self.kills_jobs = False
        self.cancels: list[int] = []
        self._signals = signals
        self._pool = pool
        self._grace = grace
        self._urged_by: set[str] = set()

    def listen(self, timeout: float) -> None:
        for number in self._signals.wait(timeout, *([self._pool.fileno()] if self._pool else [])):
            if number in URGENT_STOPS:
                self._urge("signal")
            elif number == SIGQUIT:
                self.stop()
            elif number == SIGUSR1:
                self.kills_jobs = True
            else:
                self.pause.hear(number)
        if self._pool:
            self._hear_pool(self._pool)

    def obey(self, order: str) -> None:
        match order.split():
            case ["stop"]:
                self.stop()
            case ["pause" | "resume" as word]:
                self.pause.set(word == "pause")
            case ["cancel", number]:
                self.cancels.append(int(number))

    def stop(self) -> None:
        if not self.is_stopping:
            log.info("Shutting down")
        self.is_stopping = True

    def close(self) -> None:
        self._signals.close()
        if self._pool:
            self._pool.close()

    def _hear_pool(self, pool: socket.socket) -> None:
        try:
            urgings = pool.recv(16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except ConnectionError:
            urgings = b""
        for _ in urgings:
            self._urge("pool")
        if not urgings:
            log.warning("The pool is gone")
            self._pool = None
            self.stop()

    def _urge(self, source: str) -> None:
        """systemd signals both the pool and its workers, and that must not count as twice."""
        self.stop()
        grace = 0 if source in self._urged_by else self._grace
        self.deadline = min(self.deadline, time.monotonic() + grace)
        self._urged_by.add(source)
