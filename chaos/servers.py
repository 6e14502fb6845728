"""A phase's Redis: one server that keeps its data in a file, or a pair under Sentinel."""

import contextlib
import threading
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from pyresque.store.redis.local import LocalRedis
from tests.faults.sentinels import Deployment

# Redis writes to the file before it replies. Only the process is killed, so no fsync is needed.
_AOF = ("--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-min-size", "32mb")


class Servers:
    def __init__(self, stack: contextlib.ExitStack, folder: Path, has_sentinel: bool) -> None:
        def start(*options: str) -> LocalRedis:
            return stack.enter_context(LocalRedis(*options))

        self.disturbed = threading.Lock()
        """Held by what stops or replaces the master, and by what could not survive that."""
        self.php_writes = threading.Lock()
        self.sentinel = Deployment(start, folder, 1, 3) if has_sentinel else None
        self.master = self.sentinel.master if self.sentinel else start(*_AOF)
        self._stack = stack
        self.client = self._connect()

    @property
    def backend(self) -> str:
        return self.sentinel.backend if self.sentinel else self.master.address

    def fail_over(self) -> tuple[float, float]:
        """As the manual says: with the replica in sync, and PHP paused. Returns when it was."""
        with self.disturbed, self.php_writes:
            start = time.time()
            self.client.pipeline(transaction=False).incr("chaos:failovers").wait(1, 0).execute()
            self.master = self.sentinel.swap()
            self.client = self._connect()
        return start, time.time()

    def _connect(self) -> redis.Redis:
        once = Retry(NoBackoff(), 0)
        client = redis.Redis(
            "127.0.0.1", self.master.port, protocol=2, retry=once, socket_timeout=None
        )
        return self._stack.enter_context(client)
