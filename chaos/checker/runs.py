"""Whether one job ran when it should have, and only then."""

import itertools

from chaos.checker.findings import LOST_LEASE, Findings
from chaos.checker.history import DIRTY_EXIT, History, Series, retries_of
from chaos.evidence import CANCEL, RETRY, Evidence
from chaos.ledger import DEFERRED, STOPPED
from chaos.plan import ADDED, DEBOUNCED, FLOW, FLOW_STEPS, HELD, PAGED, is_broken_step

_CANCELLED, _TIMEOUT = "pyresque.JobCancelled", "pyresque.JobTimeout"


def check(job: History, evidence: Evidence, findings: Findings) -> None:
    kind, every = job.order.kind, job.series()
    for series in every:
        _check_attempts(job, series, findings)
        if len(series.runs) > 1:
            _check_one_at_a_time(job, series, evidence, findings)
        if series.failures:
            _check_failures(job, series, findings)
        if kind is PAGED:
            _check_checkpoints(job, series, evidence, findings)
    if kind is FLOW:
        _check_flow(job, every, findings)
    elif kind is not DEBOUNCED or job.runs:  # whose run it shared is for its status to say
        _check_ended(job, every[-1], findings)
    if job.order.due and job.runs:
        findings.checked["jobs that a handle sent for a time"] += 1
        if (early := job.order.due - min(run.start for run in job.runs)) > 0.002:
            findings.add("ran early", f"{job} did by {early:.3f} s")
    if kind.times_out:
        _check_timeouts(job, evidence, findings)
    if job.operation and job.operation.name != RETRY:
        _check_removal(job, evidence, findings)
    elif job.is_cancelled and (kind is not DEBOUNCED or job.runs):
        findings.add("wrong answer", f"{job} was cancelled by nobody")
    if kind is ADDED:
        findings.checked["jobs of a class that some workers lacked"] += 1
    if job.operation and job.was_retried:
        findings.checked["jobs retried from failed"] += 1


def _check_attempts(job: History, series: Series, findings: Findings) -> None:
    kind, runs = job.order.kind, series.runs
    attempts = [run.attempt for run in runs]
    if kind in (PAGED, HELD):  # a shutdown, or a hold, puts it back without spending an attempt
        pairs = itertools.pairwise(sorted(runs, key=lambda run: (run.attempt, run.start)))
        put_back = (DEFERRED,) if kind is HELD else (STOPPED, None)
        is_repeated = any(
            first.attempt == second.attempt and first.ending not in put_back
            for first, second in pairs
        )
    else:
        is_repeated = len(set(attempts)) < len(attempts)
    if is_repeated or max(attempts, default=0) > kind.retries + 1:
        step = f" of step {series.step}" if kind is FLOW else ""
        findings.add("step ran twice" if step else "ran twice", f"{job} made {attempts}{step}")


def _check_one_at_a_time(
    job: History, series: Series, evidence: Evidence, findings: Findings
) -> None:
    """A retry waits for all the work of the attempt before it, also that in a pool or in PHP."""
    for before, run in itertools.pairwise(sorted(series.runs, key=lambda run: run.start)):
        findings.checked["runs that followed another of their job"] += 1
        if before.last_seen > run.start and evidence.may_have_lost_lease(before):
            findings.set_apart(f"work beside its own retry, {LOST_LEASE}")
        elif (late := before.last_seen - run.start) > 0:
            findings.add("worked beside its retry", f"{job} did for {late:.3f} s")


def _check_ended(job: History, series: Series, findings: Findings) -> None:
    if series.failures or series.has_returned or job.is_cancelled or job.may_be_dequeued:
        return
    if job.order.is_sure or job.runs:
        attempts = [run.attempt for run in series.runs]
        detail = f"{job} is neither done nor in failed, after {attempts} of step {series.step}"
        findings.add("retry lost" if series.is_revived else "lost", detail)


def _check_failures(job: History, series: Series, findings: Findings) -> None:
    kind = job.order.kind
    if len(series.failures) > 1:
        findings.add("wrong failure", f"{job} is in failed {len(series.failures)} times")
    is_doomed = kind.raises_on(job.n, kind.retries + 1) or (
        kind is FLOW and is_broken_step(job.n, series.step) and not series.is_revived
    )
    for failure in series.failures:
        exception, retries = failure["exception"], retries_of(failure)
        if exception == _CANCELLED and job.operation and job.operation.name == CANCEL:
            continue
        if retries != kind.retries:
            findings.add("wrong failure", f"{job} failed after {retries} retries: {exception}")
        planned = _TIMEOUT if kind.times_out else "ValueError" if is_doomed else None
        if exception not in (DIRTY_EXIT, planned):
            name = "unknown class" if kind is ADDED else "wrong failure"
            findings.add(name, f"{job} failed with {exception}: {failure.get('error')}")


def _check_flow(job: History, every: list[Series], findings: Findings) -> None:
    """Each step starts once all before it have returned, unless one of those failed for good."""
    latest = {series.step: series for series in every}
    ready_at: float | None = 0
    for steps in FLOW_STEPS:
        for step in steps:
            starts = [run.start for run in job.runs if run.step == step]
            if starts and (ready_at is None or min(starts) < ready_at):
                findings.add("step ran early", f"{job} started step {step} before its turn")
            if ready_at is not None:
                findings.checked["steps of flows"] += step > 0
                _check_ended(job, latest[step], findings)
        ends = [
            min(run.last_seen for run in latest[step].runs if run.has_returned)
            for step in steps
            if latest[step].has_returned and not latest[step].failures
        ]
        ready_at = max(ends) if ready_at is not None and len(ends) == len(steps) else None


def _check_checkpoints(
    job: History, series: Series, evidence: Evidence, findings: Findings
) -> None:
    for before, run in itertools.pairwise(sorted(series.runs, key=lambda run: run.start)):
        if before.last_page <= before.first_page + 1:
            continue
        findings.checked["runs that went on from a checkpoint"] += 1
        # One checkpoint may meet a dead connection, and one may be stored but not in the ledger.
        if abs(run.first_page - before.last_page) <= 1:
            continue
        if any(outage.touches(before) for outage in evidence.outages):
            findings.set_apart("checkpoints that could not be written in an outage")
        else:
            detail = f"{job} went on from {run.first_page}, and not from {before.last_page}"
            findings.add("wrong checkpoint", detail)


def _check_timeouts(job: History, evidence: Evidence, findings: Findings) -> None:
    for run in job.runs:
        findings.checked[f"timeouts of {job.order.kind.name}"] += 1
        if run.has_returned and evidence.may_have_lost_lease(run):
            findings.set_apart(f"timeouts missed {LOST_LEASE}")
        elif run.has_returned:
            findings.add("no timeout", f"{job} ran to its end")


def _check_removal(job: History, evidence: Evidence, findings: Findings) -> None:
    """A cancel or a dequeue that was confirmed is the end of the job's work."""
    operation = job.operation
    is_cancel = operation.name == CANCEL
    if operation.answer is None:
        return
    if operation.answer > 1 or job.is_cancelled != (is_cancel and operation.answer == 1):
        findings.add("wrong answer", f"{job} is {'' if job.is_cancelled else 'not '}cancelled")
    if not operation.answer:
        return
    findings.checked["confirmed cancels" if is_cancel else "confirmed dequeues"] += 1
    for run in job.runs:
        if run.last_seen > operation.end and evidence.may_have_lost_lease(run):
            findings.set_apart(f"work after a {operation.name}, {LOST_LEASE}")
        elif (late := run.last_seen - operation.end) > 0:
            name = "worked after cancel" if is_cancel else "worked after dequeue"
            findings.add(name, f"{job} was at work {late:.3f} s later")
    if job.failures and not is_cancel:
        findings.add("worked after dequeue", f"{job} is in failed")
