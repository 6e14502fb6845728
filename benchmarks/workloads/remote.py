"""A drain with Redis 1 ms away."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from redis import Redis, RedisError

from benchmarks.arena import Arena
from benchmarks.contestant import Contestant
from benchmarks.results import Figures, Metric
from benchmarks.workloads.drain import Drain
from pyresque.store.redis.local import free_port

PROXY = Path(__file__).parent.parent / "proxy.py"


def remote(arena: Arena, contestant: Contestant) -> Figures:
    port = free_port()
    with (
        arena.start([sys.executable, str(PROXY), str(port), str(arena.server.port)]) as proxy,
        Redis.from_url(f"redis://127.0.0.1:{port}") as redis,
    ):
        proxy.wait_for(lambda: _answers(redis), 1)
        round_trip = median(_ping_milliseconds(redis) for _ in range(25))
        figures = Drain(overhead=0.003)(arena, contestant, REDIS_BACKEND=f"127.0.0.1:{port}")
    return {Metric.RATE: figures[Metric.RATE], Metric.ROUND_TRIP: round_trip}


def _answers(redis: Redis) -> bool:
    with suppress(RedisError):
        return bool(redis.ping())
    return False


def _ping_milliseconds(redis: Redis) -> float:
    began = time.monotonic()
    redis.ping()
    return (time.monotonic() - began) * 1000
