"""What people do to the fleet and to Redis. Each method returns whether it took effect."""

import random
import signal
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from chaos import inspection
from chaos.checker.controls import NEW_LIMIT_HOLDS_AFTER
from chaos.evidence import Absence, Deploy
from chaos.fleet import Host, alive
from chaos.operators import Actions
from chaos.plan import ADDED, HIGH, LIMITED, LOW, PLAIN
from chaos.producers import Producers, id_of
from chaos.servers import Servers
from chaos.waiting import came_true, until

FAILOVER = "planned failover"


class Deploys:
    def __init__(
        self, servers: Servers, hosts: Sequence[Host], producers: Producers, old_code: Path | None
    ) -> None:
        self.done: list[Deploy] = []
        self.failovers: list[Absence] = []
        self._servers, self._hosts, self._producers = servers, hosts, producers
        self._old_code = old_code

    def teams(self) -> list[tuple[Actions, float]]:
        if self._old_code:
            return [({"move a host to or from 0.2.0": self.swap_version}, 5)]
        deploys = {"deploy a new class and limit": self.roll_out}
        failovers = [({FAILOVER: self.fail_over}, 1)] if self._servers.sentinel else []
        return [(deploys, 25), *failovers]

    def roll_out(self) -> bool:
        """One host goes first, and the new class is in use while the others still lack it."""
        release, start = len(self.done) + 1, time.time()
        workers = [host for host in self._hosts if host.role == "worker"]
        first = random.choice([host for host in workers if not host.is_bulk])
        first.is_spared = True
        leaving = self._restart(first, release)
        _until_gone(leaving)
        until("a new class", lambda: self._serves(first, f"{ADDED.name}{release}"))
        lasts = [
            self._producers.add(ADDED, one, 150, suffix=str(release))[-1] for one in (HIGH, LOW)
        ]
        self._wait_for(lasts)
        for host in workers:
            if host is not first:
                self._producers.add(ADDED, random.choice((HIGH, LOW)), 20, suffix=str(release))
                self._producers.add(LIMITED, HIGH, 10)
                time.sleep(0.2)
                leaving += self._restart(host, release)
        _until_gone(leaving)
        first.is_spared = False
        self.done.append(Deploy(release, start, time.time()))
        time.sleep(NEW_LIMIT_HOLDS_AFTER)
        self._producers.add(LIMITED, HIGH, 40)
        return True

    def swap_version(self) -> bool:
        """The first host stays on 0.2.0."""
        host = random.choice(self._hosts[1:])
        host.old_code = None if host.old_code else self._old_code
        leaving = self._restart(host, 0)
        _until_gone(leaving)
        return True

    def fail_over(self) -> bool:
        """It has taken effect if the workers go on with the new master. The old one then needs
        some 20 s to become a replica that may be promoted."""
        until("a replica to promote", self._servers.sentinel.is_settled)
        start, end = self._servers.fail_over()
        self.failovers.append(Absence(None, start, end + 3))
        return self._wait_for(self._producers.add(PLAIN, HIGH))

    def _restart(self, host: Host, release: int) -> list[psutil.Process]:
        host.release = release
        return host.stop(random.choice((signal.SIGTERM, signal.SIGQUIT)))

    def _wait_for(self, numbers: Sequence[int]) -> bool:
        """Not for ever, as an operator may dequeue one."""
        tokens = list(map(id_of, numbers))
        return came_true(
            lambda: all(inspection.has_ended(self._servers.client, one) for one in tokens),
            within=15,
        )

    def _serves(self, host: Host, class_name: str) -> bool:
        pids = inspection.workers_with_class(self._servers.client, class_name)
        return any(worker.pid in pids for worker in host.workers())


def _until_gone(processes: list[psutil.Process]) -> None:
    for process in processes:
        until(f"the end of {process}", lambda one=process: not alive([one]))
