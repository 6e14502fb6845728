"""An idle worker: what it costs, and how soon it starts a job."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median, quantiles

from benchmarks.arena import Arena
from benchmarks.contestant import Contestant, Mode
from benchmarks.processes import Program
from benchmarks.producer import Producer
from benchmarks.results import Figures, Metric


def wake(arena: Arena, contestant: Contestant, job: str = "noop", pause: float = 0) -> Figures:
    """From the start of the enqueue call to the job's first line, one job at a time."""
    with _idle_worker(arena, contestant) as (worker, producer):
        idle_cpu = _cpu_percent(worker, arena.seconds / 5)
        sent: list[float] = []
        deadline = time.monotonic() + arena.seconds
        while time.monotonic() < deadline or len(sent) < 2:
            sent.append(_send(arena, worker, producer, len(sent) + 1, job))
            time.sleep(pause)
    started = arena.ledger.times(len(sent) + 1)[1:]
    delays = [(start - send) * 1000 for send, start in zip(sent, started, strict=True)]
    return {
        Metric.MEDIAN: median(delays),
        Metric.P99: quantiles(delays, n=100, method="inclusive")[-1],
        Metric.WORST: max(delays),
        Metric.IDLE_CPU: idle_cpu,
    }


def idle(arena: Arena, contestant: Contestant) -> Figures:
    with _idle_worker(arena, contestant) as (worker, _):
        # Long enough to take in an INTERVAL and a renewal of the lease.
        return {Metric.IDLE_CPU: _cpu_percent(worker, arena.seconds * 7)}


@contextmanager
def _idle_worker(arena: Arena, contestant: Contestant) -> Iterator[tuple[Program, Producer]]:
    setup = contestant.setups[Mode.WAKE]
    with (
        arena.worker(contestant, setup, QUEUE="high,medium,bench", INTERVAL="10") as worker,
        arena.producer(contestant.producer) as producer,
    ):
        _send(arena, worker, producer, 0)  # once this has run, both have started up
        time.sleep(0.1)
        yield worker, producer


def _send(
    arena: Arena, worker: Program, producer: Producer, number: int, job: str = "noop"
) -> float:
    producer.order(job, number, 1)
    # Asleep, to leave the cores to the others; at random, so as not to fall in step with a poll.
    time.sleep(random.uniform(0.003, 0.006))
    began, _ = producer.receipt()
    worker.wait_for(arena.ledger.count, number + 1)
    return began


def _cpu_percent(worker: Program, seconds: float) -> float:
    before = worker.cpu_seconds()
    time.sleep(seconds)
    return max(0.0, worker.cpu_seconds() - before) / seconds * 100
