"""The worker: it takes signals, keeps its lease and supervises the runner, but runs no job."""

import contextlib
import logging
import math
import time
from collections.abc import Callable

from pyresque.app import App
from pyresque.errors import ConfigurationError, StoreError
from pyresque.jobs import hooks
from pyresque.process.identity import set_title
from pyresque.process.outage import Outage
from pyresque.scheduler.scheduler import Scheduler
from pyresque.settings import Settings
from pyresque.store import chores
from pyresque.store.gateway import Store
from pyresque.upkeep.chores import Chores
from pyresque.worker.board import Phase
from pyresque.worker.child import Child, reap
from pyresque.worker.membership import Membership
from pyresque.worker.wishes import Wishes

log = logging.getLogger("pyresque")

_GLANCE = 0.1  # at the board, and at Redis while jobs are coming
_LIVELY_FOR = 6  # after a claim: as long as its status may still turn up
_IDLE_EXIT = 0.7
_WITHDRAWAL, _LONGEST_WITHDRAWAL = 1, 10
_LONGEST_RESTART_PAUSE = 30


class Worker:
    def __init__(self, settings: Settings, app: App, wishes: Wishes) -> None:
        self._settings = settings
        self._app = app
        self._wishes = wishes
        # A short timeout, as signals wait while this process does.
        self._store = Store(settings, timeout=2)
        self._outage = Outage()
        self._membership = Membership(settings, app.policies, self._store)
        self._chores = Chores(self._store, self._outage)
        self._scheduler = (
            Scheduler(settings, app, self._store, self._outage) if settings.scheduler else None
        )
        self._child: Child | None = None
        self._ended: Child | None = None
        self._next_seq: int | None = None
        """Known once what the last runner held is recorded."""
        self._tend_at = self._start_at = self._lively_until = self._restart_pause = 0.0
        self._leaving_since = math.inf
        self._claimed = 0
        self._has_served = False
        self._doing = ""

    def run(self, on_contact: Callable[[], None]) -> None:
        """`on_contact` is called once the first try at Redis has shown no wrong setting."""
        _fire_at_start(hooks.before_first_fork)
        self._tend()
        log.info("Starting worker %s on %s", self._membership.worker, self._store.backend)
        on_contact()
        try:
            while not self._is_done():
                self._start_runner()
                self._wishes.listen(max(min(self._tend_at - time.monotonic(), _GLANCE), 0))
                self._supervise()
                if time.monotonic() >= self._tend_at:
                    self._tend()
                elif self._ended and (not self._outage.pause or self._is_done()):
                    self._tend(only_recover=True)  # the runner may have seen Redis return first
                self._show()
        finally:
            self._leave()

    def _supervise(self) -> None:
        for pid, exit_code in reap():
            if self._child and pid == self._child.pid:
                self._child.reaped(exit_code)
                self._note_ending(self._child)
        wishes, child, now = self._wishes, self._child, time.monotonic()
        kills_jobs, cancels = wishes.kills_jobs, wishes.cancels
        wishes.kills_jobs, wishes.cancels = False, []
        if child is None:
            return

        child.supervise(wishes.pause.is_on)
        for number in cancels:
            child.cancel(number)
        if kills_jobs and child.running:
            child.kill("on USR1")
        if wishes.is_stopping or self._membership.is_given_up:
            self._see_out(child, now)
        if child.board.claimed != self._claimed:
            self._claimed, self._lively_until = child.board.claimed, now + _LIVELY_FOR
            self._tend_at = min(self._tend_at, now + (self._outage.pause or _GLANCE / 2))

    def _see_out(self, child: Child, now: float) -> None:
        child.stop()
        board = child.board
        if board.in_hand and not self._membership.is_given_up:
            self._leaving_since = math.inf
        self._leaving_since = min(self._leaving_since, now)
        waited = now - self._leaving_since
        if now >= self._wishes.deadline:
            child.kill("cut off by a shutdown", is_shutdown=True)
        elif self._membership.is_given_up:  # leave it time to withdraw what it has finished
            if waited > (_LONGEST_WITHDRAWAL if board.unreported else _WITHDRAWAL):
                child.kill("its worker was given up")
        elif board.phase != Phase.LEAVING and not board.in_hand and waited > _IDLE_EXIT:
            child.kill("it was stuck at shutdown")  # in lifespan, or waiting for Redis

    def _note_ending(self, child: Child) -> None:
        self._child, self._ended, self._leaving_since = None, child, math.inf
        if child.board.is_drained:
            self._wishes.stop()
        self._has_served |= child.board.phase != Phase.STARTING
        if not child.has_failed or child.board.claimed:
            self._restart_pause = 0
            return
        if not self._has_served:
            raise ConfigurationError(f"The runner {child.ending} before its first job.")
        self._restart_pause = min(self._restart_pause * 2 or 0.1, _LONGEST_RESTART_PAUSE)
        self._start_at = time.monotonic() + self._restart_pause
        log.error("The runner %s. Starting another in %g s", child.ending, self._restart_pause)

    def _tend(self, *, only_recover: bool = False) -> None:
        try:
            if not only_recover:
                self._tend_at = self._do_what_is_due() + time.monotonic()
            if self._child is None and (self._next_seq is None or self._membership.is_given_up):
                self._next_seq = self._membership.settle(self._ended)
                self._ended = None
            self._outage.succeeded()
        except StoreError as error:
            self._tend_at = time.monotonic() + min(self._outage.failed(error), self._renewal)

    def _do_what_is_due(self) -> float:
        """Returns the seconds until there is more."""
        for order in self._membership.renew(self._state()):
            self._wishes.obey(order)
        pause = self._chores.step()
        if self._scheduler and not (self._wishes.pause.is_on or self._wishes.is_stopping):
            pause = min(pause, self._scheduler.step())
        if pause == 0 and self._settings.burst and not self._has_served:
            self._start_at = time.monotonic() + _GLANCE  # or it would miss what is due
        is_lively = time.monotonic() < self._lively_until
        return min(pause, _GLANCE if is_lively else self._renewal)

    def _start_runner(self) -> None:
        if self._next_seq is None or self._wishes.is_stopping or time.monotonic() < self._start_at:
            return
        _fire_at_start(hooks.before_fork)
        life, is_paused = self._membership.life, self._wishes.pause.is_on
        self._child = Child(
            self._settings, self._app.policies, life, self._next_seq, is_paused, self._detach
        )
        self._next_seq, self._claimed = None, 0

    def _detach(self) -> None:
        self._store.close()
        self._wishes.close()

    def _is_done(self) -> bool:
        """Jobs that cannot be recorded by the deadline are left to the lease."""
        if not self._wishes.is_stopping or self._child:
            return False
        has_jobs = self._ended is not None and self._ended.board.in_hand > 0
        return not has_jobs or time.monotonic() >= self._wishes.deadline

    def _leave(self) -> None:
        if self._child:  # only after an error of our own
            self._child.kill("its worker failed")
        elif not self._outage.pause:
            with contextlib.suppress(StoreError):
                self._membership.retire()
                chores.sweep(self._store, is_last=True)
        if self._scheduler:
            self._scheduler.leave()
        log.info("Stopped worker %s", self._membership.worker)

    @property
    def _renewal(self) -> float:
        return self._settings.lease / 5

    def _state(self) -> str:
        if self._wishes.is_stopping:
            return "stopping"
        if self._child and self._child.board.phase != Phase.STARTING:
            self._has_served = True
        elif not self._has_served or self._restart_pause:
            return "starting"
        return "paused" if self._wishes.pause.is_on else "ready"

    def _show(self) -> None:
        state = self._state()
        doing = "Waiting" if state == "ready" else state.capitalize()
        if state == "ready" and self._child and self._child.board.in_hand:
            doing = f"Working in {self._child.pid}"
        if doing != self._doing:
            self._doing = doing
            set_title(",".join(self._settings.queue), doing)


def _fire_at_start(event: hooks.Event[[]]) -> None:
    try:
        event.fire()
    except Exception as error:
        log.exception("A hook failed")
        raise ConfigurationError(
            f"A before_first_fork or before_fork hook failed: {error}"
        ) from None
