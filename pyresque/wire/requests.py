"""What PHP's `Pyresque\\Job` may ask of pyresque: to enqueue a job, or to cancel one.

Deployed stubs write this, so a field never changes its meaning.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

Seconds = Annotated[float, Meta(ge=0, le=1e10)]


class Request(Struct, frozen=True):
    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    """Names its answer, and the job that it enqueues."""
    asked_at: Seconds
    """By Redis's clock."""
    prefix: str = ""
    """Of that job's status."""
    enqueue: Raw = Raw(b"null")
    """Read apart, so that if it is refused, the id still says whom to tell."""
    cancel: Annotated[str, Meta(max_length=1000)] = ""


class Enqueue(Struct, frozen=True, forbid_unknown_fields=True):
    queue: str
    class_name: str = msgspec.field(name="class")
    args: Raw = Raw(b"null")
    track: bool = True
    delay: Seconds | None = None
    at: Seconds | None = None
    unique: bool = False
    unique_key: Annotated[str, Meta(max_length=1000)] = ""
    front: bool = False
