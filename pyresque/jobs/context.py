"""One run of one job, as the job and its hooks see it."""

import threading
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from msgspec import Struct, structs

from pyresque.display import printable
from pyresque.lifecycle import Claim
from pyresque.wire import phpjson
from pyresque.wire.payload import Arguments, Payload, parse, with_state
from pyresque.wire.records import to_text

T = TypeVar("T")

RESULT_DEPTH = phpjson.MAX_DEPTH - 1
LARGEST_CHECKPOINT = 64 * 1024
ENDED = "ended"
"""A job's `runs_on`, once its code has returned or raised."""


class Host(Protocol):
    """Whatever runs the job."""

    @property
    def stopping(self) -> bool: ...

    def report_progress(self, claim: Claim, value: bytes) -> None: ...

    def save_checkpoint(self, job: "JobRun") -> None: ...

    def has_retries_left(self, payload: Payload) -> bool: ...


class NoHost:
    """The host of a job that no worker is running."""

    stopping = False

    def report_progress(self, claim: Claim, value: bytes) -> None:
        """There is no status to write it to."""

    def save_checkpoint(self, job: "JobRun") -> None:
        """There will be no other attempt."""

    def has_retries_left(self, payload: Payload) -> bool:
        return False


class JobRun(Struct):
    claim: Claim
    payload: Payload
    host: Host
    result: Any = None
    is_retried: bool | None = None
    """None until the attempt has failed."""

    # The runner's own, for stopping the job.
    handler: Any = None
    runs_on: Any = None
    """Its task or its thread's id once it has started, then `ENDED`; or the batch that it is in."""
    stop: Any = None
    leftovers: Any = None
    goes_first: bool = False
    """It is the one job that runs after a hold, to find out whether the rest may follow."""

    @property
    def id(self) -> str | None:
        return self.payload.id

    @property
    def class_name(self) -> str:
        return self.payload.class_name

    @property
    def queue(self) -> str:
        return to_text(self.claim.queue)

    @property
    def args(self) -> Arguments:
        return self.payload.args

    @property
    def meta(self) -> dict[str, Any]:
        """What `before_enqueue` hooks put beside the arguments."""
        return self.payload.meta

    @property
    def previous(self) -> Any:
        """In a chain, the result of the step before."""
        args = self.payload.args
        return args.get("previous") if self.payload.is_in_flow and isinstance(args, dict) else None

    @property
    def last_checkpoint(self) -> Any:
        """None until this attempt or an earlier one has called `checkpoint`."""
        return self.payload.retry_state.checkpoint

    @property
    def bundle(self) -> dict[str, Any]:
        """The `resque.*`, `bcc_resque.*` and `kernel.*` arguments that ResqueBundle added."""
        return self.payload.bundle or {}

    @property
    def attempt(self) -> int:
        """1 on the first run."""
        return self.payload.retries + 1

    @property
    def will_retry(self) -> bool:
        """Whether another attempt follows this one's failure. Until then, whether any is left."""
        if self.is_retried is None:
            return self.host.has_retries_left(self.payload)
        return self.is_retried

    @property
    def stopping(self) -> bool:
        """Whether the worker has begun to shut down."""
        return self.host.stopping

    def progress(self, value: object) -> None:
        """Show `value` as the result of a tracked job while it runs."""
        self.host.report_progress(self.claim, phpjson.encode(value, "progress", depth=RESULT_DEPTH))

    def checkpoint(self, value: object) -> None:
        """Store `value` for the next attempt. During a shutdown, the job stops here."""
        if isinstance(self.runs_on, BatchRun):
            raise TypeError("A job in a batch has no checkpoints, as it cannot stop on its own.")
        encoded = phpjson.encode(value, "checkpoint", depth=RESULT_DEPTH - 2)
        if len(encoded) > LARGEST_CHECKPOINT:
            raise ValueError(f"A checkpoint holds 64 KiB at most, not {len(encoded):,} bytes.")
        raw = with_state(self.claim.raw, self.payload, checkpoint=phpjson.decode(encoded))
        self.claim = structs.replace(self.claim, raw=raw)
        self.payload = structs.replace(self.payload, fields=parse(raw).fields)
        self.host.save_checkpoint(self)

    def __repr__(self) -> str:
        # No arguments: they may be private, and this goes to the log.
        return printable(f"{self.class_name[:200]} ({(self.id or 'no id')[:64]}) from {self.queue}")


class BatchRun(JobRun):
    """The call of a batch handler, which has a timeout and is stopped as a job is."""

    members: list[JobRun] = []

    @classmethod
    def led_by(cls, first: JobRun) -> "BatchRun":
        """Its number is the negative of its first job's, and so is no claim's."""
        claim = structs.replace(first.claim, number=-first.claim.number)
        return cls(
            claim, Payload(first.class_name, {}, None, {}), first.host, handler=first.handler
        )

    def add(self, job: JobRun) -> None:
        job.runs_on = self
        self.members.append(job)


running: ContextVar[JobRun] = ContextVar("pyresque.job")
_OWNER = "pyresque_job"


class Sole:
    """With `CONCURRENCY=1`, every thread works for the one job."""

    job: JobRun | None = None


sole = Sole()


def current_owner() -> JobRun | None:
    """The job whose code, or whose thread, is running."""
    return getattr(threading.current_thread(), _OWNER, None) or running.get(sole.job)


def set_owner(thread: threading.Thread, job: JobRun | None) -> None:
    """For a thread that works for a job, and does not have its context."""
    setattr(thread, _OWNER, job)


def current_job() -> JobRun:
    if (job := running.get(None)) is None:
        raise LookupError("current_job() was called outside a job.")
    if isinstance(job, BatchRun):
        raise LookupError("A batch has many jobs. Use current_batch().")
    return job


def current_batch() -> list[JobRun]:
    """In a batch handler, the job of each item, in the same order."""
    if not isinstance(batch := running.get(None), BatchRun):
        raise LookupError("current_batch() was called outside a batch handler.")
    return list(batch.members)
