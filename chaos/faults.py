"""The faults. Each is a generator that does its harm, yields how long it lasts, and ends it."""

import contextlib
import random
import signal
import time
from collections import Counter
from collections.abc import Generator, Sequence

import psutil

from chaos.evidence import Absence
from chaos.fleet import LEASE, Host, alive, children, send
from chaos.proxy import Proxy
from chaos.servers import Servers

Fault = Generator[float, None, bool | None]
"""It returns False if it turns out to have done nothing."""

_OF_PROCESSES = {
    "kill_runner": 16,
    "kill_php": 6,
    "kill_worker": 10,
    "kill_main": 5,
    "kill_host": 5,
    "signal_worker": 6,
    "freeze_worker": 8,
    "freeze_runner": 3,
}
_OF_REDIS = {"flush_scripts": 2, "stall_redis": 1}
_WITHOUT_SENTINEL = {
    "partition": 5,
    "cut": 9,
    "lose_replies": 12,
    "delay_requests": 12,
    "disturb_clients": 6,
    "restart_redis": 1,
}


class Saboteur:
    def __init__(
        self, seed: int, servers: Servers, hosts: Sequence[Host], client_proxy: Proxy
    ) -> None:
        self.done: Counter[str] = Counter()
        self.idle: Counter[str] = Counter()
        """Those that were done and had no effect."""
        self.absences: list[Absence] = []
        self.outages: list[Absence] = []
        self._order = random.Random(seed)
        self._dice = random.Random(seed + 1)
        self._servers, self._hosts, self._client_proxy = servers, hosts, client_proxy
        self._shares = _OF_PROCESSES | _OF_REDIS | ({} if servers.sentinel else _WITHOUT_SENTINEL)
        self._lasting: dict[Fault, tuple[str, float]] = {}
        self._deck: list[str] = []

    @property
    def is_quiet(self) -> bool:
        return not self._lasting

    def strike(self) -> None:
        """A fault that finds no victim is not counted."""
        if not self._deck:
            counts = self._shares.values()
            self._deck = self._order.sample(list(self._shares), sum(counts), counts=counts)
        host = self._dice.choice([one for one in self._hosts if not one.is_spared])
        name = self._deck.pop()
        fault = getattr(self, name)(host)
        if (seconds := next(fault, None)) is not None:
            self._lasting[fault] = name, time.monotonic() + seconds
            self.done[name] += 1

    def heal(self) -> None:
        """End the faults whose time is up."""
        for fault, (name, until) in list(self._lasting.items()):
            if until <= time.monotonic():
                del self._lasting[fault]
                try:
                    next(fault)
                except StopIteration as end:
                    self.idle[name] += end.value is False

    def kill_runner(self, host: Host) -> Fault:
        if victims := self._one_of(host.runners()):
            send(victims, signal.SIGKILL)
            yield 0

    def kill_php(self, host: Host) -> Fault:
        if victims := self._one_of(host.php_processes()):
            send(victims, signal.SIGKILL)
            yield 0

    def kill_worker(self, host: Host) -> Fault:
        if host.role == "worker" and (victims := self._one_of(host.workers())):
            send(victims, signal.SIGKILL)
            yield 0

    def kill_main(self, host: Host) -> Fault:
        """A pool, a lone worker or a scheduler."""
        if alive([host.main]) and not host.keeps_main:
            host.kill_main()
            yield 0

    def kill_host(self, host: Host) -> Fault:
        if alive([host.main]) and not host.keeps_main:
            host.kill()
            yield 0

    def signal_worker(self, host: Host) -> Fault:
        if host.runners() and not host.keeps_main:
            host.stop(self._dice.choice([signal.SIGUSR1, signal.SIGTERM, signal.SIGQUIT]))
            yield 0

    def freeze_worker(self, host: Host) -> Fault:
        """A worker or a scheduler, with or without its runner."""
        if workers := self._one_of(host.workers()):
            victims = workers + (children(workers) if self._dice.random() < 0.7 else [])
            send(victims, signal.SIGSTOP)
            yield self._absence(workers)
            send(victims, signal.SIGCONT)

    def freeze_runner(self, host: Host) -> Fault:
        if victims := self._one_of(host.runners()):
            send(victims, signal.SIGSTOP)
            yield self._length()
            send(victims, signal.SIGCONT)

    def partition(self, host: Host) -> Fault:
        host.proxy.stall()
        yield self._absence(host.workers())
        host.proxy.resume()

    def cut(self, host: Host) -> Fault:
        if host.proxy.cut():
            self.note_outage([worker.pid for worker in host.workers()], 0)
            yield 0

    def lose_replies(self, host: Host) -> Fault:
        return self._lose_replies(host.proxy)

    def delay_requests(self, host: Host) -> Fault:
        seconds = self._dice.uniform(0.05, 2)
        self.note_outage([worker.pid for worker in host.workers()], seconds)
        return self._delay_requests(host.proxy, seconds)

    def disturb_clients(self, _: Host) -> Fault:
        """The producer in Python, and the operators."""
        if self._dice.random() < 0.5:
            return self._lose_replies(self._client_proxy)
        return self._delay_requests(self._client_proxy, self._dice.uniform(0.05, 2))

    def flush_scripts(self, _: Host) -> Fault:
        with self._redis_alone() as is_ours:
            if is_ours:
                self._servers.client.script_flush()
                yield 0

    def stall_redis(self, _: Host) -> Fault:
        with self._redis_alone() as is_ours:
            if is_ours:
                self._servers.master.process.send_signal(signal.SIGSTOP)
                yield self.note_outage([None], self._length())
                self._servers.master.process.send_signal(signal.SIGCONT)

    def restart_redis(self, _: Host) -> Fault:
        with self._redis_alone() as is_ours:
            if is_ours:
                server = self._servers.master
                rewriters = psutil.Process(server.process.pid).children()
                server.stop()
                send(rewriters, signal.SIGKILL)
                start = time.time()
                yield self._length()
                server.start()
                self.outages.append(Absence(None, start, time.time() + 1))

    def note_outage(self, workers: Sequence[int | None], seconds: float) -> float:
        """A worker takes up to a second more to find that Redis is back."""
        now = time.time()
        self.outages += [Absence(worker, now, now + seconds + 1) for worker in workers]
        return seconds

    def _lose_replies(self, proxy: Proxy) -> Fault:
        traps = [proxy.lose_reply() for _ in range(4)]
        yield 1
        return any(trap.sprung.is_set() for trap in traps)

    def _delay_requests(self, proxy: Proxy, seconds: float) -> Fault:
        traps = [proxy.hold_request() for _ in range(4)]
        yield seconds
        for trap in traps:
            trap.released.set()
        return any(trap.sprung.is_set() for trap in traps)

    @contextlib.contextmanager
    def _redis_alone(self) -> Generator[bool]:
        is_ours = self._servers.disturbed.acquire(blocking=False)
        try:
            yield is_ours
        finally:
            if is_ours:
                self._servers.disturbed.release()

    def _one_of(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        living = alive(processes)
        return self._dice.sample(living, min(len(living), 1))

    def _length(self) -> float:
        is_long = self._dice.random() < 0.4
        return self._dice.uniform(*((LEASE, 2 * LEASE) if is_long else (0.05, LEASE / 3)))

    def _absence(self, workers: Sequence[psutil.Process]) -> float:
        now, pids = time.time(), [worker.pid for worker in workers]
        if (seconds := self.note_outage(pids, self._length())) >= LEASE:
            self.absences += [Absence(pid, now, now + seconds + LEASE) for pid in pids]
        return seconds
