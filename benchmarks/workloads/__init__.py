"""Every workload, and who runs it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from benchmarks.arena import Arena
from benchmarks.contestant import Contestant, Mode
from benchmarks.results import Figures, Metric
from benchmarks.workloads import delayed, scale, slots, tenants, wake
from benchmarks.workloads.crowd import BesideIdle, serving_star
from benchmarks.workloads.drain import Drain
from benchmarks.workloads.enqueue import Enqueue
from benchmarks.workloads.remote import remote

OURS = ("pyresque",)
OURS_AND_PHP = (*OURS, "php-1.3.6")
PEERS = ("sidekiq", "bullmq", "node-resque", "huey", "dramatiq", "celery", "saq", "rq")
# 1.3.6 sleeps for half a second on each job, so other workloads would only repeat its no-op rate.
FIELD = (*OURS, "php-no-fork", "php-2017", *PEERS)


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    measure: Callable[[Arena, Contestant], Figures]
    contestants: Collection[str] = OURS
    metrics: tuple[Metric, ...] = (Metric.RATE,)
    once: bool = False  # too long to repeat


WITH_MEMORY = (Metric.RATE, Metric.MEMORY)
WITH_COSTS = (*WITH_MEMORY, Metric.REDIS_CPU)
WITH_REQUESTS = (Metric.RATE, Metric.REQUESTS)

# Those that a target compares are neighbours, so that they meet the machine in the same mood.
WORKLOADS = [
    Workload("beside-50", "No-op, beside 50 idle workers", BesideIdle(50, "high,medium,low")),
    Workload("beside-star", "No-op, beside a worker idle on 200 queues", BesideIdle(1, "*")),
    Workload("serving-star", "No-op, serving `*` with 200 queues", serving_star),
    Workload(
        "thousands",
        "No-op, serving `*` with 10,000 queues",
        scale.serving_thousands,
        metrics=(Metric.RATE, Metric.IDLE_COMMANDS, Metric.IDLE_CPU),
    ),
    Workload("noop", "No-op, one at a time", Drain(), (*FIELD, "php-1.3.6"), WITH_COSTS),
    Workload(
        "async",
        "No-op, many at once (the peers not listed are fastest one at a time)",
        Drain(Mode.CONCURRENT),
        (*OURS, "bullmq", "node-resque", "saq"),
        WITH_COSTS,
    ),
    Workload("fork", "No-op, with `MAX_JOBS=1`", Drain(Mode.FORK)),
    Workload(
        "php",
        "A no-op PHP class, one at a time",
        Drain(),
        ("php-1.3.6", "php-2017", "php-no-fork", "ours-1.3.6", "ours-2017", "ours-no-fork"),
        WITH_MEMORY,
    ),
    Workload(
        "php-eight",
        "Eight PHP jobs running: `CONCURRENCY=8` beside php-resque's `COUNT=8`",
        slots.eight_running,
        ("php-1.3.6", "ours-1.3.6"),
        (Metric.MEMORY,),
    ),
    Workload("old", "No-op, queued an hour ago (to the others, the same)", Drain(age=3600)),
    Workload(
        "tracked",
        "No-op, with its status or result kept (Sidekiq and node-resque keep none)",
        Drain(track=True, overhead=0.00005),
        set(FIELD) - {"node-resque", "sidekiq"},
        (Metric.RATE, Metric.REDIS_CPU),
    ),
    Workload("io", "10 ms of I/O", Drain(Mode.IO, "wait"), FIELD, WITH_MEMORY),
    Workload("cpu", "1 ms of CPU, on two processes", Drain(Mode.TWO_CORES, "burn"), FIELD),
    Workload(
        "large", "100 KB payloads", Drain(Mode.LARGE, pad_bytes=100_000, overhead=0.0005), FIELD
    ),
    Workload(
        "large-tracked",
        "100 KB payloads, with a status",
        Drain(Mode.LARGE, track=True, pad_bytes=100_000, overhead=0.0005),
    ),
    *(
        Workload(
            f"result-{size}",
            f"{size} KB results, kept",
            Drain(job="answer", track=True, result_bytes=size * 1000, overhead=0.00005 * size**0.5),
            (*OURS, "bullmq", "huey", "dramatiq"),
        )
        for size in (1, 10, 100)
    ),
    Workload(
        "unread",
        "900 results of 100 KB, untracked",
        scale.unread_results,
        metrics=(Metric.RATE, Metric.REDIS_MEMORY, Metric.WORST),
    ),
    Workload("batch", "Batches of 32 that take 20 ms", Drain(job="model", overhead=0.0006)),
    Workload(
        "linger",
        "A lone job with `linger=0.005`: from enqueue to the handler's first line",
        partial(wake.wake, job="model", pause=0.025),
        metrics=(Metric.MEDIAN, Metric.WORST),
    ),
    Workload("remote", "No-op, Redis 1 ms away", remote, FIELD, (Metric.RATE, Metric.ROUND_TRIP)),
    Workload(
        "wake",
        "Waking: from enqueue to the job's first line",
        wake.wake,
        FIELD,
        (Metric.MEDIAN, Metric.P99, Metric.IDLE_CPU),
    ),
    Workload("idle", "Idle for a whole `INTERVAL`", wake.idle, OURS, (Metric.IDLE_CPU,), once=True),
    Workload("deep", "No-op, 100,000 queued", Drain(depth=100_000), OURS, WITH_MEMORY),
    Workload("deeper", "No-op, 1,000,000 queued", Drain(depth=1_000_000), OURS, WITH_MEMORY),
    Workload("tenants-unfair", "20 ms jobs on 8 slots, without `fair`", tenants.without_fair),
    *(
        Workload(
            f"tenants-{name}",
            f"With `fair` and {title}",
            partial(tenants.behind, large=large, env=env),
            metrics=(Metric.RATE, Metric.SEEN, Metric.SMALL_WAIT, Metric.SHARES),
        )
        for name, title, large, env in (
            ("one", "a tenant of 20,000 jobs", 1, {"CONCURRENCY": "8"}),
            ("two", "two such tenants", 2, {"CONCURRENCY": "8"}),
            ("pool", "two such tenants, on `COUNT=8`", 2, {"COUNT": "8"}),
        )
    ),
    Workload(
        "tenants-many",
        "`fair`: the longest script with 1,000,000 jobs of 10,000 tenants",
        tenants.longest_script,
        metrics=(Metric.WORST, Metric.SEEN, Metric.REDIS_MEMORY),
        once=True,
    ),
    Workload("promotion", "Scheduler: promoting overdue jobs", delayed.promotion, OURS_AND_PHP),
    Workload(
        "stall",
        "Scheduler: the longest script with 1,000,000 items due",
        delayed.longest_script,
        metrics=(Metric.WORST, Metric.RATE),
        once=True,
    ),
    Workload(
        "lateness",
        "Scheduler: how long after its second a job leaves",
        delayed.lateness,
        metrics=(Metric.MEDIAN, Metric.WORST),
    ),
    Workload("enqueue", "`enqueue` in a loop", Enqueue(), OURS_AND_PHP, WITH_REQUESTS),
    Workload("enqueue-many", "`enqueue_many`", Enqueue(many=True), OURS, WITH_REQUESTS),
]
