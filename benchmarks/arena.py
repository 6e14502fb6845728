"""What every measurement shares: Redis, the ledger and the size of a run."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from redis import Redis

from benchmarks.contestant import Contestant, Setup
from benchmarks.ledger import Ledger
from benchmarks.processes import Program
from benchmarks.producer import Producer
from pyresque.store.redis.local import LocalRedis

SLOW_MICROSECONDS = 100


class Arena:
    def __init__(self, server: LocalRedis, directory: Path, quick: bool) -> None:
        self.server = server
        self.redis = Redis(host="127.0.0.1", port=server.port, protocol=2, socket_timeout=60)
        self.quick = quick
        self.seconds = 0.1 if quick else 1.5
        self.ledger = Ledger(directory / "ledger")
        self.log = directory / "log"
        self.last_rate: float | None = None

    def reset(self, last_rate: float | None) -> None:
        """Make ready for a measurement, given the rate that it showed in the round before."""
        self.last_rate = last_rate
        self.redis.client_kill_filter(_type="normal", skipme=True)
        self.redis.flushall()
        self.ledger.clear()
        self.log.write_bytes(b"")

    def jobs_for(self, pace: float) -> int:
        return max(4, round((self.last_rate or pace) * self.seconds))

    def scaled(self, size: int) -> int:
        return max(2, size // 50) if self.quick else size

    def redis_cpu_seconds(self) -> float:
        used = self.redis.info("cpu")
        return float(used["used_cpu_user"] + used["used_cpu_sys"])

    def time_commands(self) -> None:
        self.redis.config_set("slowlog-log-slower-than", SLOW_MICROSECONDS)
        self.redis.config_set("slowlog-max-len", 1_000_000)
        self.redis.slowlog_reset()

    def longest_script(self) -> float:
        """In ms, since `time_commands`. Our own checks send no scripts."""
        durations = [
            duration
            for _, _, duration, command, *_ in self.redis.execute_command("SLOWLOG", "GET", -1)
            if command[0].upper().startswith(b"EVAL")
        ]
        self.redis.config_set("slowlog-log-slower-than", -1)
        self.redis.slowlog_reset()
        return max(durations, default=SLOW_MICROSECONDS) / 1000

    def start(self, command: Sequence[str], **env: str) -> Program:
        return Program(command, self._environment(env), self.log)

    def producer(self, command: Sequence[str], **env: str) -> Producer:
        return Producer(command, self._environment(env), self.log, piped=True)

    @contextmanager
    def worker(self, contestant: Contestant, setup: Setup, **env: str) -> Iterator[Program]:
        """Start every copy that `setup` asks for, and yield the first."""
        command = [*contestant.worker, *setup.options.split()]
        with ExitStack() as stack:
            copies = [
                stack.enter_context(self.start(command, **setup.env, **env))
                for _ in range(setup.copies)
            ]
            yield copies[0]

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {
            "REDIS_BACKEND": self.server.address,
            "QUEUE": "bench",
            "BENCH_LEDGER": str(self.ledger.path),
            **env,
        }


@contextmanager
def open_arena(quick: bool) -> Iterator[Arena]:
    memory = Path("/dev/shm")  # where a write to the ledger costs least
    with (
        LocalRedis() as server,
        tempfile.TemporaryDirectory(dir=memory if memory.is_dir() else None) as directory,
    ):
        yield Arena(server, Path(directory), quick)
