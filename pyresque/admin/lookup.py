"""Finding a job by its id, in whatever state it is."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct, structs

from pyresque.admin import waits
from pyresque.admin.failures import matching_failures
from pyresque.admin.history import Attempt, History
from pyresque.admin.jobs import describe, hider, not_a_job
from pyresque.admin.query import Query
from pyresque.admin.stored import StoredJob
from pyresque.client.removal import Matcher, id_spelling, matcher
from pyresque.errors import InvalidPayload
from pyresque.lifecycle import JobState, Verdict
from pyresque.masking import Masker
from pyresque.store import cancels, flows, places, scheduled, sessions, statuses
from pyresque.store.base import Store
from pyresque.store.sessions import HeldJob
from pyresque.wire.payload import parse
from pyresque.wire.records import State, Status, Working, to_bytes, to_text

_FINAL_STATES = {
    State.COMPLETE: JobState.COMPLETE,
    State.FAILED: JobState.FAILED,
    State.CANCELLED: JobState.CANCELLED,
}
_MAY_HOLD_SECRETS = (
    "args",
    "blocked_by",
    "waits_for",
    "progress",
    "checkpoint",
    "result",
    "error",
    "backtrace",
)


class JobDetail(Struct):
    """What is no longer stored, such as the arguments of a complete job, is None."""

    id: str | None
    state: JobState
    class_name: str | None = msgspec.field(default=None, name="class")
    queue: str | None = None
    args: Any = None
    attempts: list[Attempt] = []
    """Those that Python workers have ended, oldest first."""
    attempt: int | None = None
    """The number of the attempt that runs, comes next, or failed."""
    queued_at: float | None = None
    due: float | None = None
    blocked_by: str | None = None
    waits_for: str | None = None
    """In words, such as "its next attempt"."""
    worker: str | None = None
    progress: Any = None
    checkpoint: Any = None
    ended: float | None = None
    result: Any = None
    """Or the progress, while it runs."""
    error: str | None = None
    backtrace: list[str] = []
    status_prefix: str = ""
    ref: str | None = None
    """For `Search.act_on`, while it waits or is in the failed list."""
    flow: str | None = None
    """The id of the flow that it is in, or that has taken over its token."""
    is_flow: bool = False


class RunningJob(Struct, frozen=True):
    worker: str
    queue: bytes
    raw: bytes
    claim: HeldJob | None
    """None in a PHP worker."""


def running_jobs(store: Store, matches: Matcher) -> Iterator[RunningJob]:
    for session in sessions.all_sessions(store):
        for held in sessions.held_jobs(store, session.name):
            if matches(held.raw):
                yield RunningJob(session.worker, held.queue, held.raw, held)
    workers = sessions.worker_ids(store)
    for worker, keys in zip(workers, sessions.worker_keys(store, workers), strict=True):
        working = Working.parse(keys.working)
        if not keys.session and matches(raw := bytes(working.payload)):
            yield RunningJob(worker, to_bytes(str(working.queue)), raw, None)


def status_of(store: Store, raw: bytes) -> Status | None:
    payload = parse(raw)
    return statuses.read(store, str(payload.id), payload.status_prefix)


class Lookup:
    def __init__(self, store: Store, masker: Masker, history: History) -> None:
        self._store = store
        self._masker = masker
        self._history = history

    def show(self, job_id: str, prefix: str) -> JobDetail | None:
        # A job can move to where we have already looked, so a miss is searched for again.
        found = self._pending(job_id) or self.ended(job_id, prefix) or self._pending(job_id)
        typed_prefix, _, bare_id = job_id.rpartition("_")
        if typed_prefix and bare_id and not (prefix or (found and found.class_name)):
            # The token may have been copied from its status key, with the prefix in front.
            whole = self.show(bare_id, typed_prefix)
            if whole and whole.status_prefix == typed_prefix:
                return whole
        return found and self._for_display(found)

    def attempts(self, job_id: str) -> list[Attempt]:
        found = self._history.attempts(job_id)
        return [structs.replace(one, error=self._masker.value(one.error)) for one in found]

    def describe(self, stored: StoredJob) -> JobDetail:
        return self._for_display(self._from_stored(stored))

    def status(self, job_id: str, prefix: str) -> Status | None:
        status, _ = statuses.find(self._store, job_id, prefix)
        if status is None or status.result is None:
            return status
        # The result may repeat a secret of the arguments, which a running job still has.
        is_running = status.state is State.RUNNING
        job = next(running_jobs(self._store, matcher({"id": job_id})), None) if is_running else None
        hide = hider(self._store, self._masker, job_id, job and describe(job.raw, "").args)
        return structs.replace(status, result=hide(status.result))

    def ended(self, job_id: str, prefix: str = "") -> JobDetail | None:
        """How it last ended, unmasked. Its status decides, as records can be deleted."""
        endings = sorted(self._endings(job_id), key=lambda ending: int(ending.ended or 0))
        if known := [ending.status_prefix for ending in endings if ending.args is not None]:
            prefix = prefix or known[-1]
            status = statuses.read(self._store, job_id, prefix)
        else:
            status, prefix = statuses.find(self._store, job_id, prefix)
        if status is None:
            return endings[-1] if endings else None
        if (state := _FINAL_STATES.get(status.state)) is None:
            return None
        # A record that failed reads as cancelled once its flow is, which its status does not.
        fitting = [
            one for one in endings if one.state is state or (one.ref and state is JobState.FAILED)
        ]
        found = fitting[-1] if fitting else JobDetail(job_id, state)
        # The status of a job that returned a flow ends long after its own run.
        found.ended = max(found.ended or 0, status.updated or 0) or None
        found.result = status.result
        found.error, found.status_prefix = found.error or status.reason, prefix
        return found

    def _pending(self, job_id: str) -> JobDetail | None:
        store, matches = self._store, matcher({"id": job_id})
        if flow := flows.running(store, flows.id_for(job_id)):
            found = _detail(job_id, JobState.RUNNING, flow.raw, to_text(flow.queue))
            found.result = found.progress = flow.progress
            found.waits_for = "the jobs of its flow"
            return found
        if token := scheduled.followed_by(store, job_id):
            matches = partial(_carries, token)  # it is wherever the job that it follows is
        for running in running_jobs(store, matches):
            found = _detail(job_id, JobState.RUNNING, running.raw, to_text(running.queue))
            status = status_of(store, running.raw)
            found.worker, found.waits_for = running.worker, waits.of_running(store, running.worker)
            found.result = found.progress = status and status.result
            return found
        spelling = token or id_spelling(job_id)
        for page in places.Walk(store, places.WAITING):
            for at, entry in enumerate(page.entries):
                if spelling in entry and matches(page.job(at)[1]):
                    found = self._from_stored(StoredJob(store, page, at))
                    if found.id != job_id:
                        found.waits_for = f"the newer job {found.id}, whose run it shares"
                        found.id, found.ref = job_id, None
                    return found
        return None

    def _endings(self, job_id: str) -> Iterator[JobDetail]:
        """Of two in the same second, the one that comes later here is the more likely."""
        flow = flows.read(self._store, flows.id_for(job_id))
        if flow and flow.state is JobState.FAILED:
            found = _detail(job_id, flow.state, flow.raw, to_text(flow.queue))
            found.ended, found.error, found.progress = flow.changed_at, flow.reason, flow.progress
            yield found
        failures = matching_failures(self._store, Query(ids=[job_id]), self._masker)
        yield from map(self._from_stored, islice(failures, 1))
        for run in self._history.recent(1, id=job_id):
            if run.outcome == Verdict.DONE:
                found = JobDetail(job_id, JobState.COMPLETE, run.class_name, run.queue)
                found.ended, found.worker = run.started + run.duration, run.worker
                yield found
        if cancellation := cancels.latest(self._store, job_id):
            found = JobDetail(job_id, JobState.CANCELLED)
            if cancellation.raw:  # or else it followed another job
                found = _detail(job_id, found.state, cancellation.raw, to_text(cancellation.queue))
            found.ended, found.error = cancellation.at, cancellation.reason
            yield found

    def _from_stored(self, stored: StoredJob) -> JobDetail:
        job = stored.job
        found = _detail(job.id, stored.state, stored.raw, job.queue)
        found.args, found.blocked_by, found.ref = job.args, job.blocked_by, stored.ref
        if record := stored.record:
            found.ended, found.worker = stored.time, str(record.worker) or None
            found.backtrace = record.lines()
            if not stored.was_stopped:
                found.error = f"{stored.exception}: {stored.error}"
        elif found.state is JobState.SCHEDULED:
            found.due, found.queued_at = stored.time, None
            found.waits_for = waits.of_scheduled(stored)
        elif job.blocked_by:
            found.waits_for = waits.of_blocked(self._store, job.blocked_by)
        else:
            found.waits_for = waits.of_queued(self._store, job.queue)
            if ahead := stored.page.first + stored.at:
                found.waits_for += f", with {ahead:,} ahead of it"
        return found

    def _for_display(self, found: JobDetail) -> JobDetail:
        """Adds its attempts and its flow, and masks it."""
        hide = hider(self._store, self._masker, found.id, found.args)
        for name in _MAY_HOLD_SECRETS:
            setattr(found, name, hide(getattr(found, name)))
        if found.id:
            attempts = self._history.attempts(found.id)
            found.attempts = [structs.replace(one, error=hide(one.error)) for one in attempts]
            own_flow = flows.id_for(found.id)
            found.is_flow = flows.read(self._store, own_flow) is not None
            found.flow = own_flow if found.is_flow else flows.id_of_member(found.id)
        return found


def _carries(token: bytes, raw: bytes) -> bool:
    return token in raw


def _detail(job_id: str | None, state: JobState, raw: bytes, queue: str) -> JobDetail:
    try:
        payload = parse(raw)
    except InvalidPayload:
        job = not_a_job(raw, queue)
        return JobDetail(job_id, state, job.class_name, queue, job.args)
    return JobDetail(
        job_id,
        state,
        payload.class_name,
        queue or None,
        payload.args,
        attempt=payload.retries + 1,
        queued_at=payload.queued_at,
        checkpoint=payload.retry_state.checkpoint,
        status_prefix=payload.status_prefix,
    )
