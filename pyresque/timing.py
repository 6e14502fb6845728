"""Durations as people write them, and exponential back-off."""

import math
import random
import re
from datetime import timedelta

from msgspec import Struct

Duration = float | timedelta | str
"""Seconds, or text such as `500ms`, `15m` or `2 days`."""

LONGEST_DELAY = 10 * 365 * 86400

_LAST_MOMENT = 253_402_300_799  # 9999-12-31. A larger number is probably in milliseconds.
_DURATION = re.compile(r"([0-9]{1,10}\.?[0-9]*|\.[0-9]+)\s*([a-z]*)")
_UNITS = {
    name: length
    for names, length in (
        (("ms", "msec", "msecs", "millisecond", "milliseconds"), 0.001),
        (("", "s", "sec", "secs", "second", "seconds"), 1),
        (("m", "min", "mins", "minute", "minutes"), 60),
        (("h", "hr", "hrs", "hour", "hours"), 3600),
        (("d", "day", "days"), 86400),
        (("w", "week", "weeks"), 7 * 86400),
    )
    for name in names
}


def seconds(duration: Duration) -> float:
    """The one grammar of settings, flags, rates and keyword arguments."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, str):
        found = _DURATION.fullmatch(duration.strip().lower())
        if found is None or found[2] not in _UNITS:
            raise ValueError(f"expected a duration such as 90, 500ms, 15m or 7d, not {duration!r}")
        duration = float(found[1]) * _UNITS[found[2]]
    if isinstance(duration, bool) or not isinstance(duration, int | float):
        raise TypeError(f"Expected a number of seconds, not {duration!r}.")
    if not math.isfinite(duration) or abs(duration) > _LAST_MOMENT:
        raise ValueError(f"{duration!r} seconds is out of range.")
    return duration


class Backoff(Struct, frozen=True, forbid_unknown_fields=True):
    """`retries` retries, `first` seconds after the first failure and `factor` times longer each.

    No wait is longer than `longest`, and each is shortened at random by up to `jitter` of itself.
    """

    retries: int
    first: float = 2
    factor: float = 2
    longest: float = 3600
    jitter: float = 0.25

    def __post_init__(self) -> None:
        if not (
            self.retries >= 0
            and self.first >= 0
            and self.factor >= 1
            and 0 <= self.longest <= LONGEST_DELAY
            and 0 <= self.jitter <= 1
        ):
            raise ValueError(
                "A back-off needs retries, first and longest of 0 or more, "
                "a factor of 1 or more, and a jitter from 0 to 1."
            )

    def delay(self, retries_made: int, seed: bytes | None = None) -> float:
        try:
            wait = min(self.first * float(self.factor) ** retries_made, self.longest)
        except OverflowError:
            wait = self.longest
        return wait * (1 - self.jitter * random.Random(seed).random()) if self.jitter else wait


class Delays:
    """The growing waits of a loop that tries until it succeeds."""

    def __init__(self, first: float, longest: float, factor: float = 2) -> None:
        self._backoff = Backoff(0, first, factor, longest, jitter=0)
        self.failures = 0

    def next(self) -> float:
        self.failures += 1
        return self._backoff.delay(self.failures - 1)

    def reset(self) -> None:
        self.failures = 0
