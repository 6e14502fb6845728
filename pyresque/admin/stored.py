"""One job where it is stored, and the making of its masked record."""

import base64
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from msgspec import structs

from pyresque.admin.jobs import JobInfo, describe, parsed
from pyresque.admin.refs import Ref, fingerprint
from pyresque.errors import DirtyExit, InvalidPayload, JobCancelled
from pyresque.jobs.record_dates import moment
from pyresque.lifecycle import JobState
from pyresque.masking import MASK, REVEALING, Masker
from pyresque.store import cancels, flows, parameters, scheduled
from pyresque.store.base import Store
from pyresque.store.places import Page, Place
from pyresque.store.turns import is_share
from pyresque.wire import records
from pyresque.wire.payload import Payload, RetryState, amend, class_key, parse
from pyresque.wire.records import FailureRecord, Status, exception_name, to_text

STATES = {
    Place.DELAYED: (JobState.SCHEDULED,),
    Place.SCHEDULED: (JobState.SCHEDULED,),
    Place.BLOCKED: (JobState.BLOCKED, JobState.QUEUED),
    Place.QUEUED: (JobState.QUEUED,),
    Place.RUNNING: (JobState.RUNNING,),
    Place.FLOW: (JobState.RUNNING,),
    Place.FAILED: (JobState.FAILED, JobState.CANCELLED),
}
"""The states that a job can have in each place."""

_CANCELLED, _KILLED = exception_name(JobCancelled), exception_name(DirtyExit)
_MAY_HOLD_SECRETS = (
    *("args", "checkpoint", "blocked_by", "error"),
    *("waits_for", "progress", "result", "backtrace"),
)


class Reader:
    """Makes masked records. It remembers what it has asked Redis, so each use takes a fresh one."""

    def __init__(self, store: Store, masker: Masker | None = None) -> None:
        self.store = store
        self._masker = masker or Masker()
        self._flow_states: dict[str, JobState | None] = {}

    def fresh(self) -> "Reader":
        return Reader(self.store, self._masker)

    def jobs(self, page: Page, indexes: Iterable[int] | None = None) -> list["StoredJob"]:
        indexes = range(len(page.entries)) if indexes is None else indexes
        reader = self.fresh()
        return [StoredJob(reader, page, at) for at in indexes]

    def is_open(self, flow: str | None) -> bool:
        return self.state_of_flow(flow) in (JobState.RUNNING, JobState.FAILED)

    def state_of_flow(self, flow: str | None) -> JobState | None:
        """None if it has ended, unless it was cancelled."""
        if flow and flow not in self._flow_states:
            found = flows.read(self.store, flow)
            closed = JobState.CANCELLED if flows.cancelled_among(self.store, [flow]) else None
            self._flow_states[flow] = found.state if found else closed
        return self._flow_states.get(flow or "")

    def for_display(self, job: JobInfo) -> JobInfo:
        """A copy that may be shown: it names its flow, and has none of its secrets."""
        job = structs.replace(job)
        flow = job.flow if job.is_flow else flows.id_of_member(job.id or "")
        job.flow = flow if self.is_open(flow) else None
        sources = [job.args]
        if job.flow and (job.args is None or _was_passed_text(job.args)):
            sources += flows.earlier_payloads(self.store, str(job.id))
        names = self._parameters.get(class_key(job.class_name or ""), ())
        job.args, secrets = self._masker.unnamed(job.args, names, job.previous_has_secret)
        hide = self._masker.hiding(secrets.union(*map(self._masker.secrets_in, sources)))
        for name in _MAY_HOLD_SECRETS:
            setattr(job, name, hide(getattr(job, name)))
        job.attempts = [structs.replace(one, error=hide(one.error)) for one in job.attempts]
        return job

    def result_in(self, status: Status) -> Any:
        """Nothing tells any more which part of it is the secret, so it is hidden whole."""
        return MASK if status.has_secret and self._masker is not REVEALING else status.result

    @cached_property
    def _parameters(self) -> dict[str, list[str]]:
        return parameters.by_class(self.store)


def _state_in(page: Page) -> JobState:
    """Nothing blocks a job that only waits for its fair turn."""
    return JobState.QUEUED if is_share(page.limit) else STATES[page.place][0]


def _was_passed_text(args: Any) -> bool:
    """`previous` may repeat the secrets of earlier steps, unless it is only a group's counts."""
    previous = args.get("previous") if isinstance(args, dict) else None
    items = previous.values() if isinstance(previous, dict) else [previous]
    return any(isinstance(item, str | list | dict) for item in items)


class StoredJob:
    """An entry of a page. It is decoded only as far as needed, and only `info` is masked."""

    def __init__(self, reader: Reader, page: Page, at: int) -> None:
        self.reader = reader
        self.page = page
        self.at = at
        self.entry = page.entries[at]
        self.record = FailureRecord.parse(self.entry) if page.place is Place.FAILED else None
        self.raw = bytes(self.record.payload) if self.record else page.job(at)[1]

    @cached_property
    def info(self) -> JobInfo:
        return self.reader.for_display(structs.replace(self.job, ref=self.ref))

    @cached_property
    def job(self) -> JobInfo:
        page = self.page
        job = describe(_state_in(page), self.queue, self.raw, self.payload)
        job.worker, job.is_flow = page.worker, page.place is Place.FLOW
        job.flow = to_text(page.name) if job.is_flow else None
        job.blocked_by = to_text(page.limit) if page.limit else None
        if record := self.record:
            job.exception, job.error = str(record.exception), str(record.error)
            job.ended, job.worker = moment(record.failed_at), str(record.worker) or None
            if self.was_stopped or self.reader.state_of_flow(self.flow) is JobState.CANCELLED:
                job.state = JobState.CANCELLED
        elif job.state is JobState.SCHEDULED:
            job.due, job.queued_at = page.due(self.at), None
            match self.payload and self.payload.fields.get("args"):
                # PHP's scheduler may keep `$trackStatus` and `$prefix` beside the arguments.
                case [dict() as own, None | int(), *prefix] if len(prefix) <= 1:
                    job.args = own if page.place is Place.DELAYED else job.args
        return job

    @cached_property
    def payload(self) -> Payload | None:
        return parsed(self.raw)

    @property
    def ref(self) -> str | None:
        page, hint = self.page, self.page.first + self.at
        if page.place in (Place.DELAYED, Place.SCHEDULED):
            hint = max(round(page.due(self.at) * 1000), 0) if page.scores else 0
        ref = Ref(page.place, page.name, hint, fingerprint(self.entry))
        return None if self.state is JobState.RUNNING else str(ref)

    @property
    def state(self) -> JobState:
        return self.job.state if self.record else _state_in(self.page)

    @property
    def queue(self) -> str:
        if self.record:
            return str(self.record.queue)
        if self.page.place is not Place.DELAYED:
            return to_text(self.page.job(self.at)[0])
        queue = self.payload and self.payload.fields.get("queue")
        return str(queue) if type(queue) in (str, int) else ""

    @property
    def flow(self) -> str | None:
        return flows.id_of_member(self.payload.id or "") if self.payload else None

    @cached_property
    def was_stopped(self) -> bool:
        """Whether its record is that of a cancel, and not of an error."""
        exception = self.record and self.record.exception
        if exception == _KILLED and self.payload and self.payload.id:
            # A PHP worker that is told to kill a job records it as it does a crash.
            return cancels.latest(self.reader.store, self.payload.id) is not None
        return exception == _CANCELLED

    @property
    def arrived(self) -> float | None:
        """When it failed, or else when it was first stored. A delayed item does not say."""
        if self.record or self.page.place is Place.DELAYED:
            return self.job.ended if self.record else None
        times = [self.payload.first_queued_at if self.payload else None]
        if self.page.place is Place.SCHEDULED:
            times.append(scheduled.scheduled_at(self.entry))
        return min(filter(None, times), default=None)

    def for_retry(self) -> tuple[str, bytes] | None:
        """The queue and the payload with which a failed job starts anew. None if it is no job."""
        if not (self.record and self.payload and self.queue):
            return None
        if type(self.record.queue) not in (str, int):
            return None
        try:
            raw = self.raw
            if self.payload.class_name == records.INVALID_CLASS:  # perhaps only past MAX_PAYLOAD
                raw = base64.b64decode(self.payload.fields["args"][0]["raw_base64"])
            return self.queue, revived(raw)
        except (InvalidPayload, LookupError, TypeError, ValueError):
            return None


def revived(raw: bytes) -> bytes:
    """The payload for an operator's retry: the same id and checkpoint, and no attempts yet."""
    old = parse(raw).retry_state
    return amend(raw, RetryState(retry=old.retry, checkpoint=old.checkpoint, is_revived=True))
