"""One phase: jobs, faults and people side by side, a calm in which the work must end, and then
the evidence."""

import contextlib
import gc
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from chaos import inspection, ledger
from chaos.checker import check
from chaos.checker.findings import Findings
from chaos.deploys import FAILOVER, Deploys
from chaos.evidence import Evidence
from chaos.faults import Saboteur
from chaos.fleet import GROWING_HOST, HOSTS, Host
from chaos.handles import Handles
from chaos.operators import Operators
from chaos.plan import BULK, HIGH, LOW, QUEUES, Phase
from chaos.producers import Producers, plan_orders
from chaos.proxy import Proxy
from chaos.scenarios import Scenarios
from chaos.servers import Servers
from chaos.stage import Stage

JOBS_A_SECOND, FAULTS_A_SECOND = 2600, 2.6
FAULTS_TO_A_FAILOVER, SECONDS_TO_A_FAILOVER = 30, 30
"""So the full run must have 20. One can follow another after some 20 s."""
SECONDS_FOR_SCENARIOS = 15
"""A shorter phase goes without them and the handle, as they would make it last a minute."""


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
    failovers = faults // FAULTS_TO_A_FAILOVER if phase.has_sentinel else 0
    seconds = max(
        jobs / JOBS_A_SECOND, faults / FAULTS_A_SECOND, failovers * SECONDS_TO_A_FAILOVER, 1
    )
    has_scenarios = seconds >= SECONDS_FOR_SCENARIOS
    orders = plan_orders(phase, jobs, seed)
    gc.freeze()  # going through the orders would hold up the proxies
    (folder / ledger.NAME).touch()
    with contextlib.ExitStack() as stack:
        servers, hosts = Servers(stack, folder, phase.has_sentinel), []
        for number, (role, env) in enumerate([*HOSTS, GROWING_HOST] if has_scenarios else HOSTS):
            host = Host(role, {"APP_INCLUDE": app, **env}, servers, folder / f"{role}-{number}.log")
            host.old_code = old_code if number in (0, 2, 3, 5) else None
            host.start()
            hosts.append(stack.enter_context(contextlib.closing(host)))
        proxy = stack.enter_context(contextlib.closing(Proxy(servers.master.port)))
        saboteur = Saboteur(seed, servers, hosts, proxy)
        stage = stack.enter_context(contextlib.closing(Stage(hosts, saboteur)))
        for host in hosts:
            if host.role == "worker":
                stage.wait("the start", host.runners)

        backend = servers.backend if servers.sentinel else proxy.address
        producers = Producers(orders, seconds, seed, servers, backend)
        stack.callback(producers.stop)
        operators = Operators(servers, backend, producers, folder)
        deploys = Deploys(servers, hosts[: len(HOSTS)], producers, old_code)
        handles = Handles(servers, producers, operators, folder)
        scenarios = Scenarios(servers, hosts[-1], producers, operators, handles, folder)
        queues = QUEUES if has_scenarios else (HIGH, LOW, BULK)
        teams = [*operators.teams(phase, queues), *deploys.teams()]
        if has_scenarios:
            teams += [*scenarios.teams(phase), *handles.teams(phase)]
        stage.start(producers.push_as_php)
        stage.start(producers.enqueue_from_python)
        for team in teams:
            stage.start(stage.take_turns, *team)
        stage.strike(faults, producers)
        stage.wait("the producers and operators", lambda: saboteur.is_quiet and stage.is_idle)
        stage.wait("the jobs", lambda: not inspection.has_work(servers.client))
        operators.lift_hold()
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
            api_outages=scenarios.api_outages,
            rushes=scenarios.rushes,
            readings=handles.readings,
            has_old_workers=bool(old_code),
        )
    findings = check(evidence)
    findings.problems[:0] = [*stage.problems, *_crashes(folder)]
    if (done := stage.effective[FAILOVER]) < failovers:
        findings.add("too few failovers", f"{done} of {failovers} took effect")
    return Result(evidence, findings, saboteur, stage.tried, stage.effective)


def _crashes(folder: Path) -> Iterator[str]:
    """A runner or a pool's worker that fails by its own fault is replaced, and only logs tell."""
    for log in sorted(folder.glob("*.log")):
        for line in re.findall(".*(?:The runner failed|died .exit code).*", log.read_text()):
            yield f"crash: {line} in {log.name}"
