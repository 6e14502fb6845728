"""For each class, its counts and a histogram of its durations."""

import math
from bisect import bisect_right
from collections.abc import Mapping

from pyresque.store.base import Store, as_dict
from pyresque.store.redis.scripts import Script

_ADD = Script("history/add_timings")

_BUCKETS_PER_DOUBLING = 4  # so a percentile is at most 19% too high
_COUNTERS_AT_ONCE = 500


def add(store: Store, durations: Mapping[tuple[str, str], list[float]]) -> None:
    """`durations` are by class and verdict."""
    counters = [
        (name, str(counter), amount)
        for (name, verdict), lengths in durations.items()
        for counter, amount in {verdict: len(lengths), **_histogram(sorted(lengths))}.items()
    ]
    for at in range(0, len(counters), _COUNTERS_AT_ONCE):
        store.run(_ADD, counters=counters[at : at + _COUNTERS_AT_ONCE])


def counters(store: Store) -> dict[str, dict[str, int]]:
    names = list(map(bytes.decode, store.call("ZRANGE", store.keys.classes, 0, -1)))
    rows = store.pipeline([("HGETALL", store.keys.timings(name)) for name in names])
    return {
        name: {counter.decode(): int(amount) for counter, amount in as_dict(row).items()}
        for name, row in zip(names, rows, strict=True)
    }


def upper_bound(bucket: int) -> float:
    return float(2 ** (bucket / _BUCKETS_PER_DOUBLING) / 1e6)


def _histogram(durations: list[float]) -> dict[str, int]:
    """The counters `le:BUCKET`, with the sum and the longest in microseconds."""
    counts = {"microseconds": round(sum(durations) * 1e6), "longest": int(durations[-1] * 1e6)}
    start = 0
    while start < len(durations):
        bucket = math.floor(math.log2(max(durations[start] * 1e6, 1)) * _BUCKETS_PER_DOUBLING) + 1
        end = max(bisect_right(durations, upper_bound(bucket), start), start + 1)
        counts[f"le:{bucket}"], start = end - start, end
    return counts
