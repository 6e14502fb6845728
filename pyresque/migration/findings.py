"""What `doctor` has to say."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "problem"]
    """With a problem, jobs are not being run, or may be lost in normal operation."""
    subject: str
    text: str
