"""What pyresque sets out to reach, worked out from the medians of one run."""

from dataclasses import dataclass
from math import inf

from benchmarks.results import Metric, Results, rounded
from benchmarks.workloads import PEERS


@dataclass(frozen=True)
class Target:
    claim: str
    value: float | None  # None if the run left out something that it needs
    least: float = -inf
    most: float = inf
    unit: str = "x"

    @property
    def goal(self) -> str:
        if self.most == inf:
            return f"≥ {self.least:,g}{self.unit}"
        if self.least == -inf:
            return f"≤ {self.most:,g}{self.unit}"
        return f"{self.least:g} to {self.most:g}{self.unit}"

    @property
    def cells(self) -> list[str]:
        if self.value is None:
            return [self.claim, self.goal, "", "not measured"]
        verdict = "met" if self.least <= self.value <= self.most else "**missed**"
        return [self.claim, self.goal, rounded(self.value) + self.unit, verdict]


def targets(results: Results) -> list[Target]:
    def ours(workload: str, metric: Metric = Metric.RATE) -> float | None:
        return results.median(workload, "pyresque", metric)

    def worst(workload: str) -> float | None:
        return max(results.values(workload, "pyresque", Metric.WORST), default=None)

    def fastest_peer(workload: str) -> float | None:
        """Unknown unless every peer ran, since an absent one may be the fastest."""
        rates = [results.median(workload, peer) for peer in PEERS]
        return None if None in rates else max(filter(None, rates))

    def ratio(claim: str, workload: str, base: float | None, least: float) -> Target:
        return Target(claim, _divide(ours(workload), base), least)

    def php(claim: str, contestant: str, base: str, least: float) -> Target:
        rates = results.median("php", contestant), results.median("php", base)
        return Target(claim, _divide(*rates), least)

    alone, master = ours("noop"), results.median("noop", "php-2017")
    sidekiq = results.median("noop", "sidekiq")
    php_scheduler = results.median("promotion", "php-1.3.6")
    php_enqueue = results.median("enqueue", "php-1.3.6")
    wake_ups = [results.median("wake", name, Metric.MEDIAN) for name in ("pyresque", "sidekiq")]
    slowing = _divide(ours("deeper"), ours("deep"))
    growth = _divide(ours("deeper", Metric.MEMORY), ours("deep", Metric.MEMORY))
    return [
        ratio("Default settings / php-resque's 2017 master", "noop", master, 50),
        ratio("Default settings / Sidekiq", "noop", sidekiq, 1.1),
        ratio("Tracked / Sidekiq, which keeps no status", "tracked", sidekiq, 1),
        ratio("`CONCURRENCY=100` / BullMQ's best", "async", results.median("async", "bullmq"), 4),
        ratio("100 KB payloads, tracked / untracked", "large-tracked", ours("large"), 0.9),
        php("PHP's classes with a fork / the 2017 master", "ours-2017", "php-2017", 1.2),
        php("With `fork = false` / php-resque without pcntl", "ours-no-fork", "php-no-fork", 1.5),
        ratio("Batches / the ideal 1,600 a second", "batch", 1600, 0.9),
        Target(
            "A lone job's wait for its batch", ours("linger", Metric.MEDIAN), most=7, unit=" ms"
        ),
        Target("`CONCURRENCY=1000`, 10 ms of I/O", ours("io"), 30_000, unit=" jobs/s"),
        ratio("`CONCURRENCY=1000`, 10 ms of I/O / fastest peer", "io", fastest_peer("io"), 1),
        ratio("`MAX_JOBS=1` / php-resque's 2017 master", "fork", master, 1),
        Target("Rate with 1,000,000 queued / 100,000", slowing, 0.9, 1.1),
        Target("Memory with 1,000,000 queued / 100,000", growth, most=1.1),
        ratio("Beside 50 idle workers / alone", "beside-50", alone, 0.8),
        ratio("Beside a worker idle on 200 queues / alone", "beside-star", alone, 0.8),
        ratio("Serving `*` with 200 queues / one queue", "serving-star", alone, 0.8),
        ratio("Serving `*` with 10,000 queues / one queue", "thousands", alone, 0.5),
        Target(
            "Idle on 10,000 queues", ours("thousands", Metric.IDLE_COMMANDS), most=2000, unit="/s"
        ),
        Target("Median wake-up / Sidekiq's", _divide(*wake_ups), most=1.5),
        Target("Idle CPU", ours("idle", Metric.IDLE_CPU), most=1, unit="%"),
        Target("PSS of a worker and its runner", ours("noop", Metric.MEMORY), most=60, unit=" MB"),
        ratio("With `fair` / without", "tenants-two", ours("tenants-unfair"), 0.9),
        Target("Seeing two tenants' backlog", ours("tenants-two", Metric.SEEN), most=3, unit=" s"),
        Target(
            "A small tenant's wait", ours("tenants-two", Metric.SMALL_WAIT), most=250, unit=" ms"
        ),
        Target("Two large tenants' shares", ours("tenants-two", Metric.SHARES), most=1.1),
        Target("Longest script with 10,000 tenants", worst("tenants-many"), most=10, unit=" ms"),
        ratio("Promotion / php-resque's scheduler", "promotion", php_scheduler, 8),
        Target("Longest script with 1,000,000 items due", worst("stall"), most=10, unit=" ms"),
        Target("Latest that a delayed job left", worst("lateness"), most=100, unit=" ms"),
        ratio("`enqueue_many` / PHP's enqueue loop", "enqueue-many", php_enqueue, 4),
        Target("Round trips for an `enqueue`", ours("enqueue", Metric.REQUESTS), most=1, unit=""),
    ]


def _divide(value: float | None, base: float | None) -> float | None:
    return value / base if value and base else None
