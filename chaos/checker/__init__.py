"""Accounting for every job, from the jobs' ledger and Redis's keys. It uses none of pyresque."""

from chaos.checker import controls, runs, scenarios, statuses
from chaos.checker.findings import Findings
from chaos.checker.history import histories
from chaos.evidence import Evidence


def check(evidence: Evidence) -> Findings:
    findings, jobs = Findings(), histories(evidence)
    fewest = most = 0
    for job in jobs:
        runs.check(job, evidence, findings)
        statuses.check(job, jobs, evidence, findings)
        low, high = job.processed()
        fewest, most = fewest + low, most + high
    statuses.check_repeated(jobs, evidence, findings)
    controls.check(evidence, findings)
    scenarios.check(jobs, evidence, findings)

    findings.checked["attempts in stat:processed"] += fewest
    findings.set_apart("attempts that a cancel or a dequeue may have cut short", most - fewest)
    if not fewest <= evidence.processed <= most:
        detail = f"stat:processed is {evidence.processed}, for {fewest} to {most} attempts"
        findings.add("wrong counter", detail)
    failures = len(evidence.failures) + sum(job.was_retried for job in jobs)
    if evidence.failed != failures:
        findings.add("wrong counter", f"stat:failed is {evidence.failed}, for {failures}")

    statuses.check_others(evidence, findings)
    for key in evidence.other_keys:
        if evidence.has_old_workers and key.endswith((":holds", ":holds:classes")):
            findings.set_apart("keys of a hold that 0.2.0 ended, until its class's next job")
        else:
            findings.add("left over", key)
    return findings
