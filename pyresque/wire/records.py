"""Statuses, failure records and worker records."""

import base64
import functools
import hashlib
import re
import time
import traceback
from collections.abc import Callable
from datetime import datetime
from enum import IntEnum
from types import FrameType, TracebackType
from typing import Any, Self

import msgspec
from msgspec import Raw, Struct, structs

from pyresque.errors import DirtyExit, ForeignError, InvalidPayload, PyresqueError, UnknownJob
from pyresque.wire import phpjson

INVALID_CLASS = "pyresque.InvalidPayload"
LONGEST_MESSAGE, LONGEST_BACKTRACE = 5_000, 20_000
"""In characters."""
CUT = "cut by pyresque from"

_MARKERS = re.compile(r"^[ |]*+[~^]++\n", re.MULTILINE)

_PHP_NAMES: dict[type, str] = {
    UnknownJob: "Resque_Exception",
    DirtyExit: "Resque_Job_DirtyExitException",
}


class State(IntEnum):
    WAITING = 1
    RUNNING = 2
    FAILED = 3
    COMPLETE = 4
    CANCELLED = 5
    """Stored as 3, which is what PHP reads, beside the field `cancelled`."""


class Status(Struct, frozen=True):
    state: State = msgspec.field(name="status")
    updated: int | None = None
    started: int | None = None
    """When the job was enqueued. php-resque before 1.3.4 drops it at the first update."""
    result: Any = None
    reason: str | None = None
    """Why it failed or expired, in one line and without secrets."""
    has_secret: bool = False
    """The result repeats a secret of the job's arguments, so operators are not shown it."""

    def to_json(self) -> dict[str, Any]:
        """`state` is pyresque's word for it, and `status` php-resque's number."""
        number = State.FAILED if self.state is State.CANCELLED else self.state
        fields = msgspec.to_builtins(self)
        del fields["has_secret"]
        if self.reason is None:
            del fields["reason"]
        return {"state": self.state.name.lower(), **fields, "status": int(number)}


class Working(Struct, frozen=True):
    """A `worker:WID` record, as loosely as either language may write it."""

    payload: Raw = Raw(b"")
    queue: Any = ""
    run_at: Any = None

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        try:
            return msgspec.json.decode(raw, type=cls)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return cls()


class FailureRecord(Struct, frozen=True):
    """A record of `failed`, as loosely as any language may write it."""

    payload: Raw = Raw(b"")
    queue: Any = ""
    exception: Any = "(damaged record)"
    error: Any = ""
    failed_at: Any = None
    worker: Any = ""
    backtrace: Raw = Raw(b"[]")

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        try:
            return msgspec.json.decode(raw, type=cls)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return cls(error=raw[:1000].decode(errors="backslashreplace"))

    def lines(self) -> list[str]:
        try:
            return msgspec.json.decode(self.backtrace, type=list[str])
        except (ValueError, msgspec.DecodeError):
            return []


class WorkerId(Struct, frozen=True):
    host: str
    pid: int
    queues: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self | None:
        host, _, rest = text.partition(":")
        pid, _, queues = rest.partition(":")
        return cls(host, int(pid), tuple(queues.split(","))) if pid.isdecimal() else None

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}:{','.join(self.queues)}"


def to_text(name: bytes) -> str:
    """Redis takes any bytes as a name. `to_bytes` gives the same ones back."""
    return name.decode(errors="surrogateescape")


def to_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def digest(data: bytes) -> str:
    """What `redis.sha1hex` gives in a script."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


@functools.lru_cache(maxsize=4)
def date(second: int) -> str:
    """PHP's `date('c')`."""
    return datetime.fromtimestamp(second).astimezone().isoformat()


def status(raw: bytes) -> Status | None:
    try:
        fields = phpjson.decode(raw)
        found = msgspec.convert(fields, Status, strict=False)
    except (ValueError, msgspec.ValidationError):
        return None
    return structs.replace(found, state=State.CANCELLED) if "cancelled" in fields else found


def working(queue: bytes, since: float, payload: bytes) -> bytes:
    name = phpjson.encode(queue.decode(errors="replace"))
    return b'{"queue":%b,"run_at":"%b","payload":%b}' % (name, date(int(since)).encode(), payload)


def failure(
    payload: bytes,
    error: BaseException,
    worker: str,
    queue: bytes,
    hide: Callable[[str], str] = str,
) -> bytes:
    """A record for `failed` that PHP can decode, whatever `payload` and `error` hold."""
    lines = hide(backtrace(error)).splitlines() if has_traceback(error) else []
    rest = phpjson.encode(
        {
            "exception": exception_name(type(error)),
            "error": hide(message(error)),
            "backtrace": lines,
            "worker": phpjson.readable(worker),
            "queue": queue.decode(errors="replace"),
        }
    )
    now = date(int(time.time())).encode()
    return b'{"failed_at":"%b","payload":%b,%b' % (now, _embedded(payload, error), rest[1:])


def has_traceback(error: BaseException) -> bool:
    """The error of a job that was stopped has the job's stack as a note."""
    return bool(error.__traceback__ or getattr(error, "__notes__", None))


def exception_name(kind: type) -> str:
    if kind in _PHP_NAMES:
        return _PHP_NAMES[kind]
    module = "pyresque" if kind.__module__ == PyresqueError.__module__ else kind.__module__
    return phpjson.readable(f"{module}.{kind.__qualname__}".removeprefix("builtins."))


def message(error: BaseException) -> str:
    try:
        return _clipped(str(error), LONGEST_MESSAGE)
    except Exception:
        return "(its __str__ failed)"


def backtrace(error: BaseException) -> str:
    if isinstance(error, ForeignError):
        return _clipped(error.backtrace, LONGEST_BACKTRACE)
    parts = traceback.format_exception(type(error), error, from_the_job(error))
    text = "".join(_MARKERS.sub("", _clipped(part, LONGEST_MESSAGE)) for part in parts)
    return _clipped(text, LONGEST_BACKTRACE).rstrip("\n")


def from_the_job(error: BaseException) -> TracebackType | None:
    """Its traceback without pyresque's calls on the way to the job, which would be most of it."""
    start = error.__traceback__
    while start and start.tb_next and _is_ours(start.tb_frame):
        start = start.tb_next
    return start


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("pyresque.runner.", "pyresque.jobs."))


def _clipped(text: str, most: int) -> str:
    """Both ends are kept, as the cause of an error may be at either."""
    if len(text) > most:
        note = f" [{CUT} {len(text):,} characters] "
        half = (most - len(note)) // 2
        text = text[:half] + note + text[-half:]
    return phpjson.readable(text)


def _embedded(payload: bytes, error: BaseException) -> bytes:
    if not isinstance(error, InvalidPayload):
        try:
            phpjson.decode(payload, depth=phpjson.MAX_DEPTH - 1)
            return payload
        except ValueError:
            pass
    # PHP's dashboards need a class, an id and an array in args[0].
    args = {"raw_base64": base64.b64encode(payload).decode()}
    return phpjson.encode({"class": INVALID_CLASS, "args": [args], "id": _salvaged_id(payload)})


def _salvaged_id(payload: bytes) -> str:
    """So that an operator can find it by its token. PHP puts the id near the end."""
    ids = re.findall(rb'"id":"([\w.-]+)"', payload[-200:])
    return str(ids[-1].decode()) if ids else ""
