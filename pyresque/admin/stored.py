"""One job where it is stored, and the reference by which an operator names that very record."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from typing import Any, Self
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Raw, Struct

from pyresque.admin.jobs import JobInfo, hider, info, not_a_job
from pyresque.errors import DirtyExit, InvalidPayload, JobCancelled
from pyresque.jobs.record_dates import moment
from pyresque.lifecycle import JobState
from pyresque.masking import Masker
from pyresque.store import cancels, flows, scheduled
from pyresque.store.base import Store
from pyresque.store.places import Page, Place
from pyresque.wire import records
from pyresque.wire.payload import Payload, RetryState, amend, parse
from pyresque.wire.records import exception_name, to_text

STATES = {
    Place.DELAYED: (JobState.SCHEDULED,),
    Place.SCHEDULED: (JobState.SCHEDULED,),
    Place.BLOCKED: (JobState.BLOCKED,),
    Place.QUEUED: (JobState.QUEUED,),
    Place.FAILED: (JobState.FAILED, JobState.CANCELLED),
}
"""The states that a job can have in each place."""

_CANCELLED, _KILLED = exception_name(JobCancelled), exception_name(DirtyExit)
_SHORT_ERROR = 300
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


class StoredJob:
    """An entry of a page. It is decoded only as far as needed. Its properties are not masked."""

    def __init__(
        self, store: Store, page: Page, at: int, was_cancelled: Callable[[str], bool] | None = None
    ) -> None:
        self._store = store
        self._was_cancelled = was_cancelled or partial(_was_cancelled, store)
        self.page = page
        self.at = at
        self.entry = page.entries[at]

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
    def error(self) -> str:
        return str(self.record.error) if self.record else ""

    def short_error(self, masker: Masker) -> str:
        """It is masked before it is cut, as the start of a secret would not be recognised."""
        return str(self.hider(masker)(self.error))[:_SHORT_ERROR]

    def hider(self, masker: Masker) -> Callable[[Any], Any]:
        return hider(self._store, masker, self.job.id, self.job.args)

    @property
    def raw(self) -> bytes:
        return bytes(self.record.payload) if self.record else self.page.job(self.at)[1]

    @cached_property
    def payload(self) -> Payload | None:
        try:
            return parse(self.raw)
        except InvalidPayload:
            return None

    @property
    def queue(self) -> str:
        if self.record:
            return str(self.record.queue)
        if self.page.place is not Place.DELAYED:
            return to_text(self.page.job(self.at)[0])
        queue = self.payload and self.payload.fields.get("queue")
        return str(queue) if type(queue) in (str, int) else ""

    @cached_property
    def job(self) -> JobInfo:
        limit = to_text(self.page.limit) if self.page.limit else None
        if self.payload is None:
            return not_a_job(self.raw, self.queue)
        if self.page.place is Place.DELAYED and (args := self._first_of_php_arguments()):
            return JobInfo(self.queue, self.payload.class_name, None, args)
        return info(self.payload, self.queue, limit)

    @cached_property
    def state(self) -> JobState:
        """A job that failed counts as cancelled once its flow is."""
        if self.record and (self.was_stopped or (self.flow and self._was_cancelled(self.flow))):
            return JobState.CANCELLED
        return STATES[self.page.place][0]

    @property
    def flow(self) -> str | None:
        return flows.id_of_member(self.job.id or "")

    @cached_property
    def was_stopped(self) -> bool:
        """Whether its record is that of a cancel, and not of an error."""
        if self.exception != _KILLED or not self.job.id:
            return self.exception == _CANCELLED
        # A PHP worker that is told to kill a job records it as it does a crash.
        return cancels.latest(self._store, self.job.id) is not None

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


def jobs_of(store: Store, pages: Iterable[Page]) -> Iterator[StoredJob]:
    return (job for page in pages for job in jobs_at(store, page, range(len(page.entries))))


def jobs_at(store: Store, page: Page, indexes: Iterable[int]) -> Iterator[StoredJob]:
    """Between them, they ask about each flow only once."""
    was_cancelled = cache(partial(_was_cancelled, store))
    return (StoredJob(store, page, at, was_cancelled) for at in indexes)


def _was_cancelled(store: Store, flow: str) -> bool:
    return bool(flows.cancelled_among(store, [flow]))


def revived(raw: bytes) -> bytes:
    """The payload for an operator's retry: the same id and checkpoint, and no attempts yet."""
    old = parse(raw).retry_state
    return amend(raw, RetryState(retry=old.retry, checkpoint=old.checkpoint, is_revived=True))
