"""`pyresque route`: a process that sorts jobs into other queues, and runs none."""

import logging
import os
import socket

from pyresque.display import counted
from pyresque.errors import ConfigurationError, PyresqueError, StoreError
from pyresque.migration.rules import OTHERS, Rules, refuse_loops
from pyresque.process.identity import set_title
from pyresque.process.outage import Outage
from pyresque.process.signals import STOPS, Pause, Signals
from pyresque.runner.queue_order import QueueOrder
from pyresque.settings import Settings
from pyresque.store import pauses, routing
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.store.watcher import Watcher
from pyresque.wire.records import WorkerId, to_text

log = logging.getLogger("pyresque")

_LONGEST_WAIT = 1.0  # it keeps the heartbeat going, and finds new queues


class Router:
    def __init__(self, settings: Settings, rules: Rules, signals: Signals) -> None:
        if not settings.queue:
            raise ConfigurationError("QUEUE is not set. Name the queues to take from.")
        if OTHERS not in rules:
            raise ConfigurationError(
                "Other classes would hold up the queue. Add a rule for them: '*={queue}_php'."
            )
        refuse_loops(rules, settings.queue)
        self.moved = 0
        self._settings = settings
        self._rules = rules
        self._signals = signals
        self._id = str(WorkerId(socket.gethostname(), os.getpid(), settings.queue))
        self._store = Store(settings, timeout=2)
        self._order = QueueOrder(settings)
        self._outage = Outage()
        self._watcher = Watcher(self._store, signals.fileno())
        self._pause = Pause()

    def run(self) -> None:
        log.info("Routing %s on %s", ",".join(self._settings.queue), self._store.backend)
        set_title("router", "Routing")
        try:
            while set(received := self._signals.wait(0)).isdisjoint(STOPS):
                for number in received:
                    self._pause.on_signal(number)
                if (wait := self._step()) is None:
                    break
                self._watcher.wait(wait)
        finally:
            self._watcher.close()
            if not self._outage.delay:
                with best_effort("unregister the router"):
                    routing.leave(self._store, self._id)
        log.info("Stopped after moving %s", counted(self.moved, "job"))

    def _unpaused_queues(self) -> list[bytes]:
        """To move a job out of a paused queue would be to have it run."""
        paused = pauses.paused(self._store)
        return [queue for queue in self._order.names if to_text(queue) not in paused]

    def _step(self) -> float | None:
        """Returns the longest wait until the next step, or None at the end of a burst."""
        try:
            if self._order.is_stale:
                self._order.refresh(self._store)
            queues = [] if self._pause.is_on else self._unpaused_queues()
            moved, has_more, warning = routing.route(self._store, self._id, queues, self._rules)
        except StoreError as error:
            self._watcher.close()
            return self._outage.failed(error)
        self._outage.succeeded()
        self._outage.warn(warning)
        self.moved += moved
        if moved and self._settings.logs_jobs:
            log.info("Moved %s", counted(moved, "job"))
        if has_more:
            return 0
        if self._settings.burst and not self._pause.is_on:
            if warning:
                raise PyresqueError(f"Not every job could be moved ({self.moved:,} were).")
            return None
        # A job that cannot be moved would wake the watcher for ever.
        poll = self._watcher.watch([] if warning else queues, was_busy=moved > 0)
        return poll or min(self._settings.interval, _LONGEST_WAIT)
