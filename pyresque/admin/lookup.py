"""All that is known of one job, in whatever state it is."""

from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from pyresque.admin import waits
from pyresque.admin.history import History
from pyresque.admin.jobs import JobInfo, describe
from pyresque.admin.query import Filter, Query
from pyresque.admin.stored import STATES, Reader, StoredJob
from pyresque.client.removal import matcher
from pyresque.lifecycle import JobState, Verdict
from pyresque.store import cancels, flows, scheduled, statuses
from pyresque.store.flows import OpenFlow
from pyresque.store.places import WAITING, Place, Walk
from pyresque.wire.records import State, Status, to_text

_FINAL_STATES = {
    State.COMPLETE: JobState.COMPLETE,
    State.FAILED: JobState.FAILED,
    State.CANCELLED: JobState.CANCELLED,
}


def show(reader: Reader, job_id: str, prefix: str) -> JobInfo | None:
    # A job can move to where we have already looked, so a miss is searched for again.
    job = _pending(reader, job_id) or ended(reader, job_id, prefix) or _pending(reader, job_id)
    typed_prefix, _, bare_id = job_id.rpartition("_")
    if typed_prefix and bare_id and not (prefix or (job and job.class_name)):
        # The token may have been copied from its status key, with the prefix in front.
        whole = show(reader, bare_id, typed_prefix)
        if whole and whole.status_prefix == typed_prefix:
            return whole
    return job and _with_attempts(reader, job)


def in_full(stored: StoredJob) -> JobInfo:
    return _with_attempts(stored.reader, _details(stored))


def status(reader: Reader, job_id: str, prefix: str) -> Status | None:
    """Its result may repeat a secret of the arguments, which a running job still has."""
    found, _ = statuses.find(reader.store, job_id, prefix)
    if found is None:
        return None
    job = _pending(reader, job_id) if found.result and found.state is State.RUNNING else None
    job = job or JobInfo(job_id, JobState.COMPLETE)
    job = reader.for_display(
        structs.replace(job, result=reader.result_in(found), error=found.reason)
    )
    return structs.replace(found, result=job.result, reason=job.error)


def ended(reader: Reader, job_id: str, prefix: str = "") -> JobInfo | None:
    """How it last ended, unmasked. Its status decides, as records can be deleted."""
    endings = sorted(_endings(reader, job_id), key=lambda ending: int(ending.ended or 0))
    if known := [ending.status_prefix for ending in endings if ending.args is not None]:
        prefix = prefix or known[-1]
        found = statuses.read(reader.store, job_id, prefix)
    else:
        found, prefix = statuses.find(reader.store, job_id, prefix)
    if found is None:
        return endings[-1] if endings else None
    if (state := _FINAL_STATES.get(found.state)) is None:
        return None
    # A record that failed reads as cancelled once its flow is, which its status does not.
    fitting = [one for one in endings if one.state is state or (one.ref and state == "failed")]
    job = fitting[-1] if fitting else JobInfo(job_id, state)
    # The status of a job that returned a flow ends long after its own run.
    job.ended = max(job.ended or 0, found.updated or 0) or None
    job.result, job.error = reader.result_in(found), job.error or found.reason
    job.status_prefix = prefix
    return job


def _pending(reader: Reader, job_id: str) -> JobInfo | None:
    store = reader.store
    flow = next(flows.of_token(store, job_id), None)
    if flow and flow.state is JobState.RUNNING:
        return structs.replace(
            _of_flow(flow), result=flow.progress, waits_for="the jobs of its flow"
        )
    token = scheduled.followed_by(store, job_id)  # it is then wherever the job that it follows is
    matches = (lambda raw: token in raw) if token else matcher({"id": job_id})
    for page, at in Walk(store, [Place.RUNNING, *WAITING]).matching(matches):
        job = _details(StoredJob(reader, page, at))
        if job.id != job_id:
            job.waits_for = f"the newer job {job.id}, whose run it shares"
            job.id, job.ref = job_id, None
        return job
    return None


def _endings(reader: Reader, job_id: str) -> Iterator[JobInfo]:
    """Of two in the same second, the one that comes later here is the more likely."""
    store = reader.store
    flow = next(flows.of_token(store, job_id), None)
    if flow and flow.state is JobState.FAILED:
        yield structs.replace(_of_flow(flow), ended=flow.changed_at, error=flow.reason)

    query = Query(ids=[job_id], states=STATES[Place.FAILED])
    failures = list(islice(Filter(reader, query).jobs(), 1))
    yield from map(_details, failures)

    history = History(store)
    for last in history.attempts(job_id)[-1:]:
        if last.outcome == Verdict.DONE:
            end = last.started + last.duration
            job = JobInfo(job_id, JobState.COMPLETE, worker=last.worker, ended=end)
            for run in history.recent(1, id=job_id):
                job.class_name, job.queue = run.class_name, run.queue
            yield job

    if cancel := cancels.latest(store, job_id):
        job = JobInfo(job_id, JobState.CANCELLED)
        if cancel.raw:  # or else it followed another job
            job = describe(job.state, to_text(cancel.queue), cancel.raw)
        # A job that was running also has a failure record, which says more.
        if not any(one.was_stopped and one.job.queued_at == job.queued_at for one in failures):
            yield structs.replace(job, ended=cancel.at, error=cancel.reason)


def _of_flow(flow: OpenFlow) -> JobInfo:
    job = describe(flow.state, to_text(flow.queue), flow.raw)
    return structs.replace(job, is_flow=True, flow=flow.id, progress=flow.progress)


def _details(stored: StoredJob) -> JobInfo:
    job = structs.replace(stored.job, ref=stored.ref, waits_for=waits.of(stored))
    job.backtrace = stored.record.lines() if stored.record else []
    if job.state is JobState.RUNNING and stored.payload:
        found = statuses.of_payload(stored.reader.store, stored.raw)
        job.result = job.progress = found and found.result
    return job


def _with_attempts(reader: Reader, job: JobInfo) -> JobInfo:
    job.attempts = History(reader.store).attempts(job.id) if job.id else []
    return reader.for_display(job)
