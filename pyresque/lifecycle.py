"""The states of a job, and what can become of one that a runner holds.

The transitions between the states are in `store/lua/lib/lifecycle.lua`.
"""

from enum import StrEnum

from msgspec import Struct


class JobState(StrEnum):
    """A job is in exactly one of these."""

    SCHEDULED = "scheduled"
    """Delayed, or awaiting a retry."""
    BLOCKED = "blocked"
    """Waiting for a lock, a rate limit or a hold."""
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETE = "complete"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Verdict(StrEnum):
    """Where a job goes next."""

    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REMOVED = "removed"
    """Dequeued. Its status goes with it."""
    RETRY = "retry"
    REQUEUE = "requeue"
    """Back to the head of its queue, without spending an attempt."""
    EXPIRED = "expired"
    """Cancelled, as it is too late to start: by `expires`, or after a newer job with its key."""
    DEBOUNCE = "debounce"
    """To wait for newer jobs with its key."""
    FLOW = "flow"
    """It is done, and the flow that it returned takes its place."""


class Claim(Struct, frozen=True, gc=False):
    """A job that a runner has taken from its queue."""

    number: int
    """Unique within the runner's session. Job ids are neither unique nor always present."""
    queue: bytes
    raw: bytes
    pid_key: bytes = b""
    status_key: bytes | None = None
    """None if the job has no status, and PHP can no longer be about to write one."""
    may_be_cancelled: bool = True
    """Some cancel was under way, so the job must ask before it starts."""
    held_classes: bytes | None = None
    """A line for each class that has asked for a hold, while there is any. None if not known."""


class Outcome(Struct, frozen=True, gc=False):
    claim: Claim
    verdict: Verdict
    data: bytes
    """The result, the failure record, the payload for the next attempt, or the staged flow."""
    delay: float = 0
    """Seconds until a retry, or to debounce for."""
    replies: bool = False
    error: str | None = None
    """In one short line: why the attempt failed or did not start, or why its result was dropped."""
    has_secret: bool = False
    """The result repeats a secret of the arguments, which are gone once the job has ended."""
    hold_for: float = 0
    """Seconds for which no job of its rate key, or else its class, is to start."""
    hold: tuple[bytes, bytes] | None = None
    """The name of the hold that this starts or else lifts, and that of the job's class."""

    @property
    def reason(self) -> str:
        """For its token."""
        has_one = self.verdict in (Verdict.DONE, Verdict.FAILED, Verdict.EXPIRED)
        return (has_one and self.error) or ""
