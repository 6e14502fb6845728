"""How fast a worker empties a queue that was filled before it started."""

import base64
import random
from dataclasses import dataclass

from benchmarks import backlog
from benchmarks.arena import Arena
from benchmarks.contestant import Contestant, Mode
from benchmarks.ledger import WARM_UP
from benchmarks.results import Figures, Metric

MOST_BYTES = 500_000_000  # in Redis at once


@dataclass(frozen=True)
class Drain:
    mode: Mode = Mode.SERIAL
    job: str = "noop"
    age: float = 0  # seconds since the push, for those that read php-resque's queue_time
    track: bool = False
    pad_bytes: int = 0
    result_bytes: int = 0
    overhead: float = 0  # a guess at the seconds that this adds to a job, to size the first run
    depth: int = 0  # a queue this long, of which only the head is drained

    def __call__(self, arena: Arena, contestant: Contestant, **env: str) -> Figures:
        setup = contestant.setups[self.mode]
        count = arena.jobs_for(1 / (1 / setup.pace + self.overhead))
        if size := self.pad_bytes + self.result_bytes:
            count = min(count, MOST_BYTES // size)
        if self.depth:
            count = min(count, arena.scaled(self.depth))
        if self.track:
            env["BENCH_TRACK"] = "1"
        self._fill(arena, contestant, arena.scaled(self.depth) if self.depth else count)

        with arena.worker(contestant, setup, **env) as worker:
            done_before = worker.wait_for(arena.ledger.count, max(1, int(count * WARM_UP)))
            cpu_before = arena.redis_cpu_seconds()
            done = worker.wait_for(arena.ledger.count, count) - done_before
            cpu = arena.redis_cpu_seconds() - cpu_before
            megabytes = worker.megabytes()
        return {
            Metric.RATE: arena.ledger.rate(count),
            Metric.MEMORY: megabytes,
            Metric.REDIS_CPU: cpu / max(1, done) * 1e6,
        }

    def _fill(self, arena: Arena, contestant: Contestant, count: int) -> None:
        # Random, because RQ compresses its jobs.
        pad = base64.b32encode(random.randbytes(self.pad_bytes * 5 // 8)).decode()
        extra = {"pad": pad} if pad else {}
        if self.result_bytes:
            extra["size"] = str(self.result_bytes)
        if contestant.reads_php:
            backlog.push(arena.redis, self.job, count, age=self.age, track=self.track, **extra)
            return
        with arena.producer(contestant.producer, BENCH_TRACK="1" if self.track else "") as producer:
            producer.order(self.job, 0, count, **extra)
            producer.receipt()
