"""Keeping the hosts up, as a process manager would, while faults and people take their turns."""

import contextlib
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable

import redis

from chaos.faults import Saboteur
from chaos.fleet import Host, alive
from chaos.operators import Actions
from chaos.producers import Producers
from chaos.waiting import PATIENCE, Stuck
from pyresque.errors import StoreError


class Stage:
    def __init__(self, hosts: list[Host], saboteur: Saboteur) -> None:
        self.problems: list[str] = []
        self.tried: Counter[str] = Counter()
        self.effective: Counter[str] = Counter()
        self._hosts, self._saboteur = hosts, saboteur
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []
        self._is_over = threading.Event()

    @property
    def is_idle(self) -> bool:
        return not any(thread.is_alive() for thread in self._threads)

    def start(self, work: Callable[..., None], *args: object) -> None:
        """An error in the thread ends the run, unless it only has waited in vain."""

        def guarded() -> None:
            try:
                work(*args)
            except Stuck as stuck:
                self.problems.append(f"stuck: {stuck}")
            except Exception as error:
                self._errors.append(error)

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()

    def take_turns(self, actions: Actions, rest: float) -> None:
        """However short the phase, each action is tried after the first second."""
        time.sleep(1)
        while True:
            for name, action in actions.items():
                self.tried[name] += 1
                with contextlib.suppress(redis.ConnectionError, StoreError):
                    self.effective[name] += action()
                self._is_over.wait(rest)
            if self._is_over.is_set():
                return

    def strike(self, faults: int, producers: Producers) -> None:
        """The faults keep in step with the jobs."""
        saboteur, progress, moved_at = self._saboteur, 0.0, time.monotonic()
        while (done := saboteur.done.total()) < faults or progress < 1:
            if producers.progress > progress:
                progress, moved_at = producers.progress, time.monotonic()
            elif time.monotonic() > moved_at + PATIENCE:
                self.problems.append(f"stuck: waited {PATIENCE} s for the queues to shrink")
                producers.stop()
                break
            if done + 0.5 <= progress * faults:
                saboteur.strike()
            self._tick()
        self._is_over.set()

    def wait(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.problems.append(f"stuck: waited {PATIENCE} s for {what}")
                return
            self._tick()

    def stop(self, role: str) -> None:
        leaving = [host for host in self._hosts if host.role == role]
        self._hosts = [host for host in self._hosts if host not in leaving]
        processes = [process for host in leaving for process in host.stop(signal.SIGQUIT)]
        self.wait(f"each {role} to stop", lambda: not alive(processes))

    def close(self) -> None:
        self._is_over.set()

    def _tick(self) -> None:
        time.sleep(0.02)
        self._saboteur.heal()
        if self._errors:
            raise self._errors[0]
        for host in self._hosts:
            if (code := host.main.poll()) is not None:
                if code > 0:
                    self.problems.append(f"crash: exit code {code} in {host.log.name}")
                host.start()
