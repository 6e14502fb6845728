"""`fair=`: tenants that share a queue, with jobs of 20 ms."""

import itertools
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from benchmarks.arena import Arena
from benchmarks.backlog import QUEUE_KEY
from benchmarks.contestant import Contestant, Setup
from benchmarks.processes import Program
from benchmarks.results import Figures, Metric
from pyresque import Resque
from pyresque.admin import Admin

BACKLOG, SMALL_JOBS = 20_000, 20
EIGHT_SLOTS = {"CONCURRENCY": "8"}


def without_fair(arena: Arena, contestant: Contestant) -> Figures:
    with _flooded(arena, contestant, EIGHT_SLOTS, "export", ["a"] * BACKLOG) as worker:
        worker.wait_for(arena.ledger.count, arena.scaled(3000))
    return {Metric.RATE: _rate(arena)}


def behind(arena: Arena, contestant: Contestant, large: int, env: Mapping[str, str]) -> Figures:
    """The backlog is seen when a job from its very end starts. The rate includes that time."""
    tenants = [name for name in "ab"[:large] for _ in range(BACKLOG)]
    last, pushed = len(tenants), {}
    with _flooded(arena, contestant, env, "fair_export", [*tenants, "last"]) as worker:
        began = time.monotonic()
        worker.wait_for(lambda: last in arena.ledger.by_number(), 1)
        seen = time.monotonic()
        for n in range(last + 1, last + 1 + arena.scaled(SMALL_JOBS)):
            pushed[n] = time.monotonic()
            arena.redis.rpush(QUEUE_KEY, _payload("fair_export", n, f"small-{n}"))
            time.sleep(0.1)
        worker.wait_for(lambda: len(pushed.keys() & arena.ledger.by_number()), len(pushed))
        worker.wait_for(arena.ledger.count, arena.scaled(3000))
    started = arena.ledger.by_number()
    shares = Counter(tenants[n] for n, at in started.items() if n < last and at > seen)
    return {
        Metric.RATE: _rate(arena),
        Metric.SEEN: started[last] - began,
        Metric.SMALL_WAIT: max(started[n] - at for n, at in pushed.items()) * 1000,
        Metric.SHARES: max(shares.values()) / min(shares[name] for name in "ab"[:large]),
    }


def longest_script(arena: Arena, contestant: Contestant) -> Figures:
    """While the backlog is sorted and served, and an operator lists the queues."""
    count, keys = arena.scaled(1_000_000), arena.scaled(10_000)
    tenants = (f"tenant-{n % keys}" for n in range(count))
    with _flooded(arena, contestant, {"CONCURRENCY": "100"}, "fair_export", tenants) as worker:
        began, before = time.monotonic(), arena.redis.info("memory")["used_memory"]
        arena.time_commands()
        worker.wait_for(lambda: count - arena.redis.llen(QUEUE_KEY), count - 100)
        seen, grown = time.monotonic() - began, arena.redis.info("memory")["used_memory"] - before
        with closing(Resque(arena.server.address)) as resque:
            Admin(resque).queues()
        time.sleep(arena.seconds * 2)
    worst = arena.longest_script()
    return {Metric.WORST: worst, Metric.SEEN: seen, Metric.REDIS_MEMORY: grown / 1e6}


@contextmanager
def _flooded(
    arena: Arena, contestant: Contestant, env: Mapping[str, str], job: str, tenants: Iterable[str]
) -> Iterator[Program]:
    """Idle workers get one job for each of `tenants`, all at once."""
    payloads = (_payload(job, n, tenant) for n, tenant in enumerate(tenants))
    while some := list(itertools.islice(payloads, 500)):
        arena.redis.rpush("flood", *some)
    with arena.worker(contestant, Setup(env=env)) as worker:
        worker.wait_for(lambda: arena.redis.scard("resque:workers"), int(env.get("COUNT", 1)))
        time.sleep(arena.seconds)
        arena.redis.sadd("resque:queues", "bench")
        arena.redis.rename("flood", QUEUE_KEY)
        yield worker


def _payload(job: str, n: int, tenant: str) -> str:
    return (
        f'{{"class":"{job}","args":[{{"n":{n},"tenant":"{tenant}"}}],"id":"{n:032x}","prefix":"",'
        f'"queue_time":{time.time():.6f}}}'
    )


def _rate(arena: Arena) -> float:
    times = arena.ledger.by_number().values()
    return (len(times) - 1) / (max(times) - min(times))
