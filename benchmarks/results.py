"""The figures of a run."""

from enum import Enum
from operator import itemgetter
from statistics import median

# A virtual machine's host can halve a rate for seconds on end. Linux counts that as steal time.
DISTURBED = 3  # per cent


class Metric(Enum):
    RATE = "jobs/s"
    MEMORY = "PSS, MB"
    REDIS_CPU = "Redis CPU, µs/job"
    ROUND_TRIP = "measured round trip, ms"
    MEDIAN = "median, ms"
    P99 = "p99, ms"
    WORST = "worst, ms"
    IDLE_CPU = "idle CPU, %"
    IDLE_COMMANDS = "idle commands/s"
    REDIS_MEMORY = "Redis grew by, MB"
    REQUESTS = "round trips/job"
    SEEN = "backlog seen in, s"
    SMALL_WAIT = "a small tenant's longest wait, ms"
    SHARES = "larger share / smaller"
    STOLEN = "CPU time taken by the host, %"


Figures = dict[Metric, float]


class Results:
    """Samples by workload and contestant. One failed repeat voids the others of its pair."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[Figures]] = {}
        self.failures: dict[tuple[str, str], str] = {}

    def add(self, workload: str, contestant: str, figures: Figures, keep: int) -> None:
        """Keep the least disturbed samples, whatever their figures."""
        samples = [*self.samples.get((workload, contestant), []), figures]
        self.samples[workload, contestant] = sorted(samples, key=itemgetter(Metric.STOLEN))[:keep]

    def disturbed(self, workload: str, contestant: str) -> int:
        return sum(share > DISTURBED for share in self.values(workload, contestant, Metric.STOLEN))

    def fail(self, workload: str, contestant: str, reason: str) -> None:
        self.samples.pop((workload, contestant), None)
        self.failures[workload, contestant] = reason

    def values(self, workload: str, contestant: str, metric: Metric) -> list[float]:
        samples = self.samples.get((workload, contestant), [])
        return [figures[metric] for figures in samples if metric in figures]

    def median(self, workload: str, contestant: str, metric: Metric = Metric.RATE) -> float | None:
        values = self.values(workload, contestant, metric)
        return median(values) if values else None


def rounded(value: float) -> str:
    """Three significant digits, which is more than a repeat agrees to."""
    value = float(f"{value:.3g}")
    return f"{value:,.0f}" if value >= 100 else f"{value:g}"
