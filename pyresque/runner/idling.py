"""A runner with nothing to fetch: how long it waits, what wakes it, and when a burst is over."""

import os
import time
from collections.abc import Callable
from functools import partial

from pyresque.runner.fetcher import Fetcher
from pyresque.runner.session import Session
from pyresque.runner.shared import RunnerConfig
from pyresque.runner.shared_queues import SharedQueues
from pyresque.store.watcher import Watcher

_LOOK_FOR_NEW_QUEUES_EVERY = 0.25
_LOOK_FOR_RESUME_EVERY = 0.5


class Idling:
    def __init__(
        self, config: RunnerConfig, session: Session, fetcher: Fetcher, shared_queues: SharedQueues
    ) -> None:
        self._config, self._session = config, session
        self._fetcher, self._shared_queues = fetcher, shared_queues
        self._watcher = Watcher(session.store, config.wakeup_fd)
        self._may_end_burst = config.orders.may_end_burst
        self._reconnections = self._last_claim = 0

    def fileno(self) -> int:
        """Readable when `wait` would return at once."""
        return self._watcher.fileno()

    def connecting(self) -> Callable[[], None] | None:
        """Any part of `watch_queues` that may block, which an event loop must leave to a thread."""
        self._drop_dead_watches()
        queues = self._fetcher.queues_to_watch()
        return partial(self._watcher.connect, queues) if self._watcher.unconnected(queues) else None

    def watch_queues(self) -> float:
        """For a runner with a free slot. Returns the longest time to wait."""
        fetcher, last_claim = self._fetcher, self._config.state.last_claim
        self._drop_dead_watches()
        was_busy, self._last_claim = last_claim != self._last_claim, last_claim
        waits = [self._shared_queues.look_at - time.monotonic()]
        if poll_after := self._watcher.watch(fetcher.queues_to_watch(), was_busy):
            waits.append(poll_after)
        if fetcher.paused:
            waits.append(_LOOK_FOR_RESUME_EVERY)
        if fetcher.order.has_patterns:
            waits.append(_LOOK_FOR_NEW_QUEUES_EVERY)
        return min(waits) if fetcher.is_drained else 0

    def wait(self, timeout: float) -> None:
        """Until a watched queue has a job, or the worker has changed its orders."""
        if self._watcher.wait(timeout) and not os.read(self._config.wakeup_fd, 4096):
            os._exit(1)  # the worker is gone

    def has_ended_burst(self) -> bool:
        """For a runner that holds no job."""
        if self._may_end_burst != self._config.orders.may_end_burst:
            self._may_end_burst = self._config.orders.may_end_burst
            self._fetcher.is_drained = False  # whatever the worker waited for may have queued jobs
            self._fetcher.order.invalidate()
        is_drained = self._fetcher.is_drained and not self._shared_queues.is_searching
        self._config.state.has_ended_burst = self._may_end_burst and is_drained
        return self._config.state.has_ended_burst

    def _drop_dead_watches(self) -> None:
        """After an outage, a watch on a dead connection would never end."""
        if self._reconnections != self._session.reconnections:
            self._reconnections = self._session.reconnections
            self._watcher.close()
