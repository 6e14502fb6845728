"""New jobs, in the bytes that PHP would have written."""

import functools
import os
import time
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from pyresque.wire import phpjson
from pyresque.wire.payload import BUNDLE_CLASS, RetryState
from pyresque.wire.retry import RetrySchedule

# A payload puts two levels around the arguments, and a failure record one more.
_ARGUMENT_DEPTH = phpjson.MAX_DEPTH - 3


class NewJob(Struct, frozen=True, gc=False):
    queue: str
    class_name: str
    args: Any
    encoded_args: bytes
    """Taken at once, so that a bad value is refused and later changes to `args` do not count."""
    id: str
    track: bool = False
    status_prefix: str = ""
    retry: RetrySchedule | None = None
    at: float | None = None
    delay: float | None = None
    """From now by Redis's clock."""
    unique: bool = False
    unique_key: str | None = None
    """What it has in common with its twins, if that is not all its arguments."""
    front: bool = False
    asked_at: float | None = None
    """When it was enqueued, if that was earlier: PHP's request may have had to wait."""
    is_deferred: bool = False
    """The caller has been given its id already."""
    meta: dict[str, Any] = {}
    """For `before_enqueue` hooks to fill. The job reads it as `current_job().meta`."""

    @property
    def is_delayed(self) -> bool:
        return self.at is not None or self.delay is not None

    @property
    def keeps_id(self) -> bool:
        """php-resque's scheduler keeps nothing but the arguments, so these wait elsewhere."""
        return self.track or self.front or self.retry is not None or bool(self.meta)


def new_id() -> str:
    return os.urandom(16).hex()


@functools.lru_cache(maxsize=1024)
def encoded_name(name: str) -> bytes:
    return phpjson.encode(name, "the name")


def encode_args(args: object) -> bytes:
    encoded = phpjson.encode(args, "args", depth=_ARGUMENT_DEPTH)
    if not encoded.startswith((b"{", b"[", b"null")):
        raise TypeError(f"args must be a dict, a list or None, not {type(args).__name__}.")
    return b"[%b]" % encoded


def encode_meta(meta: Mapping[str, object]) -> bytes:
    return phpjson.encode(meta, "meta", depth=_ARGUMENT_DEPTH)


def bundled(
    class_name: str, args: object, kernel: Mapping[str, object], strategy: RetrySchedule | None
) -> tuple[str, dict[str, object]]:
    """The class and arguments that ResqueBundle sends, in its order."""
    if not isinstance(args, Mapping | None):
        raise TypeError("ResqueBundle's form takes its arguments as a dict.")
    wrapped = {**(args or {}), **kernel}
    if strategy:
        if not isinstance(strategy, tuple):
            raise TypeError("ResqueBundle's form takes retry as a list of seconds.")
        wrapped["resque.retry_strategy"] = strategy
    wrapped["resque.jobclass"] = class_name.removeprefix("\\")
    return BUNDLE_CLASS, wrapped


def payload(job: NewJob) -> bytes:
    now = job.asked_at or time.time()
    due = now + job.delay if job.delay is not None else job.at or now
    asked_at = b',"asked_at":%.6f' % now if due > now else b""
    return b"%b%.6f}" % (_up_to_queue_time(job, job.encoded_args + asked_at), max(due, now))


def payload_template(job: NewJob, gains_previous: bool) -> tuple[bytes, bytes]:
    """For a flow: what precedes the value of `previous`, and the rest up to `queue_time`'s."""
    if not gains_previous:
        return b"", _up_to_queue_time(job, job.encoded_args)
    own = job.encoded_args[1:-1]
    if not own.startswith(b"{"):  # to PHP, a list is a map with numbered keys
        items = enumerate(phpjson.raw_elements(own) if own != b"null" else ())
        own = b"{%b}" % b",".join(b'"%d":%b' % (at, bytes(item)) for at, item in items)
    args = b'[%b%b"previous":\0}]' % (own[:-1], b"" if own == b"{}" else b",")
    before, after = _up_to_queue_time(job, args).split(b"\0")  # JSON has no NUL of its own
    return before, after


def _up_to_queue_time(job: NewJob, args: bytes) -> bytes:
    extra_fields = b',"meta":' + encode_meta(job.meta) if job.meta else b""
    if job.retry is not None or job.front:
        state = RetryState(retry=job.retry, front=job.front)
        extra_fields += b',"pyresque":' + msgspec.json.encode(state)
    return b'{"class":%b,"args":%b%b,"id":"%b","prefix":%b,"queue_time":' % (
        encoded_name(job.class_name),
        args,
        extra_fields,
        job.id.encode(),
        encoded_name(job.status_prefix),
    )


def delayed_item(queue: str, class_name: str, encoded_args: bytes) -> bytes:
    return b'{"class":%b,"args":%b,"queue":%b}' % (
        encoded_name(class_name),
        encoded_args,
        encoded_name(queue),
    )


def prefixed_id(job_id: str, prefix: str) -> str:
    """The name of a job's status. To PHP, a prefix of "0" is none."""
    return job_id if prefix in ("", "0") else f"{prefix}_{job_id}"
