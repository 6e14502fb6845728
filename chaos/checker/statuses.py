"""Whether a tracked job's status tells how it ended."""

import itertools
import re
from collections.abc import Sequence

from chaos.checker.findings import LOST_LEASE, Findings
from chaos.checker.history import History
from chaos.evidence import DEQUEUE, Evidence, Record
from chaos.plan import DEBOUNCE_WINDOW, DEBOUNCED, FLOW, LOCKS, REPEATED

WAITING, FAILED, COMPLETE = 1, 3, 4
_STALL, _LATE, _TOO_LATE = 1, 5, 60
_MOST_IN_A_WINDOW = 10_000


def check(job: History, jobs: Sequence[History], evidence: Evidence, findings: Findings) -> None:
    if not job.order.token or job.order.kind is REPEATED:
        return None
    status, delay = evidence.statuses.get(job.order.token), job.order.status_delay or 0
    findings.checked["statuses"] += 1
    if twin := job.order.twin_token:
        findings.checked["unique jobs that a handle sent twice"] += 1
        if not _is_true(of_twin := evidence.statuses.get(twin), job):
            findings.add("wrong status", f"the twin of {job} reads {of_twin}")
    findings.checked["statuses written 5 to 60 s late"] += _LATE <= delay < _TOO_LATE
    if status and _is_follower(job, status):
        if status["status"] != WAITING:
            return _check_follower(job, status, jobs, evidence, findings)
    elif _is_true(status, job):
        return None
    is_waiting = status and status["status"] == WAITING
    if is_waiting and delay >= _TOO_LATE:
        return findings.set_apart("statuses written over a minute late")
    name = "late status" if is_waiting and delay >= _LATE else "wrong status"
    return findings.add(name, f"{job} reads {status}, first written after {delay:.1f} s")


def check_repeated(jobs: Sequence[History], evidence: Evidence, findings: Findings) -> None:
    """Under an id that was used again, the status is that of the job which was sent last."""
    repeated = [job for job in jobs if job.order.kind is REPEATED]
    for token, sharing in itertools.groupby(repeated, key=lambda job: job.order.token):
        *older, last = sharing
        status = evidence.statuses.get(token)
        findings.checked["statuses of repeated ids"] += 1
        is_overtaken = any(_last_seen(job) > _last_seen(last) for job in older)
        findings.checked["statuses of repeated ids whose older job ended last"] += is_overtaken
        if _is_true(status, last):
            continue
        delay = last.order.status_delay
        is_after_end = (
            last.runs
            and min(run.queued_at for run in last.runs) + delay > _last_seen(last) + _STALL
        )
        if delay >= _LATE or (is_after_end and _state(status) == WAITING):
            findings.set_apart("statuses of repeated ids whose producer stalled")
        else:
            findings.add("wrong status", f"{last} was the last of {token}, which reads {status}")


def _last_seen(job: History) -> float:
    return max((run.last_seen for run in job.runs), default=0)


def check_others(evidence: Evidence, findings: Findings) -> None:
    """A flow gives a status to those of its jobs that PHP might run."""
    tokens = {token for order in evidence.orders for token in (order.token, order.twin_token)}
    others = evidence.statuses.keys() - tokens
    of_flows = {token for token in others if token.startswith("flow-")}
    for token in of_flows:
        if evidence.statuses[token]["status"] not in (FAILED, COMPLETE):
            findings.add("wrong status", f"{token} reads {evidence.statuses[token]}")
    if len(others - of_flows) > sum(not order.is_sure for order in evidence.orders):
        findings.add("left over", f"{len(others - of_flows)} statuses of no tracked job")


def _is_true(status: Record | None, job: History) -> bool:
    if job.may_be_dequeued:
        # PHP's own dequeue leaves the status as it is.
        is_removed = not status if job.operation.name == DEQUEUE else _state(status) == WAITING
        if is_removed or job.operation.answer:
            return is_removed
    if not status or status.get("cancelled", False) != job.is_cancelled:
        return False
    if job.failures or job.is_cancelled:  # a flow keeps its counts as its result
        return status["status"] == FAILED and (status["result"] is None or job.order.kind is FLOW)
    return (status["status"], status["result"]) == (COMPLETE, job.n)


def _is_follower(job: History, status: Record) -> bool:
    """Whether it is a debounced job that had no ending of its own."""
    has_own_cancel = job.is_cancelled and job.operation and "reason" not in status
    return job.order.kind is DEBOUNCED and not (job.runs or job.failures or has_own_cancel)


def _check_follower(
    job: History, status: Record, jobs: Sequence[History], evidence: Evidence, findings: Findings
) -> None:
    """It must have the ending of a newer job with the same key."""
    findings.checked["debounced jobs that shared a run"] += 1
    if "superseded" in status.get("reason", ""):
        later = jobs[job.n + LOCKS :: LOCKS]
        if any(one.order.kind is DEBOUNCED for one in later):
            return None
    for n in _named_by(status, job):
        newer = jobs[n] if job.n < n < len(jobs) else None
        if not (newer and newer.order.kind is DEBOUNCED and n % LOCKS == job.n % LOCKS):
            continue
        has_failed = bool(newer.failures or newer.is_cancelled)
        if status["status"] == COMPLETE:
            if not has_failed and any(run.has_returned for run in newer.runs):
                return None
        elif has_failed or newer.was_retried:
            return None
        elif any(map(evidence.may_have_lost_lease, newer.runs)):
            return findings.set_apart(f"shared failures that were withdrawn {LOST_LEASE}")
    return findings.add("wrong debounce", f"{job} never ran, and reads {status}")


def _named_by(status: Record, job: History) -> Sequence[int]:
    """The jobs whose ending this can be. A status that was written after it gives no reason."""
    if status["status"] == COMPLETE:
        return [status["result"]] if type(status["result"]) is int else []
    if named := re.search(r"run of job \D(\d+)", status.get("reason", "")):
        return [int(named[1])]
    is_late = job.order.status_delay >= DEBOUNCE_WINDOW / 2
    return range(job.n, job.n + _MOST_IN_A_WINDOW, LOCKS) if is_late else []


def _state(status: Record | None) -> int | None:
    return status and status["status"]
