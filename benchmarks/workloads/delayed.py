"""Schedulers, moving php-resque-scheduler's delayed items to their queue."""

import time
from statistics import median

from benchmarks import backlog
from benchmarks.arena import Arena
from benchmarks.contestant import Contestant
from benchmarks.results import Figures, Metric

PER_SECOND = 100


def promotion(arena: Arena, contestant: Contestant) -> Figures:
    count = arena.jobs_for(150_000 if contestant.name == "pyresque" else 12_000)
    backlog.delay(arena.redis, _overdue(range(count)))
    return {Metric.RATE: _promote(arena, contestant, count)}


def longest_script(arena: Arena, contestant: Contestant) -> Figures:
    """Half of the items share one second and half are spread out: a batch must bound both."""
    count = arena.scaled(1_000_000)
    due = _overdue(range(count // 2))
    backlog.delay(arena.redis, {**due, min(due) - 1: range(count // 2, count)})
    arena.time_commands()
    rate = _promote(arena, contestant, count)
    return {Metric.WORST: arena.longest_script(), Metric.RATE: rate}


def lateness(arena: Arena, contestant: Contestant) -> Figures:
    """From the start of a job's second to its arrival in the queue."""
    backlog.delay(arena.redis, _overdue(range(1)))
    with arena.start(contestant.scheduler, INTERVAL="10") as scheduler:
        scheduler.wait_for(lambda: arena.redis.delete(backlog.QUEUE_KEY), 1)
        # Filed after it has gone idle, so that it has to notice them.
        time.sleep(0.05)
        first = int(time.time() + 1.2)
        seconds = range(first, first + (1 if arena.quick else 2))
        backlog.delay(arena.redis, {second: range(1) for second in seconds})
        delays = []
        for second in seconds:
            arrived = arena.redis.blpop([backlog.QUEUE_KEY], timeout=15)
            delays.append((time.time() - second) * 1000)
            if not arrived or delays[-1] < 0:
                raise scheduler.failure("A job left before its second, or never.")
    return {Metric.MEDIAN: median(delays), Metric.WORST: max(delays)}


def _overdue(numbers: range) -> dict[int, range]:
    groups = [numbers[start : start + PER_SECOND] for start in range(0, len(numbers), PER_SECOND)]
    return dict(enumerate(groups, start=int(time.time()) - len(groups)))


def _promote(arena: Arena, contestant: Contestant, count: int) -> float:
    def queued() -> int:
        return arena.redis.llen(backlog.QUEUE_KEY)

    with arena.start(contestant.scheduler) as scheduler:
        head_start = scheduler.wait_for(queued, 1)
        began = time.monotonic()
        scheduler.wait_for(queued, count)
        seconds = time.monotonic() - began
    backlog.check_queued(arena.redis, count)
    return (count - head_start) / seconds
