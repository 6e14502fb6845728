"""The scheduler's work in steps, and the process that does nothing else."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Callable

from pyresque.app import App
from pyresque.errors import StoreError
from pyresque.process.identity import set_title
from pyresque.process.outage import Outage
from pyresque.process.signals import STOPS, Pause, Signals
from pyresque.process.watchdog import Watchdog
from pyresque.scheduler.promotion import Promotion
from pyresque.scheduler.recurring import CronScheduler
from pyresque.settings import Settings
from pyresque.store import delayed
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.worker.maintenance import POLL_EVERY, Maintenance

log = logging.getLogger("pyresque")

_LOOK_EVERY = 0.08  # PHP may file a job under a second that has already begun


class Scheduler:
    def __init__(self, settings: Settings, app: App, store: Store, outage: Outage) -> None:
        self._name = f"{socket.gethostname()}:{os.getpid()}:scheduler-{secrets.token_hex(3)}"
        self._store = store
        self._outage = outage
        self._is_verbose = settings.logs_jobs
        self._cron = CronScheduler(store, self._name, app.recurring)

    def step(self) -> float:
        """Do a bounded amount of what is due. Returns the seconds until the next step."""
        due = delayed.due(self._store)
        began = time.monotonic()
        self._outage.warn(due.warning)
        for second, items in due.lists:
            queued = Promotion(self._store, self._name, second, items).run()
            for job in queued if self._is_verbose else ():
                log.info("Queued the delayed job %r in %r", job.class_name, job.queue)
        self._cron.step(due.now)
        if due.lists:
            return 0
        until_next_second = 1.001 - due.now % 1 - (time.monotonic() - began)
        return max(min(until_next_second, _LOOK_EVERY), 0.001)

    def leave(self) -> None:
        if not self._outage.delay:
            with best_effort("unregister the scheduler"):
                self._cron.leave()


def run(
    settings: Settings, app: App, signals: Signals, on_step: Callable[[bool], None] = lambda _: None
) -> None:
    """`on_step` is told whether all that was due has been done."""
    store, outage = Store(settings, timeout=2), Outage()
    scheduler = Scheduler(settings, app, store, outage)
    maintenance = Maintenance(store, outage, app.retention)
    watchdog = Watchdog(lambda: signals.has_stop_come)
    set_title("scheduler", "Scheduling")
    wait, pause, doorbell = 0.0, Pause(), maintenance.requests.doorbell
    with watchdog.watching():
        log.info("Starting the scheduler on %s", store.backend)
    while set(received := signals.wait(wait, *doorbell.descriptors)).isdisjoint(STOPS):
        with watchdog.watching():
            for number in received:
                if pause.on_signal(number):
                    set_title("scheduler", "Scheduling paused" if pause.is_on else "Scheduling")
            doorbell.has_rung()  # the step comes either way
            try:
                wait = min(POLL_EVERY if pause.is_on else scheduler.step(), maintenance.step())
                doorbell.listen()
                outage.succeeded()
                on_step(wait > 0)
                if settings.burst and wait > 0 and not maintenance.has_loose_ends:
                    break
            except StoreError as error:
                wait = outage.failed(error)
    with watchdog.watching():
        scheduler.leave()
        log.info("Stopped the scheduler")
