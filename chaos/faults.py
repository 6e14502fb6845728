"""The faults. Each is a generator that does its harm, yields how long it lasts, and ends it."""

import contextlib
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import psutil
import redis

from chaos.checker import Absence
from chaos.fleet import LEASE, Host, children, send
from chaos.proxy import Proxy
from pyresque.store.local import LocalRedis

Fault = Iterator[float]

SHARES = {
    "kill_runner": 14,
    "kill_worker": 10,
    "kill_main": 5,
    "kill_host": 5,
    "signal_worker": 6,
    "freeze_worker": 8,
    "freeze_runner": 3,
    "partition": 5,
    "cut": 10,
    "lose_replies": 14,
    "delay_requests": 14,
    "flush_scripts": 2,
    "stall_redis": 2,
    "restart_redis": 2,
}


class Saboteur:
    def __init__(
        self, seed: int, server: LocalRedis, hosts: Sequence[Host], client_proxy: Proxy
    ) -> None:
        self.done: Counter[str] = Counter()
        self.absences: list[Absence] = []
        self._order = random.Random(seed)
        self._dice = random.Random(seed + 1)
        self._server, self._hosts = server, hosts
        self._proxies = [client_proxy, *(host.proxy for host in hosts)]
        self._lasting: dict[Fault, float] = {}
        self._is_redis_busy = False
        self._deck: list[str] = []

    @property
    def is_quiet(self) -> bool:
        return not self._lasting

    def strike(self) -> None:
        """A fault that finds no victim is not counted."""
        if not self._deck:
            self._deck = self._order.sample(list(SHARES), 100, counts=SHARES.values())
        name = self._deck.pop()
        fault = getattr(self, name)()
        if (seconds := next(fault, None)) is not None:
            self._lasting[fault] = time.monotonic() + seconds
            self.done[name] += 1

    def heal(self) -> None:
        """End the faults whose time is up."""
        for fault, until in list(self._lasting.items()):
            if until <= time.monotonic():
                del self._lasting[fault]
                next(fault, None)

    def kill_runner(self) -> Fault:
        if victims := self._one_of(self._working_host().runners()):
            send(victims, signal.SIGKILL)
            yield 0

    def kill_worker(self) -> Fault:
        if victims := self._one_of(self._working_host().workers()):
            send(victims, signal.SIGKILL)
            yield 0

    def kill_main(self) -> Fault:
        """A pool, a lone worker or a scheduler."""
        self._dice.choice(self._hosts).kill_main()
        yield 0

    def kill_host(self) -> Fault:
        host = self._dice.choice(self._hosts)
        host.kill_main()
        send(host.everyone(), signal.SIGKILL)
        yield 0

    def signal_worker(self) -> Fault:
        number = self._dice.choice([signal.SIGUSR1, signal.SIGTERM, signal.SIGQUIT])
        send([self._working_host().main], number)
        yield 0

    def freeze_worker(self) -> Fault:
        """A worker or a scheduler, with or without its runner."""
        if workers := self._one_of(self._dice.choice(self._hosts).workers()):
            victims = workers + (children(workers) if self._dice.random() < 0.7 else [])
            send(victims, signal.SIGSTOP)
            yield self._absence(workers)
            send(victims, signal.SIGCONT)

    def freeze_runner(self) -> Fault:
        if victims := self._one_of(self._working_host().runners()):
            send(victims, signal.SIGSTOP)
            yield self._length()
            send(victims, signal.SIGCONT)

    def partition(self) -> Fault:
        host = self._dice.choice(self._hosts)
        host.proxy.stall()
        yield self._absence(host.workers())
        host.proxy.resume()

    def cut(self) -> Fault:
        self._dice.choice(self._proxies).cut()
        yield 0

    def lose_replies(self) -> Fault:
        proxy = self._dice.choice(self._proxies)
        for _ in range(4):
            proxy.lose_reply()
        yield 0

    def delay_requests(self) -> Fault:
        proxy = self._dice.choice(self._proxies)
        traps = [proxy.hold_request() for _ in range(4)]
        yield self._dice.uniform(0.05, 2)
        for trap in traps:
            trap.released.set()

    def flush_scripts(self) -> Fault:
        if not self._is_redis_busy:
            with redis.Redis(port=self._server.port, host="127.0.0.1", protocol=2) as client:
                client.script_flush()
            yield 0

    def stall_redis(self) -> Fault:
        if not self._is_redis_busy:
            with self._redis_busy():
                self._server.process.send_signal(signal.SIGSTOP)
                yield self._length()
                self._server.process.send_signal(signal.SIGCONT)

    def restart_redis(self) -> Fault:
        if not self._is_redis_busy:
            with self._redis_busy():
                rewriters = psutil.Process(self._server.process.pid).children()
                self._server.stop()
                send(rewriters, signal.SIGKILL)
                yield self._length()
                self._server.start()

    @contextlib.contextmanager
    def _redis_busy(self) -> Iterator[None]:
        self._is_redis_busy = True
        yield
        self._is_redis_busy = False

    def _working_host(self) -> Host:
        return self._dice.choice([host for host in self._hosts if host.role == "worker"])

    def _one_of(self, processes: list[psutil.Process]) -> list[psutil.Process]:
        return self._dice.sample(processes, min(len(processes), 1))

    def _length(self) -> float:
        is_long = self._dice.random() < 0.4
        return self._dice.uniform(*((LEASE, 2 * LEASE) if is_long else (0.05, LEASE / 3)))

    def _absence(self, workers: Sequence[psutil.Process]) -> float:
        now, seconds = time.monotonic(), self._length()
        if seconds >= LEASE:
            self.absences += [Absence(w.pid, now, now + seconds + LEASE) for w in workers]
        return seconds
