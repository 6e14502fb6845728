"""A busy worker among idle ones, or among empty queues."""

from dataclasses import dataclass

from benchmarks.arena import Arena
from benchmarks.contestant import Contestant
from benchmarks.results import Figures
from benchmarks.workloads.drain import Drain

# Ahead of "bench" in the order of `*`, so that every claim has to pass them all.
EMPTY_QUEUES = [f"a{number}" for number in range(200)]


@dataclass(frozen=True)
class BesideIdle:
    workers: int
    queues: str

    def __call__(self, arena: Arena, contestant: Contestant) -> Figures:
        count = min(self.workers, arena.scaled(self.workers))
        # In a namespace of their own, or `*` would share the backlog and not be idle.
        arena.redis.sadd("idle:queues", *EMPTY_QUEUES)
        env = {"PREFIX": "idle", "QUEUE": self.queues, "COUNT": str(count)}
        with arena.start(contestant.worker, **env) as pool:
            pool.wait_for(lambda: arena.redis.scard("idle:workers"), count)
            return Drain()(arena, contestant)


def serving_star(arena: Arena, contestant: Contestant) -> Figures:
    arena.redis.sadd("resque:queues", *EMPTY_QUEUES[1:])
    return Drain()(arena, contestant, QUEUE="*")
