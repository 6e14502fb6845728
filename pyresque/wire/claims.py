"""A job that a worker holds, and what becomes of it."""

from enum import IntEnum, StrEnum

from msgspec import Struct


class Tracking(IntEnum):
    NONE = 0
    TRACKED = 1
    UNKNOWN = 2
    """Freshly pushed with no status yet. PHP writes it after the push."""


class Claim(Struct, frozen=True, gc=False):
    number: int
    queue: bytes
    raw: bytes
    pid_key: bytes
    status_key: bytes
    tracking: int


class Verdict(StrEnum):
    DONE = "done"
    FAILED = "failed"
    RETRY = "retry"
    RETURNED = "returned"
    """Back to the head of its queue, as if never claimed."""


class Outcome(Struct, frozen=True, gc=False):
    claim: Claim
    verdict: Verdict
    data: bytes
    """The result, the failure record, or the next payload."""
    delay: float = 0
