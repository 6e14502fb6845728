"""What a check has found."""

from typing import Literal

from msgspec import Struct

Level = Literal["ok", "warning", "problem"]


class Finding(Struct, frozen=True):
    level: Level
    """With a problem, jobs are not being run, or may be lost in normal operation."""
    subject: str
    text: str
    cure: str = ""
    since: float | None = None
    """None if Redis does not say."""
    topic: str = ""
    """Problems with one subject and one topic are one alert, however their texts change."""
