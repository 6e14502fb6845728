"""The scheduler's work in steps, and the process that does nothing else."""

import contextlib
import logging
import os
import secrets
import socket
import time

from pyresque.app import App
from pyresque.errors import StoreError
from pyresque.process.identity import set_title
from pyresque.process.outage import Outage
from pyresque.process.pause import Pause
from pyresque.process.signals import STOPS, Signals
from pyresque.scheduler.promotion import Promoter
from pyresque.scheduler.recurring import Timetable
from pyresque.settings import Settings
from pyresque.store import delayed
from pyresque.store.gateway import Store
from pyresque.upkeep.chores import HEARTBEAT, Chores

log = logging.getLogger("pyresque")

_LOOK_EVERY = 0.08  # PHP may file a job under a second that has already begun


class Scheduler:
    def __init__(self, settings: Settings, app: App, store: Store, outage: Outage) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}:scheduler-{secrets.token_hex(3)}"
        self._store = store
        self._outage = outage
        self._promoter = Promoter(store, name, settings.logs_jobs)
        self._timetable = Timetable(store, name, app.recurring)

    def step(self) -> float:
        """Do a bounded amount of what is due. Returns the seconds until the next step."""
        due = delayed.due(self._store)
        began = time.monotonic()
        self._outage.warn(due.warning)
        for second, items in due.lists:
            self._promoter.promote(second, items)
        self._timetable.step(due.now)
        if due.lists:
            return 0
        return max(min(1.001 - due.now % 1 - (time.monotonic() - began), _LOOK_EVERY), 0.001)

    def leave(self) -> None:
        if not self._outage.pause:
            with contextlib.suppress(StoreError):
                self._timetable.leave()


def run(settings: Settings, app: App, signals: Signals) -> None:
    store, outage = Store(settings, timeout=2), Outage()
    scheduler, chores = Scheduler(settings, app, store, outage), Chores(store, outage)
    log.info("Starting the scheduler on %s", store.backend)
    set_title("scheduler", "Waiting")
    rest, pause = 0.0, Pause()
    while set(received := signals.wait(rest)).isdisjoint(STOPS):
        for number in received:
            if pause.hear(number):
                set_title("scheduler", "Paused" if pause.is_on else "Waiting")
        try:
            rest = min(HEARTBEAT if pause.is_on else scheduler.step(), chores.step())
            outage.succeeded()
            if settings.burst and rest > 0:
                break
        except StoreError as error:
            rest = outage.failed(error)
    scheduler.leave()
    log.info("Stopped the scheduler")
