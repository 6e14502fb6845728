"""Whether the runs kept to their locks, to the limit that deploys change, and to pauses."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable

from chaos.checker.findings import LOST_LEASE, Findings
from chaos.evidence import Evidence
from chaos.ledger import Run
from chaos.plan import LIMITED, LOCKS, limit_of

NEW_LIMIT_HOLDS_AFTER = 3
"""Seconds from the end of a deploy."""


def check(evidence: Evidence, findings: Findings) -> None:
    locked: defaultdict[int, list[Run]] = defaultdict(list)
    limited = []
    for run in evidence.runs:
        kind = evidence.orders[run.n].kind
        if kind.is_locked:
            locked[run.n % LOCKS].append(run)
        elif kind is LIMITED:
            limited.append(run)
    for runs in locked.values():
        findings.checked["runs under a lock"] += len(runs)
        _check_overlaps("overlap", runs, lambda _: 1, evidence, findings)

    def limit_at(time: float) -> int:
        """During a deploy, either release's limit may apply."""
        releases = [0]
        for deploy in evidence.deploys:
            if deploy.start <= time:
                is_over = time > deploy.end + NEW_LIMIT_HOLDS_AFTER
                releases = [deploy.release, *([] if is_over else releases)]
        return max(map(limit_of, releases))

    lowered = sum(limit_at(run.start) < limit_of(0) for run in limited)
    findings.checked["runs under a limit that a deploy lowered"] += lowered
    _check_overlaps("over the limit", limited, limit_at, evidence, findings)
    _check_pauses(evidence, findings)


def _check_overlaps(
    name: str,
    runs: Iterable[Run],
    limit_at: Callable[[float], int],
    evidence: Evidence,
    findings: Findings,
) -> None:
    holders: list[Run] = []
    for run in sorted(runs, key=lambda run: run.start):
        holders = [*(other for other in holders if other.last_seen > run.start), run]
        if len(holders) <= (limit := limit_at(run.start)):
            continue
        rightful = [one.n for one in holders if not evidence.may_have_lost_lease(one)]
        if len(rightful) > limit:
            findings.add(name, f"jobs {rightful} ran at once, with a limit of {limit}")
        else:
            findings.set_apart(f"overlaps {LOST_LEASE}")


def _check_pauses(evidence: Evidence, findings: Findings) -> None:
    """A job that was claimed before a pause may start in it, but not one queued in it."""
    pauses = sorted(evidence.pauses, key=lambda pause: pause.start)
    starts = [pause.start for pause in pauses]
    for run in evidence.runs if pauses else ():
        pause = pauses[max(bisect.bisect(starts, run.queued_at) - 1, 0)]
        if pause.start <= run.queued_at < pause.end and pause.queue == evidence.orders[run.n].queue:
            findings.checked["jobs queued during a pause"] += 1
            if run.start < pause.end:
                findings.add("ran while paused", f"job {run.n} of {pause.queue}")
