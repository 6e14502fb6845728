"""Whether holds held, tenants took turns, the pool followed its load, and handles were true."""

import bisect
import itertools
import statistics
from collections.abc import Sequence

from chaos.checker.findings import LOST_LEASE, Findings
from chaos.checker.history import History
from chaos.evidence import Evidence, Reading, Rush
from chaos.ledger import Run
from chaos.plan import HELD, HOLD_FOR, LEAST_WORKERS, MOST_WORKERS

_MOST_IN_BETWEEN = 100
"""Of a backlog of 300. It allows for the time until the backlog is seen, and for faults."""
_CLOCKS_ROUNDING = 0.002


def check(jobs: Sequence[History], evidence: Evidence, findings: Findings) -> None:
    if not evidence.has_old_workers:  # which know no holds
        _check_holds([job for job in jobs if job.order.kind is HELD], evidence, findings)
    for rush in evidence.rushes:
        _check_turns(rush, jobs, findings)
        _check_pool(rush, findings)
    for reading in evidence.readings:
        _check_reading(reading, jobs[reading.n], evidence, findings)


def _check_holds(held: Sequence[History], evidence: Evidence, findings: Findings) -> None:
    """After a run that held, the next of its job must wait. So must the next of any job that was
    queued under the hold, as it cannot have been under way."""
    holders = [pair for job in held for pair in job.deferrals()]
    pairs, recorded = list(holders), {id(before) for before, _ in holders}
    for outage in evidence.api_outages:
        runs = [
            run
            for job in held
            for run in job.runs
            if outage.start <= run.queued_at and run.start < outage.end
        ]
        findings.checked["jobs queued under a hold"] += sum(
            any(outage.start <= run.queued_at < outage.end for run in job.runs) for job in held
        )
        runs.sort(key=lambda run: run.start)
        pairs += [pair for pair in itertools.pairwise(runs) if id(pair[0]) in recorded]
    for before, run in pairs:
        findings.checked["runs that followed a hold"] += 1
        if (waited := run.start - before.last_seen) >= HOLD_FOR - _CLOCKS_ROUNDING:
            continue
        if evidence.may_have_lost_lease(run) or evidence.may_have_lost_lease(before):
            findings.set_apart(f"starts under a hold, {LOST_LEASE}")
        else:
            findings.add("ran while held", f"job {run.n}, {waited:.3f} s after job {before.n} held")


def _check_turns(rush: Rush, jobs: Sequence[History], findings: Findings) -> None:
    def first_runs(numbers: Sequence[int]) -> list[Run]:
        return [
            run
            for n in numbers
            if not jobs[n].was_retried
            for run in jobs[n].runs
            if run.attempt == 1
        ]

    backlog = first_runs(rush.backlog)
    findings.checked["jobs in the order of their tenant"] += len(backlog)
    for at, run in enumerate(backlog):
        # Each worker may have claimed one, and be slow to start it.
        if (passed := sum(earlier.start > run.start for earlier in backlog[:at])) >= MOST_WORKERS:
            findings.add("out of order", f"job {run.n} started before {passed} of its tenant's")

    starts = sorted(run.start for run in backlog)
    for name, numbers in (("small tenants", rush.small_tenant), ("jobs for the front", rush.front)):
        # A fault may hold up any one of them.
        waits = [
            bisect.bisect(starts, run.start) - bisect.bisect(starts, run.queued_at)
            for run in first_runs(numbers)
        ]
        if len(waits) > 2:
            findings.checked[f"rushes with {name}"] += 1
            if statistics.median(waits) > _MOST_IN_BETWEEN:
                findings.add("waited its turn too long", f"{name} came after {waits} of a backlog")


def _check_pool(rush: Rush, findings: Findings) -> None:
    if not rush.most_workers:
        return
    findings.checked["rushes that one pool saw through"] += 1
    if not LEAST_WORKERS < rush.most_workers <= MOST_WORKERS or rush.last_workers > LEAST_WORKERS:
        detail = (
            f"it had at most {rush.most_workers} workers in a rush, and then {rush.last_workers}"
        )
        findings.add("wrong size of pool", detail)


def _check_reading(reading: Reading, job: History, evidence: Evidence, findings: Findings) -> None:
    findings.checked[f"handles that read {reading.state}"] += 1
    match reading.state:
        case "waiting" | "running":
            is_true = not reading.is_after_cancel
        case "complete":
            is_true = any(run.has_returned and run.last_seen < reading.at for run in job.runs)
        case "cancelled":
            is_true = job.is_cancelled
        case "failed":
            is_withdrawn = any(map(evidence.may_have_lost_lease, job.runs))
            is_true = bool(job.failures) or job.was_retried or is_withdrawn
        case _:
            is_true = job.may_be_dequeued
    if not is_true:
        after = " once cancel() was true" if reading.is_after_cancel else ""
        findings.add("wrong state", f"the handle of {job} read {reading.state}{after}")
