"""Recording the jobs of a runner or a worker that is gone."""

import contextlib
import contextvars
import logging
import os
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from pyresque.errors import DirtyExit, InvalidPayload, JobCancelled
from pyresque.jobs.context import JobRun, NoHost, running
from pyresque.jobs.policies import Policies, report_failure
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process import identity
from pyresque.runner.stop import StopState
from pyresque.store import cancels, claims, server, sessions
from pyresque.store.base import Store
from pyresque.store.history.buffer import HistoryBuffer
from pyresque.store.history.runs import LONGEST_NAME
from pyresque.store.sessions import SessionInfo
from pyresque.wire import records
from pyresque.wire.payload import Payload, parse

log = logging.getLogger("pyresque")

Ending = Callable[[Claim, Payload], BaseException | Outcome]
"""Gives a claim's outcome, or the error to which its retry policy applies."""
Stops = Callable[[Claim], StopState]
"""How far its runner had got with stopping a claim."""


def record(
    store: Store,
    session: str,
    worker: str,
    policies: Policies,
    held: Sequence[Claim],
    how: Ending,
    stops: Stops = lambda _: StopState.NONE,
    *,
    is_worker_gone: bool = False,
) -> None:
    if not held:
        return
    history, requeued, now = HistoryBuffer(worker), [], server.now(store)
    starts, last_seen = sessions.starts(store, session)
    ended = last_seen if is_worker_gone and last_seen else now
    calls = [_call_of(claim, starts) for claim in held]
    sharing = Counter(calls)
    for claim, call in zip(held, calls, strict=True):
        started = min(starts.get(claim.number, ended), ended)
        times = started, ended - started, sharing[call]
        try:
            payload = parse(claim.raw)
            ending = how(claim, payload)
        except InvalidPayload as error:
            payload, ending = Payload(records.INVALID_CLASS, {}, None, {}), error
        if isinstance(ending, DirtyExit) and cancels.is_claim_cancelled(
            store, session, claim.number
        ):
            ending = JobCancelled(f"Job was cancelled. {ending}")
        if isinstance(ending, Outcome) and ending.verdict is Verdict.REQUEUE:
            requeued.append((ending, payload))
            continue
        if isinstance(ending, Outcome):
            if claims.recover(store, session, worker, ending):
                history.add(_handler_name(payload), payload, ending, *times)
            continue
        outcome = policies.retry_or_fail(claim, payload, ending, worker)
        verdict, state = claims.recover(store, session, worker, outcome), stops(claim)
        if verdict and state is not StopState.LEFT:  # or its runner has done the rest
            if verdict is Verdict.CANCELLED and not isinstance(ending, JobCancelled):
                outcome = Outcome(claim, verdict, b"", error=outcome.error)  # in place of its retry
            job = JobRun(claim, payload, NoHost())
            history.add(_handler_name(payload), payload, outcome, *times)
            if state is StopState.RECORDING:  # its hooks were called, and may be what hung
                log.error("%s was stopped, and its runner did not get to record it", job)
                continue
            context = contextvars.copy_context()
            context.run(running.set, job)
            context.run(report_failure, job, ending, outcome)
    for outcome, payload in reversed(requeued):  # each goes to the head, so the oldest goes last
        verdict = claims.recover(store, session, worker, outcome)
        if verdict is Verdict.REQUEUE and stops(outcome.claim) is not StopState.LEFT:
            log.warning("%s returns to its queue", JobRun(outcome.claim, payload, NoHost()))
    history.flush(store)


def _call_of(claim: Claim, starts: Mapping[int, float]) -> object:
    """Equal for the jobs that seem to have been one batch."""
    with contextlib.suppress(InvalidPayload):
        if (handler := registry.find(parse(claim.raw).class_name)) and handler.batch_size:
            return handler.name, starts.get(claim.number)
    return claim.number


def _handler_name(payload: Payload) -> str:
    """The process that recovers a job need not have its handler, or any."""
    handler = registry.find(payload.class_name)
    return handler.name if handler else payload.class_name.removeprefix("\\")[:LONGEST_NAME]


def expire_session(store: Store, session: str, *, is_known_dead: bool) -> bool:
    """Returns False if the session has ended, or has renewed its lease after all."""
    orphans = sessions.expire(store, session, is_known_dead=is_known_dead)
    if orphans is None:
        return False
    reason = "its worker died" if is_known_dead else "its worker's lease ran out"
    error = DirtyExit(f"Job exited abnormally ({reason})")
    policies = msgspec.json.decode(orphans.policies, type=Policies)
    held = orphans.claims
    record(store, session, orphans.worker, policies, held, lambda *_: error, is_worker_gone=True)
    sessions.unregister(store, session, orphans.worker)
    if held:
        log.warning("Worker %s is gone, and held %d job(s)", orphans.worker, len(held))
    elif not orphans.is_runner:
        log.warning("Unregistered the dead worker %s", orphans.worker)
    return True


def expire_workers(store: Store, ended: Iterable[SessionInfo], *, is_dead: bool) -> list[str]:
    """Returns the workers that it unregistered. Runners go first, as their jobs count for those."""
    return sorted(
        session.worker
        for session in sorted(ended, key=lambda session: session.parent is None)
        if expire_session(store, session.name, is_known_dead=is_dead) and session.parent is None
    )


def prune(store: Store) -> list[str]:
    """Unregister the workers of this host whose process is gone, and return their ids.

    It is called before this process registers, so a worker with our own pid is a predecessor.
    """

    def is_gone(worker: str) -> bool:
        parsed = records.WorkerId.parse(worker)
        return parsed is not None and (
            parsed.pid == os.getpid() or not identity.is_running(parsed.pid)
        )

    dead = [
        session
        for session in sessions.all_sessions(store)
        if session.place == identity.place() and is_gone(session.worker)
    ]
    here = f"{socket.gethostname()}:"
    return expire_workers(store, dead, is_dead=True) + [
        worker
        for worker in sessions.worker_ids(store)
        if worker.startswith(here) and is_gone(worker) and prune_php_worker(store, worker)
    ]


def prune_php_worker(store: Store, worker: str, *, is_local: bool = True) -> bool:
    [keys] = sessions.worker_keys(store, [worker])
    working, payload, failure = records.Working.parse(keys.working), b"", b""
    with contextlib.suppress(InvalidPayload):
        child = sessions.job_pid(store, parse(bytes(working.payload)).id or "")
        if is_local and child not in (None, os.getpid()) and identity.is_running(child):
            return False  # its child is still at work, and will record the job itself
        error = DirtyExit("Job exited abnormally (its worker died)")
        payload = bytes(working.payload)
        failure = records.failure(payload, error, worker, str(working.queue).encode())
    if is_pruned := sessions.prune_php_worker(store, worker, keys.working, payload, failure):
        log.warning("Pruned the dead worker %s", worker)
    return is_pruned
