"""When to retry. These records travel in payloads and are stored with each worker."""

import random
from collections.abc import Sequence
from datetime import timedelta

import msgspec
from msgspec import Struct

LONGEST_DELAY = 10 * 365 * 86400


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


Schedule = tuple[float, ...] | Backoff
RetrySpec = int | Sequence[float | timedelta] | Backoff


def schedule(spec: RetrySpec) -> Schedule:
    """The schedule that a user's `retry=` stands for."""
    if isinstance(spec, Backoff):
        return spec
    if type(spec) is int:
        return Backoff(spec)
    if isinstance(spec, list | tuple | range):
        waits = tuple(w.total_seconds() if isinstance(w, timedelta) else w for w in spec)
        if all(type(wait) in (int, float) and 0 <= wait <= LONGEST_DELAY for wait in waits):
            return waits
    raise ValueError(f"retry must be a count, a list of seconds or a Backoff, not {spec!r}.")


def delays(strategy: object) -> tuple[float, ...]:
    """A bundle's retry strategy, whose numbers may be strings. Nonsense means no retries."""
    try:
        waits = msgspec.convert(strategy, tuple[float, ...], strict=False)
    except msgspec.ValidationError:
        return ()
    return waits if all(abs(wait) <= LONGEST_DELAY for wait in waits) else ()


def next_delay(plan: Schedule, retries: int) -> float | None:
    """Seconds to wait when `retries` retries have been made, or None if they are used up."""
    if not isinstance(plan, Backoff):
        return min(max(plan[retries], 0), LONGEST_DELAY) if retries < len(plan) else None
    if retries >= plan.retries:
        return None
    try:
        wait = min(plan.first * float(plan.factor) ** retries, plan.longest)
    except OverflowError:
        wait = plan.longest
    return wait * (1 - plan.jitter * random.random())
