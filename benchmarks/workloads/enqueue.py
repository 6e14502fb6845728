"""Producers, pushing from one process."""

from dataclasses import dataclass

from benchmarks import backlog
from benchmarks.arena import Arena
from benchmarks.contestant import Contestant
from benchmarks.lineup import PYRESQUE_PRODUCER
from benchmarks.results import Figures, Metric


@dataclass(frozen=True)
class Enqueue:
    many: bool = False

    def __call__(self, arena: Arena, contestant: Contestant) -> Figures:
        command = PYRESQUE_PRODUCER if contestant.name == "pyresque" else contestant.producer
        count = arena.jobs_for(150_000 if self.many else 20_000)
        with arena.producer([*command, "--many"] if self.many else command) as producer:
            producer.order("noop", 0, 1)  # connects and loads its scripts
            producer.receipt()
            requests_before = _requests(arena)
            producer.order("noop", 1, count)
            began, ended = producer.receipt()
            requests = _requests(arena) - requests_before - 1
        backlog.check_queued(arena.redis, count + 1)
        return {Metric.RATE: count / (ended - began), Metric.REQUESTS: requests / count}


def _requests(arena: Arena) -> int:
    """Redis writes to a socket once for each reply, or each batch of replies."""
    return int(arena.redis.info("stats")["total_writes_processed"])
