"""The worker: it takes signals, keeps the leases and supervises its runners, but runs no job."""

import logging
import time
from collections.abc import Callable

from pyresque.app import App
from pyresque.errors import StoreError
from pyresque.process import logs
from pyresque.process.identity import reap_children, set_title
from pyresque.process.outage import Outage
from pyresque.process.signals import Pause
from pyresque.process.watchdog import HUNG_AFTER, Watchdog
from pyresque.settings import Settings
from pyresque.store import statuses
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.store.redis import scripts
from pyresque.worker.control import Control
from pyresque.worker.heartbeat import Heartbeat
from pyresque.worker.maintenance import POLL_EVERY, Maintenance
from pyresque.worker.runners import Runners
from pyresque.worker.scaling import Load
from pyresque.worker.scheduler_process import RunScheduler, SchedulerProcess
from pyresque.worker.timers import Timers

log = logging.getLogger("pyresque")

_SUPERVISE_EVERY = 0.1
_BUSY_FOR = 6  # after a claim, Redis is polled more often, as PHP may be about to write its status
_RENEW_AT_MOST_EVERY = 0.04  # however many steps of maintenance are due
_CHECK_LIMITS_EVERY = 2
_BRIEF_GAP = 1  # between two runners, for which the worker still counts as ready
_MOST_FAILED_STARTS_IN_BURST = 6


class Worker:
    def __init__(
        self,
        settings: Settings,
        app: App,
        control: Control,
        run_scheduler: RunScheduler,
        load: Load,
    ) -> None:
        self._settings = settings
        self._control, self._load = control, load
        self._store = Store(settings, timeout=2)
        self._outage = Outage()
        self._heartbeat = Heartbeat(settings, app.policies, self._store)
        self._maintenance = Maintenance(self._store, self._outage, app.retention)
        self._requests = self._maintenance.requests
        self._runners = Runners(settings, self._heartbeat, control)
        self._scheduler = SchedulerProcess(run_scheduler, control) if settings.scheduler else None
        self._watchdog = Watchdog(lambda: control.is_stopping, self._while_held_up)
        self._timers, self._pause = Timers(), Pause()
        self._poll_at = self._renew_at = self._busy_until = self._check_limits_at = 0.0
        self._has_more_maintenance = self._has_served = False
        self._claimed = self._exit_code = 0
        self._title = ""
        if settings.max_jobs:
            scripts.prepare_all()

    def run(self, on_contact: Callable[[], None]) -> int:
        """`on_contact` is called once the first try at Redis has shown no wrong setting."""
        with self._watchdog.watching():
            self._with_redis(self._poll)
            log.info("Starting worker %s on %s", self._heartbeat.worker, self._store.backend)
        on_contact()
        try:
            while not self._is_done():
                wake_at = time.monotonic()
                with self._watchdog.watching():
                    wake_at = self._step()
                if not self._is_done():
                    wait = max(min(wake_at - time.monotonic(), _SUPERVISE_EVERY), 0)
                    self._control.wait(wait, *self._requests.doorbell.descriptors)
        finally:
            with self._watchdog.watching():
                self._leave()
            logs.discard_blocked_output()  # or Python's own last flush would wait for ever
        return self._exit_code

    def _step(self) -> float:
        """Returns when the next step is due at the latest."""
        runners = self._runners
        for pid, exit_code in reap_children():
            runners.on_exit(pid, exit_code)
            if self._scheduler:
                self._scheduler.on_exit(pid, exit_code)
        self._note_changes()
        if self._requests.doorbell.has_rung() or time.monotonic() >= self._poll_at:
            self._with_redis(self._poll)
        elif not self._outage.delay or (self._control.is_stopping and not runners.alive):
            self._with_redis(self._record_ended)
        runners.supervise()
        self._update_active_runner()
        if may_start := self._requests.has_caught_up and not self._outage.delay:
            self._with_redis(
                lambda: runners.start_if_needed(self._detach, self._update_active_runner)
            )
        if self._scheduler and (may_start or self._scheduler.pid):
            self._scheduler.supervise(self._detach)
        self._set_title()
        return min(runners.enforce(), self._poll_at)

    def _while_held_up(self, is_by_app: bool) -> None:
        """No hook and no log handler may cost the worker its lease, or keep a job from stopping."""
        self._control.wait(0)
        self._runners.enforce()
        is_due = time.monotonic() - self._heartbeat.renewed_at > min(POLL_EVERY, self._renewal)
        if is_by_app and is_due:
            with best_effort("renew the lease during a hook"):
                self._heartbeat.extend_leases(self._state())

    def _note_changes(self) -> None:
        control, runners, now = self._control, self._runners, time.monotonic()
        if self._settings.burst and runners.failed_starts.failures >= _MOST_FAILED_STARTS_IN_BURST:
            self._exit_code = 1
        if runners.has_ended_burst or self._exit_code:
            control.stop()
        if control.is_stopping and self._is_hung():
            control.stop_within_grace()
        if runners.claimed != self._claimed:
            self._claimed, self._busy_until = runners.claimed, now + _BUSY_FOR
            self._poll_at = min(self._poll_at, now + (self._outage.delay or _SUPERVISE_EVERY / 2))
        if self._timers.is_new("output hung", self._is_output_hung()):
            logs.write_if_possible(
                "pyresque: Nobody reads the output, so jobs that print must wait.\n"
            )
        if self._timers.is_new("stopping", control.is_stopping):
            runners.enforce()  # first, so that no job is claimed after this is logged
            log.info("Shutting down")
        self._pause.set(control.is_paused)
        self._load.slots_used = min(runners.slots_used, self._settings.concurrency)
        self._load.takes_no_jobs = control.is_stopping or control.is_paused

    def _update_active_runner(self) -> None:
        is_work_due = (
            self._has_more_maintenance
            or self._maintenance.has_loose_ends
            or (self._scheduler is not None and not self._scheduler.has_caught_up)
        )
        self._runners.share_out_slots(may_end_burst=self._settings.burst and not is_work_due)
        now, active = time.monotonic(), self._runners.active
        if active and self._maintenance.has_blocked_jobs and now >= self._check_limits_at:
            self._check_limits_at = now + _CHECK_LIMITS_EVERY
            active.orders.limit_checks += 1
            active.wake()

    def _with_redis(self, work: Callable[[], None]) -> None:
        try:
            work()
        except StoreError as error:
            self._poll_at = time.monotonic() + min(self._outage.failed(error), self._renewal)

    def _poll(self) -> None:
        if self._outage.delay or time.monotonic() >= self._renew_at:
            self._heartbeat.renew(self._state())
            self._renew_at = time.monotonic() + _RENEW_AT_MOST_EVERY
        while self._heartbeat.session.commands:
            self._control.apply(self._heartbeat.session.commands.pop(0))
        wait = self._maintenance.step()
        self._requests.doorbell.listen()
        now, self._has_more_maintenance = time.monotonic(), wait == 0
        self._poll_at = now + min(
            wait, _SUPERVISE_EVERY if now < self._busy_until else self._renewal
        )
        self._runners.record_ended()
        self._outage.succeeded()

    def _record_ended(self) -> None:
        if self._runners.record_ended():  # a runner may have seen Redis return before we did
            self._outage.succeeded()

    def _detach(self) -> None:
        """In a new child, close what is the worker's."""
        self._store.close()
        self._requests.doorbell.close()
        self._control.close()
        self._runners.close()
        if self._scheduler:
            self._scheduler.close()

    def _is_done(self) -> bool:
        """Jobs that cannot be recorded by the deadline are left to the lease."""
        has_scheduler = self._scheduler is not None and self._scheduler.pid is not None
        if not self._control.is_stopping or self._runners.alive or has_scheduler:
            return False
        return not self._runners.slots_used or time.monotonic() >= self._control.deadline

    def _leave(self) -> None:
        for runner in self._runners.alive:  # only after an error of our own
            runner.kill("its worker failed")
        if not (self._runners.alive or self._outage.delay):
            with best_effort("unregister the worker"):
                self._runners.record_ended()
                self._heartbeat.unregister()
                statuses.apply_all_pending(self._store)
        log.info("Stopped worker %s", self._heartbeat.worker)

    @property
    def _renewal(self) -> float:
        return self._settings.lease / 5

    def _is_output_hung(self) -> bool:
        return self._timers.since("output blocked", logs.is_output_blocked()) > HUNG_AFTER / 2

    def _is_hung(self) -> bool:
        is_hook_hung = any(runner.is_hook_hung for runner in self._runners.alive)
        return is_hook_hung or self._watchdog.is_hung or self._is_output_hung()

    def _state(self) -> str:
        if self._control.is_stopping:
            return "stopping"
        active, is_serving = self._runners.active, self._runners.is_serving
        if self._is_hung() or (active and active.enforcer.is_loop_blocked(time.monotonic())):
            return "stuck"
        self._has_served |= is_serving
        if self._timers.since("gap", not is_serving) > _BRIEF_GAP or not self._has_served:
            return "starting"
        return "paused" if self._control.is_paused else "ready"

    def _set_title(self) -> None:
        state = self._state()
        title = "Waiting" if state == "ready" else state.capitalize()
        busy = next((one for one in self._runners.alive if one.state.held), None)
        if state == "ready" and busy:
            title = f"Working in {busy.pid}"
        if title != self._title:
            self._title = title
            set_title(",".join(self._settings.queue), title)
