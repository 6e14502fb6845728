"""Waiting for a tracked job to end."""

import math
import time

from pyresque.client import enqueue_path
from pyresque.errors import JobCancelled, JobFailed, NotTracked, OutcomeUnknown, RedisUnavailable
from pyresque.store import statuses
from pyresque.store.base import Store
from pyresque.store.watcher import Watcher
from pyresque.timing import Delays, Duration, seconds
from pyresque.wire.records import State, Status, date


class Waiter:
    """A Python worker wakes it at once. PHP sends no wake-up, so it also polls."""

    def __init__(
        self, store: Store, token: str | None, prefix: str, timeout: Duration | None
    ) -> None:
        if not token:
            raise NotTracked(
                f"{token!r} is no token. A plain delayed job has none until it is due, "
                "nor has a job that a hook stopped."
            )
        self._store, self._token, self._has_seen_it = store, token, False
        self._status_key = statuses.key(store, token, prefix)
        self._timeout = math.inf if timeout is None or timeout == math.inf else seconds(timeout)
        self._deadline = time.monotonic() + self._timeout
        self._delays = Delays(0.002, 0.1, factor=1.5)
        self._watcher: Watcher | None = None

    @property
    def watcher(self) -> Watcher:
        """It takes a file descriptor, so a wait that only polls does not make one."""
        self._watcher = self._watcher or Watcher(self._store, key_of=self._store.keys.wakeup)
        return self._watcher

    def look(self, *, should_watch: bool = True) -> Status | float:
        """The status of the complete job, or else the longest time to wait for `watcher`."""
        token = self._token
        try:
            status = statuses.read_and_await(self._store, self._status_key)
        except (RedisUnavailable, OutcomeUnknown):
            if not self._has_seen_it or time.monotonic() >= self._deadline:
                raise
            return self._delays.next()  # the job outlasts a restart of Redis, and so does its wait
        if status is None:
            raise NotTracked(f"Job {token} has no status. {self._why_no_status()}")
        self._has_seen_it = True
        if status.state is State.COMPLETE:
            return status
        if status.state is State.CANCELLED:
            when = f" at {date(status.updated)}" if status.updated else ""
            raise JobCancelled(f"Job {token} was cancelled{when}. {status.reason or ''}".strip())
        if status.state is State.FAILED:
            hint = status.reason or f"See `pyresque failed show {token}`."
            raise JobFailed(f"Job {token} failed. {hint}")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError(f"Job {token} did not end within {self._timeout:g} s.")
        if should_watch:
            self.watcher.watch([self._status_key], was_busy=False)
        return min(self._delays.next(), left)

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _why_no_status(self) -> str:
        if self._has_seen_it:
            return "It was dequeued."
        if enqueue_path.interceptor.get():
            return (
                "Enqueues are deferred here, until the request, block or transaction has ended. "
                "To wait for a job, enqueue it with track=True in `with pyresque.undeferred():`."
            )
        return "Is it enqueued, with track=True? A deferred job has none until it is sent."
