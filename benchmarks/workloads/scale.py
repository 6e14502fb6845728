"""What Redis pays for thousands of queues, and for large results that nobody reads."""

import time

from benchmarks import backlog
from benchmarks.arena import Arena
from benchmarks.contestant import Contestant, Mode
from benchmarks.results import Figures, Metric
from benchmarks.workloads.drain import Drain


def serving_thousands(arena: Arena, contestant: Contestant) -> Figures:
    """The queue with the jobs is the last of 10,000."""
    arena.redis.sadd("resque:queues", *(f"a{number}" for number in range(arena.scaled(9999))))
    with arena.worker(contestant, contestant.setups[Mode.SERIAL], QUEUE="*") as worker:
        worker.wait_for(lambda: arena.redis.scard("resque:workers"), 1)
        time.sleep(arena.seconds / 2)
        before, cpu = _commands(arena), worker.cpu_seconds()
        time.sleep(arena.seconds)
        idle = {
            Metric.IDLE_COMMANDS: (_commands(arena) - before) / arena.seconds,
            Metric.IDLE_CPU: (worker.cpu_seconds() - cpu) / arena.seconds * 100,
        }
    return Drain()(arena, contestant, QUEUE="*") | idle


def unread_results(arena: Arena, contestant: Contestant) -> Figures:
    """Each result is kept for a while, in case PHP has yet to write the job's status."""
    count = arena.scaled(900)
    backlog.push(arena.redis, "answer", count, age=0, track=False, size="100000")
    before = arena.redis.info("memory")["used_memory"]
    arena.time_commands()
    with arena.worker(contestant, contestant.setups[Mode.SERIAL]) as worker:
        worker.wait_for(arena.ledger.count, count)
        time.sleep(arena.seconds)
        grown = arena.redis.info("memory")["used_memory"] - before
    return {
        Metric.RATE: arena.ledger.rate(count),
        Metric.REDIS_MEMORY: grown / 1e6,
        Metric.WORST: arena.longest_script(),
    }


def _commands(arena: Arena) -> int:
    """Those inside scripts too."""
    return int(arena.redis.info("stats")["total_commands_processed"])
