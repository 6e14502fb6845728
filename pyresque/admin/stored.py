"""One job where it is stored, the ref that names it there, and the making of its record."""

import base64
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Raw, Struct, structs

from pyresque.admin.jobs import JobInfo, describe, parsed
from pyresque.errors import DirtyExit, InvalidPayload, JobCancelled
from pyresque.jobs.record_dates import moment
from pyresque.lifecycle import JobState
from pyresque.masking import Masker
from pyresque.store import cancels, flows, parameters, scheduled
from pyresque.store.base import Store
from pyresque.store.places import Page, Place
from pyresque.wire import records
from pyresque.wire.payload import Payload, RetryState, amend, class_key, parse
from pyresque.wire.records import exception_name, to_text

STATES = {
    Place.DELAYED: (JobState.SCHEDULED,),
    Place.SCHEDULED: (JobState.SCHEDULED,),
    Place.BLOCKED: (JobState.BLOCKED,),
    Place.QUEUED: (JobState.QUEUED,),
    Place.RUNNING: (JobState.RUNNING,),
    Place.FLOW: (JobState.RUNNING,),
    Place.FAILED: (JobState.FAILED, JobState.CANCELLED),
}
"""The states that a job can have in each place."""
OPEN = (JobState.RUNNING, JobState.FAILED)
"""The states of a flow that can go on."""

_CANCELLED, _KILLED = exception_name(JobCancelled), exception_name(DirtyExit)
_MAY_HOLD_SECRETS = (
    *("args", "checkpoint", "blocked_by", "error"),
    *("waits_for", "progress", "result", "backtrace"),
)
_REF = re.compile(r"(?:([dsbq])(.*)\.)?([0-9]{1,17})-([0-9a-f]{16})")


class Ref(Struct, frozen=True):
    """It names a record by its content, so it never comes to mean another job."""

    place: Place
    name: bytes
    hint: int
    """Where to look first: an index, or for a scheduled job the millisecond at which it is due."""
    fingerprint: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (found := _REF.fullmatch(text.strip())):
            return None
        place = Place(found[1] or Place.FAILED)
        return cls(
            place, unquote_to_bytes(records.to_bytes(found[2] or "")), int(found[3]), found[4]
        )

    def __str__(self) -> str:
        where = "" if self.place is Place.FAILED else f"{self.place}{quote(self.name, safe='')}."
        return f"{where}{self.hint}-{self.fingerprint}"


def fingerprint(entry: bytes) -> str:
    return records.digest(entry)[:16]


class FailureRecord(Struct):
    """As loosely as any language may write it."""

    payload: Raw = Raw(b"")
    queue: Any = ""
    exception: Any = "(damaged record)"
    error: Any = ""
    failed_at: Any = None
    worker: Any = ""
    backtrace: Raw = Raw(b"[]")

    def lines(self) -> list[str]:
        try:
            return msgspec.json.decode(self.backtrace, type=list[str])
        except (ValueError, msgspec.DecodeError):
            return []


_decode_record = msgspec.json.Decoder(FailureRecord).decode


class Reader:
    """Makes masked records. It remembers what it has asked Redis, so use it only for a moment."""

    def __init__(self, store: Store, masker: Masker) -> None:
        self.store = store
        self._masker = masker
        self._flow_states: dict[str, JobState | None] = {}

    def jobs(self, page: Page, indexes: Iterable[int] | None = None) -> list["StoredJob"]:
        indexes = range(len(page.entries)) if indexes is None else indexes
        return [StoredJob(self, page, at) for at in indexes]

    def state_of_flow(self, flow: str) -> JobState | None:
        """One of `OPEN`, cancelled, or None if it has ended in another way."""
        if flow not in self._flow_states:
            found = flows.read(self.store, flow)
            closed = JobState.CANCELLED if flows.cancelled_among(self.store, [flow]) else None
            self._flow_states[flow] = found.state if found else closed
        return self._flow_states[flow]

    def finished(self, job: JobInfo) -> JobInfo:
        """A copy that may be shown: it names its flow, and has none of its secrets."""
        job = structs.replace(job)
        flow = flows.id_for(job.id or "") if job.is_flow else flows.id_of_member(job.id or "")
        if flow and self.state_of_flow(flow) in OPEN:
            job.flow = flow
        sources, secrets = [job.args], set[str]()
        if job.flow and (job.args is None or _was_passed_text(job.args)):
            sources += flows.earlier_payloads(self.store, str(job.id))
        if isinstance(job.args, list | dict):
            names = self._parameters.get(class_key(job.class_name or ""), ())
            job.args, secrets = self._masker.by_position(job.args, names)
        hide = self._masker.hiding(secrets.union(*map(self._masker.secrets_in, sources)))
        for name in _MAY_HOLD_SECRETS:
            setattr(job, name, hide(getattr(job, name)))
        job.attempts = [structs.replace(one, error=hide(one.error)) for one in job.attempts]
        return job

    @cached_property
    def _parameters(self) -> dict[str, list[str]]:
        return parameters.by_class(self.store)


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

    @cached_property
    def info(self) -> JobInfo:
        return self.reader.finished(self.unmasked())

    def unmasked(self) -> JobInfo:
        page, job = self.page, describe(self.state, self.queue, self.raw, self.payload)
        job.ref = None if job.state is JobState.RUNNING else self.ref
        job.worker, job.is_flow = page.worker, page.place is Place.FLOW
        job.blocked_by = to_text(page.limit) if page.limit else None
        if record := self.record:
            job.exception, job.error = self.exception, str(record.error)
            job.ended, job.worker = self.time, str(record.worker) or None
        elif job.state is JobState.SCHEDULED:
            job.due, job.queued_at = self.time, None
        if page.place is Place.DELAYED:
            job.args = self._first_of_php_arguments() or job.args
        return job

    @property
    def ref(self) -> str:
        page, hint = self.page, self.page.first + self.at
        if page.place is Place.SCHEDULED:
            hint = max(round(page.due(self.at) * 1000), 0)
        elif page.place is Place.DELAYED:
            hint = 0
        return str(Ref(page.place, page.name, hint, fingerprint(self.entry)))

    @cached_property
    def record(self) -> FailureRecord | None:
        if self.page.place is not Place.FAILED:
            return None
        try:
            return _decode_record(self.entry)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return FailureRecord(error=self.entry[:1000].decode(errors="backslashreplace"))

    @property
    def exception(self) -> str:
        return str(self.record.exception) if self.record else ""

    @property
    def raw(self) -> bytes:
        return bytes(self.record.payload) if self.record else self.page.job(self.at)[1]

    @cached_property
    def payload(self) -> Payload | None:
        return parsed(self.raw)

    @property
    def id(self) -> str | None:
        return self.payload.id if self.payload else None

    @property
    def class_name(self) -> str:
        return self.payload.class_name if self.payload else records.INVALID_CLASS

    @property
    def queue(self) -> str:
        if self.record:
            return str(self.record.queue)
        if self.page.place is not Place.DELAYED:
            return to_text(self.page.job(self.at)[0])
        queue = self.payload and self.payload.fields.get("queue")
        return str(queue) if type(queue) in (str, int) else ""

    @cached_property
    def state(self) -> JobState:
        """A job that failed counts as cancelled once its flow is."""
        if self.record and (self.was_stopped or self.flow_state is JobState.CANCELLED):
            return JobState.CANCELLED
        return STATES[self.page.place][0]

    @property
    def flow(self) -> str | None:
        return flows.id_of_member(self.id or "")

    @property
    def flow_state(self) -> JobState | None:
        return self.reader.state_of_flow(flow) if (flow := self.flow) else None

    @property
    def is_needed_by_flow(self) -> bool:
        return bool(self.record) and self.flow_state in OPEN

    @cached_property
    def was_stopped(self) -> bool:
        """Whether its record is that of a cancel, and not of an error."""
        if self.exception != _KILLED or not self.id:
            return self.exception == _CANCELLED
        # A PHP worker that is told to kill a job records it as it does a crash.
        return cancels.latest(self.reader.store, self.id) is not None

    @property
    def time(self) -> float | None:
        """When it failed, is due, or was queued."""
        if self.record:
            return moment(self.record.failed_at)
        if self.page.place in (Place.DELAYED, Place.SCHEDULED):
            return self.page.due(self.at)
        return self.payload.queued_at if self.payload else None

    @property
    def arrived(self) -> float | None:
        """When it failed, or else when it was first stored. A delayed item does not say."""
        if self.record or self.page.place is Place.DELAYED:
            return self.time if self.record else None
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

    def _first_of_php_arguments(self) -> Any:
        """PHP's scheduler may keep `$trackStatus` and `$prefix` beside the job's own arguments."""
        match self.payload and self.payload.fields.get("args"):
            case [dict() as own, None | int(), *prefix] if len(prefix) <= 1:
                return own
        return None


def revived(raw: bytes) -> bytes:
    """The payload for an operator's retry: the same id and checkpoint, and no attempts yet."""
    old = parse(raw).retry_state
    return amend(raw, RetryState(retry=old.retry, checkpoint=old.checkpoint, is_revived=True))
