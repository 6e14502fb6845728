"""When to retry. These records travel in payloads and are stored with each worker."""

import contextlib
from collections.abc import Sequence

import msgspec

from pyresque.timing import LONGEST_DELAY, Backoff, Duration, seconds

RetrySchedule = tuple[float, ...] | Backoff
RetrySpec = int | Sequence[Duration] | Backoff


def schedule(spec: RetrySpec) -> RetrySchedule:
    """The schedule that a user's `retry=` stands for."""
    if isinstance(spec, Backoff):
        return spec
    if type(spec) is int:
        return Backoff(spec)
    if isinstance(spec, list | tuple | range):
        with contextlib.suppress(TypeError, ValueError):
            waits = tuple(map(seconds, spec))
            if all(0 <= wait <= LONGEST_DELAY for wait in waits):
                return waits
    raise ValueError(f"retry must be a count, a list of seconds or a Backoff, not {spec!r}.")


def delays(strategy: object) -> tuple[float, ...]:
    """A bundle's retry strategy, whose numbers may be strings. Nonsense means no retries."""
    try:
        waits = msgspec.convert(strategy, tuple[float, ...], strict=False)
    except msgspec.ValidationError:
        return ()
    return waits if all(abs(wait) <= LONGEST_DELAY for wait in waits) else ()


def next_delay(plan: RetrySchedule, retries: int, seed: bytes | None = None) -> float | None:
    """Seconds to wait when `retries` retries have been made, or None if they are used up."""
    if not isinstance(plan, Backoff):
        return min(max(plan[retries], 0), LONGEST_DELAY) if retries < len(plan) else None
    return plan.delay(retries, seed) if retries < plan.retries else None
