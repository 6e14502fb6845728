"""How finished runs are remembered."""

import math
from bisect import bisect_right

from msgspec import Struct

KEPT_RUNS = 1000
_STEPS = 4  # buckets to each doubling, so a percentile is at most 19% too high


class Run(Struct, frozen=True, array_like=True, gc=False):
    id: str | None
    class_name: str
    queue: str
    worker: str
    attempt: int
    started: float
    duration: float
    outcome: str
    """A `Verdict`."""


def upper_bound(bucket: int) -> float:
    return float(2 ** (bucket / _STEPS) / 1e6)


def histogram(durations: list[float]) -> dict[str, int]:
    """The counters `le:BUCKET`, and `microseconds` for the sum."""
    durations.sort()
    counters, start = {"microseconds": round(sum(durations) * 1e6)}, 0
    while start < len(durations):
        bucket = math.floor(math.log2(max(durations[start] * 1e6, 1)) * _STEPS) + 1
        end = max(bisect_right(durations, upper_bound(bucket), start), start + 1)
        counters[f"le:{bucket}"], start = end - start, end
    return counters
