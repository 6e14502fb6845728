"""One phase: jobs, faults and people side by side, a calm in which the work must end, and then
the evidence."""

import contextlib
import gc
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import redis

from chaos import inspection, ledger
from chaos.checker import check
from chaos.checker.findings import Findings
from chaos.deploys import Deploys
from chaos.evidence import Evidence
from chaos.faults import Saboteur
from chaos.fleet import HOSTS, Host, alive
from chaos.operators import Actions, Operators
from chaos.plan import Phase
from chaos.producers import Producers, plan_orders
from chaos.proxy import Proxy
from chaos.servers import Servers
from pyresque.errors import StoreError

JOBS_A_SECOND, FAULTS_A_SECOND = 2700, 2.7
_PATIENCE = 120
_MOST_FAULTS_AHEAD = 3


@dataclass
class Result:
    evidence: Evidence
    findings: Findings
    saboteur: Saboteur
    tried: Counter[str]
    """The actions of operators and deploys."""
    effective: Counter[str]


def run(
    phase: Phase, jobs: int, faults: int, seed: int, folder: Path, app: str, old_code: Path | None
) -> Result:
    orders = plan_orders(jobs, seed, phase.has_old_workers)
    gc.freeze()  # going through the orders would hold up the proxies
    (folder / ledger.NAME).touch()
    with contextlib.ExitStack() as stack:
        servers, hosts = Servers(stack, folder, phase.has_sentinel), []
        for number, (role, env) in enumerate(HOSTS):
            host = Host(role, {"APP_INCLUDE": app, **env}, servers, folder / f"{role}-{number}.log")
            host.old_code = old_code if number in (0, 2, 5) else None
            host.start()
            hosts.append(stack.enter_context(contextlib.closing(host)))
        proxy = stack.enter_context(contextlib.closing(Proxy(servers.master.port)))
        saboteur = Saboteur(seed, servers, hosts, proxy)
        stage = stack.enter_context(contextlib.closing(_Stage(hosts, saboteur)))
        stage.wait("the start", lambda: all(h.runners() for h in hosts if h.role == "worker"))

        seconds = max(jobs / JOBS_A_SECOND, faults / FAULTS_A_SECOND, 1)
        backend = servers.backend if servers.sentinel else proxy.address
        producers = Producers(orders, seconds, seed, servers, backend)
        stack.callback(producers.stop)
        operators = Operators(servers, backend, producers, folder)
        deploys = Deploys(servers, hosts, producers, old_code)
        stage.start(producers.push_as_php)
        stage.start(producers.enqueue_from_python)
        for team in (*operators.teams(), *deploys.teams()):
            stage.start(stage.take_turns, *team)
        stage.strike(faults, producers)
        stage.wait("the producers and operators", lambda: saboteur.is_quiet and stage.is_idle)
        stage.wait("the jobs", lambda: not inspection.has_work(servers.client))
        stage.stop("worker")
        stage.wait("the leases", lambda: not inspection.has_leases_or_limits(servers.client))
        stage.stop("scheduler")

        evidence = Evidence(
            orders,
            list(ledger.read(folder)),
            **inspection.gather(servers.client),
            operations=operators.operations,
            pauses=operators.pauses,
            deploys=deploys.done,
            absences=saboteur.absences,
            outages=saboteur.outages + deploys.failovers,
            has_old_workers=old_code is not None,
        )
    findings = check(evidence)
    findings.problems[:0] = [*stage.problems, *_crashes(folder)]
    return Result(evidence, findings, saboteur, stage.tried, stage.effective)


def _crashes(folder: Path) -> Iterator[str]:
    """A runner or a pool's worker that fails by its own fault is replaced, and only logs tell."""
    for log in sorted(folder.glob("*.log")):
        for line in re.findall(".*(?:The runner failed|died .exit code).*", log.read_text()):
            yield f"crash: {line} in {log.name}"


class _Stage:
    """Keeps the hosts up, as a process manager would, ends faults on time, and runs the threads."""

    def __init__(self, hosts: list[Host], saboteur: Saboteur) -> None:
        self.problems: list[str] = []
        self.tried: Counter[str] = Counter()
        self.effective: Counter[str] = Counter()
        self._hosts, self._saboteur = hosts, saboteur
        self._threads = ThreadPoolExecutor(max_workers=16)
        self._running: list[Future[None]] = []
        self._is_over = threading.Event()

    @property
    def is_idle(self) -> bool:
        return not self._running

    def start(self, work: Callable[..., None], *args: object) -> None:
        self._running.append(self._threads.submit(work, *args))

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
            elif time.monotonic() > moved_at + _PATIENCE:
                self.problems.append(f"stuck: waited {_PATIENCE} s for the queues to shrink")
                producers.stop()
                break
            if done + 0.5 <= progress * faults:
                saboteur.strike()
            elif done < min(progress * faults + _MOST_FAULTS_AHEAD, faults):
                saboteur.ambush()
            self._tick()
        self._is_over.set()

    def wait(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.problems.append(f"stuck: waited {_PATIENCE} s for {what}")
                return
            self._tick()

    def stop(self, role: str) -> None:
        leaving = [host for host in self._hosts if host.role == role]
        self._hosts = [host for host in self._hosts if host not in leaving]
        processes = [process for host in leaving for process in host.stop(signal.SIGQUIT)]
        self.wait(f"each {role} to stop", lambda: not alive(processes))

    def close(self) -> None:
        self._is_over.set()
        self._threads.shutdown(wait=False)

    def _tick(self) -> None:
        time.sleep(0.02)
        self._saboteur.heal()
        for thread in [one for one in self._running if one.done()]:
            self._running.remove(thread)
            thread.result()  # raises what the thread raised
        for host in self._hosts:
            if (code := host.main.poll()) is not None:
                if code > 0:
                    self.problems.append(f"crash: exit code {code} in {host.log.name}")
                host.start()
