"""What Python workers have run."""

from collections import Counter, defaultdict
from itertools import accumulate

from msgspec import Struct

from pyresque.admin.trends import Share, Trend, breakdown, trend
from pyresque.lifecycle import Verdict
from pyresque.store import server
from pyresque.store.base import Store
from pyresque.store.history import attempts, runs, timings, trends
from pyresque.store.history.attempts import Attempt
from pyresque.store.history.runs import LONGEST_NAME, Run
from pyresque.store.history.timings import upper_bound
from pyresque.store.history.trends import Dimension, Period
from pyresque.wire.payload import class_key


class ClassStats(Struct, frozen=True):
    """Times are seconds. A percentile is up to 19% too high, but never above the longest run."""

    class_name: str
    done: int
    failed: int
    retried: int
    cancelled: int
    total_time: float
    p50: float
    p90: float
    p99: float
    buckets: list[tuple[float, int]]
    """Upper bounds, each with the count of all runs up to it."""
    longest: float = 0


class Overview(Struct, frozen=True):
    trend: Trend
    queues: list[Share]
    classes: list[Share]


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def recent(
        self, limit: int = 50, *, class_name: str | None = None, id: str | None = None
    ) -> list[Run]:
        """Of the last 1,000 runs, the one that ended last first."""
        found = [
            run
            for run in runs.recent(self._store)
            if (id is None or id[:LONGEST_NAME] == run.id)
            and (class_name is None or class_key(run.class_name) == class_key(class_name))
        ]
        return sorted(found, key=lambda run: -run.started - run.duration)[:limit]

    def attempts(self, job_id: str) -> list[Attempt]:
        """Oldest first. A success at the first attempt is known only from the latest runs."""
        found = {
            run.started: Attempt(run.attempt, run.started, run.duration, run.outcome, run.worker)
            for run in self.recent(attempts.MOST_OF_A_JOB, id=job_id)
        }
        found |= {one.started: one for one in attempts.of(self._store, job_id[:LONGEST_NAME])}
        return [found[started] for started in sorted(found)[-attempts.MOST_OF_A_JOB :]]

    def classes(self) -> list[ClassStats]:
        """Names that PHP takes for one class count as one, under the spelling with most runs."""
        spellings = defaultdict[str, dict[str, dict[str, int]]](dict)
        for name, counters in timings.counters(self._store).items():
            if counters:
                spellings[class_key(name)][name] = counters
        return sorted(map(_summarise, spellings.values()), key=lambda stats: stats.class_name)

    def trend(
        self, period: Period = "hour", *, queue: str | None = None, class_name: str | None = None
    ) -> Trend:
        """Step by step, for all runs, or for those of one queue, one class or both."""
        return trend(self._store, period, queue, class_name)

    def breakdown(
        self,
        period: Period = "hour",
        by: Dimension = "queue",
        *,
        queue: str | None = None,
        class_name: str | None = None,
    ) -> list[Share]:
        """The whole period for each queue or each class, the busiest first."""
        return breakdown(self._store, period, by, queue, class_name)

    def overview(self, period: Period, queue: str | None, class_name: str | None) -> Overview:
        only = {"queue": queue, "class_name": class_name}
        shares = (self.breakdown(period, by, **only) for by in ("queue", "class"))
        return Overview(self.trend(period, **only), *shares)

    def forget(self, before: float) -> int:
        """Returns how many of the latest runs it deleted."""
        store = self._store
        attempts.forget(store, before)
        trends.forget(store, server.now(store), before)
        old = [run for run in runs.recent(store) if run.started + run.duration < before]
        return runs.forget(store, old)


def _summarise(spellings: dict[str, dict[str, int]]) -> ClassStats:
    counters = sum(map(Counter, spellings.values()), Counter[str]())
    counts = sorted((int(key[3:]), n) for key, n in counters.items() if key.startswith("le:"))
    bounds = [upper_bound(bucket) for bucket, _ in counts]
    buckets = list(zip(bounds, accumulate(n for _, n in counts), strict=True))

    total_time = counters["microseconds"] / 1e6
    longest = max(one.get("longest", 0) for one in spellings.values()) / 1e6
    if counts and longest + 1e-6 < upper_bound(counts[-1][0] - 1):  # 0.1.0 stored no `longest`
        longest = min(bounds[-1], total_time)

    def percentile(share: float) -> float:
        return min(next((top for top, n in buckets if n >= share * buckets[-1][1]), 0), longest)

    return ClassStats(
        max(spellings, key=lambda name: sum(spellings[name].get(one, 0) for one in Verdict)),
        counters[Verdict.DONE],
        counters[Verdict.FAILED],
        counters[Verdict.RETRY],
        counters[Verdict.CANCELLED],
        total_time,
        percentile(0.5),
        percentile(0.9),
        percentile(0.99),
        buckets,
        longest,
    )
