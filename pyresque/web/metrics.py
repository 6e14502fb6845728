"""`/metrics` and `/api/runnable`. All is read from Redis, so one endpoint covers the fleet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from pyresque.admin import Admin, ClassStats, QueueInfo, Runnable, Stats, WorkerInfo
from pyresque.display import printable
from pyresque.settings import Settings
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json

# From 1 ms to 72 min. Each is also a bound of the stored histogram, so the counts are exact.
_BOUNDS = [2**power / 1e6 for power in range(10, 33, 2)]


def scrape(context: RequestContext) -> Response:
    return Response(exposition(context.admin), media_type="text/plain; version=0.0.4")


def runnable(context: RequestContext) -> Response:
    """`queue` is read as a worker's QUEUE is."""
    queues = Settings.read({"QUEUE": context.query.get("queue", "")}).queue
    return as_json(context.admin.runnable(*queues))


def exposition(admin: Admin) -> bytes:
    return generate_latest(_Fleet(admin))


class _Fleet(Collector):
    def __init__(self, admin: Admin) -> None:
        self._admin = admin

    def collect(self) -> Iterator[Metric]:
        stats = self._admin.stats()
        yield from _totals(stats)
        yield from _queues(stats.queues)
        yield from _runnable(self._admin.runnable())
        yield from _workers(self._admin.workers.all())
        yield from _classes(self._admin.history.classes())


def _totals(stats: Stats) -> list[Metric]:
    return [
        CounterMetricFamily("pyresque_processed", "Runs, failed ones included.", stats.processed),
        CounterMetricFamily("pyresque_failed", "Jobs that have ever failed.", stats.failed),
        GaugeMetricFamily("pyresque_failures", "Records in the failed list.", stats.failures),
        GaugeMetricFamily("pyresque_delayed", "Delayed jobs and retries.", stats.delayed),
        GaugeMetricFamily("pyresque_schedulers", "Python schedulers running.", stats.schedulers),
    ]


def _queues(queues: Sequence[QueueInfo]) -> list[Metric]:
    depth, blocked, age, paused, disobeying = (
        GaugeMetricFamily(f"pyresque_queue_{name}", about, labels=["queue"])
        for name, about in (
            ("depth", "Jobs in the queue."),
            ("blocked", "Jobs that wait for a lock, a rate limit or a hold."),
            ("age_seconds", "How long the oldest job, queued or blocked, has waited."),
            ("paused", "1 while the queue is paused."),
            ("paused_php_workers", "PHP workers that serve a paused queue, and do not obey."),
        )
    )
    for queue in queues:
        labels = [printable(queue.name)]
        depth.add_metric(labels, queue.size)
        blocked.add_metric(labels, queue.blocked)
        paused.add_metric(labels, int(queue.paused_since is not None))
        if queue.paused_since is not None:
            disobeying.add_metric(labels, len(queue.php_workers))
        # The age of a payload that has no time is unknown, and not 0.
        if queue.age is not None or not (queue.size or queue.blocked):
            age.add_metric(labels, queue.age or 0)
    return [depth, blocked, age, paused, disobeying]


def _runnable(work: Runnable) -> list[Metric]:
    each = GaugeMetricFamily(
        "pyresque_queue_runnable", "Jobs that run, or only wait for a worker.", labels=["queue"]
    )
    for queue, jobs in work.queues.items():
        each.add_metric([printable(queue)], jobs)
    about = "1 if other work is due, and no worker or scheduler is up."
    return [each, GaugeMetricFamily("pyresque_upkeep", about, work.upkeep)]


def _workers(workers: Sequence[WorkerInfo]) -> list[Metric]:
    # The usual kinds are there even at 0, or an alert on "no workers" would never fire.
    kinds = Counter[tuple[str, ...]](
        dict.fromkeys(product(("php", "python"), ("idle", "working")), 0)
    )
    kinds.update((worker.language, worker.state) for worker in workers)
    family = GaugeMetricFamily("pyresque_workers", "Workers.", labels=["language", "state"])
    for labels, count in kinds.items():
        family.add_metric(labels, count)
    running = sum(worker.running for worker in workers if worker.is_alive)
    return [family, GaugeMetricFamily("pyresque_running", "Jobs that live workers hold.", running)]


def _classes(classes: Sequence[ClassStats]) -> list[Metric]:
    runs = CounterMetricFamily(
        "pyresque_runs", "Runs on Python workers.", labels=["class", "outcome"]
    )
    durations = HistogramMetricFamily(
        "pyresque_run_duration_seconds", "Length of runs on Python workers.", labels=["class"]
    )
    for one in classes:
        name = printable(one.class_name)
        counts = {
            "done": one.done,
            "failed": one.failed,
            "retry": one.retried,
            "cancelled": one.cancelled,
        }
        for outcome, count in counts.items():
            runs.add_metric([name, outcome], count)
        buckets = [(str(bound), _runs_within(one, bound)) for bound in _BOUNDS]
        buckets.append(("+Inf", _runs_within(one, float("inf"))))
        durations.add_metric([name], buckets, one.total_time)
    return [runs, durations]


def _runs_within(stats: ClassStats, seconds: float) -> int:
    return max((count for bound, count in stats.buckets if bound <= seconds), default=0)
