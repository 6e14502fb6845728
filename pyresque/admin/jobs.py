"""The one record that describes a job, wherever it is and however old or damaged."""

from typing import Any

from msgspec import Struct

from pyresque.errors import InvalidPayload
from pyresque.lifecycle import JobState
from pyresque.store.history.attempts import Attempt
from pyresque.wire.payload import Payload, parse
from pyresque.wire.records import INVALID_CLASS


class JobInfo(Struct):
    """What is not stored, such as the arguments of a complete job, is None."""

    id: str | None
    state: JobState
    class_name: str | None = None
    queue: str | None = None
    args: Any = None
    """For what is not a job, the start of its text."""
    attempt: int | None = None
    """The number of the attempt that runs, comes next, or failed."""
    queued_at: float | None = None
    checkpoint: Any = None
    status_prefix: str = ""
    ref: str | None = None
    """Names this very record to an action, while it waits or is in the failed list."""
    due: float | None = None
    blocked_by: str | None = None
    """Its limit, such as `lock:account:7`, or the share in which it waits for its fair turn."""
    worker: str | None = None
    ended: float | None = None
    exception: str | None = None
    error: str | None = None
    flow: str | None = None
    """The id of the open flow that it is in, or that has taken its place."""
    is_flow: bool = False
    previous_has_secret: bool = False

    # A list leaves the rest out.
    waits_for: str | None = None
    """In words, such as "its next attempt"."""
    progress: Any = None
    result: Any = None
    """As in its status, which holds the progress while it runs."""
    backtrace: list[str] = []
    attempts: list[Attempt] = []
    """Those that Python workers have ended, oldest first."""

    @property
    def at(self) -> float | None:
        """When it ended, is due, or was queued."""
        has_ended = self.state in (JobState.COMPLETE, JobState.FAILED, JobState.CANCELLED)
        return self.ended if has_ended else self.due or self.queued_at

    @property
    def full_error(self) -> str | None:
        return ": ".join(filter(None, (self.exception, self.error))) or None


def parsed(raw: bytes) -> Payload | None:
    try:
        return parse(raw)
    except InvalidPayload:
        return None


def describe(state: JobState, queue: str, raw: bytes, payload: Payload | None = None) -> JobInfo:
    """Unmasked. `payload` saves parsing `raw` again."""
    if (payload := payload or parsed(raw)) is None:
        text = raw[:1000].decode(errors="backslashreplace")
        return JobInfo(None, state, INVALID_CLASS, queue or None, text)
    return JobInfo(
        payload.id,
        state,
        payload.class_name,
        queue or None,
        payload.args,
        payload.retries + 1,
        payload.queued_at,
        payload.retry_state.checkpoint,
        payload.status_prefix,
        previous_has_secret=payload.previous_has_secret,
    )
