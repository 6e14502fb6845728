"""Recording the jobs of a runner or a worker that is gone."""

import contextlib
import logging
import os
import socket
import time
from collections.abc import Callable, Iterable

import msgspec
from msgspec import Raw, Struct

from pyresque.errors import DirtyExit, InvalidPayload
from pyresque.jobs.context import Detached, JobRun, running
from pyresque.jobs.performer import UNKNOWN, announce_failure
from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.process import identity
from pyresque.store import lives
from pyresque.store.gateway import Store
from pyresque.upkeep.journal import Journal
from pyresque.wire import records
from pyresque.wire.claims import Claim, Outcome
from pyresque.wire.payload import Payload, parse

log = logging.getLogger("pyresque")

Fate = Callable[[Claim, Payload], BaseException | Outcome]


class _Shown(Struct):
    payload: Raw
    queue: str | int = ""


def record(
    store: Store, token: str, worker: str, policies: Policies, claims: Iterable[Claim], fate: Fate
) -> None:
    """`fate` gives each claim's outcome, or the error that its retry policy is to judge."""
    journal = Journal(worker)
    for claim in claims:
        try:
            payload = parse(claim.raw)
            ending = fate(claim, payload)
        except InvalidPayload as error:
            payload, ending = Payload(records.INVALID_CLASS, {}, None, {}), error
        if isinstance(ending, Outcome):
            lives.recover(store, token, worker, ending)
            continue
        outcome = policies.judge(claim, payload, ending, worker)
        if lives.recover(store, token, worker, outcome):
            job = JobRun(claim, payload, Detached())
            handler = registry.find(payload.class_name) or UNKNOWN
            journal.add(handler.name, job, outcome, time.time(), 0)
            reset = running.set(job)
            announce_failure(job, ending, outcome)
            running.reset(reset)
    journal.flush(store)


def give_up(store: Store, token: str, *, is_known_dead: bool) -> bool:
    remains = lives.seize(store, token, is_known_dead=is_known_dead)
    if remains is None:
        return False
    reason = "its worker died" if is_known_dead else "its worker's lease ran out"
    policies = msgspec.json.decode(remains.policies, type=Policies)
    error = DirtyExit(f"Job exited abnormally ({reason})")
    record(store, token, remains.worker, policies, remains.claims, lambda *_: error)
    lives.retire(store, token, remains.worker)
    log.warning("Worker %s is gone, and held %d job(s)", remains.worker, len(remains.claims))
    return True


def prune(store: Store) -> list[str]:
    """Clear away the workers of this host whose process is gone, and return their ids.

    It is called before this process registers, so one with our own pid is a predecessor.
    """

    def is_gone(worker: str) -> bool:
        parsed = records.WorkerId.parse(worker)
        return parsed is not None and (
            parsed.pid == os.getpid() or not identity.is_running(parsed.pid)
        )

    pruned = [
        life.worker
        for life in lives.all_lives(store)
        if life.place == identity.place()
        and is_gone(life.worker)
        and give_up(store, life.token, is_known_dead=True)
    ]
    here = f"{socket.gethostname()}:"
    return pruned + [
        worker
        for worker in lives.worker_ids(store)
        if worker.startswith(here) and is_gone(worker) and prune_php_worker(store, worker)
    ]


def prune_php_worker(store: Store, worker: str, *, is_local: bool = True) -> bool:
    shown, payload, failure = lives.shown_job(store, worker), b"", b""
    with contextlib.suppress(ValueError, msgspec.DecodeError, InvalidPayload):
        job = msgspec.json.decode(shown, type=_Shown)
        child = lives.job_pid(store, parse(bytes(job.payload)).id or "")
        if is_local and child not in (None, os.getpid()) and identity.is_running(child):
            return False  # its child is still at work, and will record the job itself
        payload, error = bytes(job.payload), DirtyExit("Job exited abnormally (its worker died)")
        failure = records.failure(payload, error, worker, str(job.queue).encode())
    if is_pruned := lives.prune(store, worker, shown, payload, failure):
        log.warning("Pruned the dead worker %s", worker)
    return is_pruned
