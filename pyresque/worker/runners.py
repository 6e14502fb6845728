"""A worker's runners: the one in charge, earlier ones that drain, and the next one, made ready."""

import logging
import math
import time
from collections.abc import Callable

from pyresque.jobs import hooks
from pyresque.process import forking
from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.retirement import MOST_FAILURES_IN_A_ROW, QUICK_STARTUP
from pyresque.runner.shared import Phase, Replacement
from pyresque.runner.stop import GRACE, StopReason
from pyresque.runner.watched import EVERY_JOB
from pyresque.settings import Settings
from pyresque.timing import Delays
from pyresque.worker.control import Control
from pyresque.worker.heartbeat import Heartbeat
from pyresque.worker.runner_process import RunnerProcess

log = logging.getLogger("pyresque")

SHUTDOWN_GRACE = 1.5
"""After SHUTDOWN_TIMEOUT, for `finally` and lifespan. With the default it fits Docker's 10 s."""

_REPLACE_FOR_FAILURES_EVERY = 300
_IDLE_EXIT = 0.7
_STABLE_AFTER = 5
_TIME_TO_FINISH_AFTER_FREEZE, _LONGEST_TIME_TO_UNDO = 0.5, 10
_REASONS = {
    Replacement.FAILURES: f"{MOST_FAILURES_IN_A_ROW} failures in a row",
    Replacement.MEMORY: "it has passed MAX_MEMORY",
    Replacement.STOP: "a job was stopped",
}


class Runners:
    def __init__(self, settings: Settings, heartbeat: Heartbeat, control: Control) -> None:
        self.alive: list[RunnerProcess] = []
        """Oldest first."""
        self.failed_starts = Delays(0.1, 30)
        self.claimed = 0
        self._settings = settings
        self._heartbeat = heartbeat
        self._control = control
        self._ended: list[RunnerProcess] = []
        """Those that have exited, until their jobs are recorded."""
        self._inheritance: forking.Inheritance | None = None
        self._start_at = self._replace_for_failures_at = 0.0
        self._claimed_by_ended = 0
        self._has_warned_of_memory = self._had_ended_burst = False

    @property
    def active(self) -> RunnerProcess | None:
        return next((runner for runner in self.alive if not runner.state.is_draining), None)

    @property
    def has_ended_burst(self) -> bool:
        return self._had_ended_burst or any(one.state.has_ended_burst for one in self.alive)

    @property
    def slots_used(self) -> int:
        return sum(runner.state.slots_used for runner in (*self.alive, *self._ended))

    @property
    def is_serving(self) -> bool:
        """Whether a job that comes now is started, or would be if a slot were free."""
        active = self.active
        is_ready = active is not None and active.state.phase == Phase.SERVING
        return is_ready or self.slots_used >= self._settings.concurrency

    def start_if_needed(self, detach: Callable[[], None], prepare: Callable[[], None]) -> None:
        """`prepare` brings the new runner's orders up to date, before it can claim."""
        claiming = [runner for runner in self.alive if not runner.state.is_draining]
        is_needed = not claiming or (len(claiming) == 1 and self._will_soon_end(claiming[0]))
        is_over = self._control.is_stopping or self.has_ended_burst
        # A stopped job keeps the only slot, and its lifespan may hold what the next one needs.
        is_taken = self._settings.concurrency == 1 and any(
            runner.replacement is Replacement.STOP for runner in self.alive
        )
        if not is_needed or is_over or is_taken or time.monotonic() < self._start_at:
            return
        try:
            if self._inheritance is None:
                hooks.before_first_fork.fire()
                self._inheritance = forking.Inheritance()
            hooks.before_fork.fire()
        except Exception:
            log.exception(
                "A before_first_fork or before_fork hook failed. Trying again in %g s",
                self._back_off(),
            )
            return

        runner = RunnerProcess(self._heartbeat.open_runner(), self._heartbeat.config_for)
        self.alive.append(runner)
        try:
            prepare()
            runner.start(self._inheritance, detach)
        finally:
            if not runner.pid:
                self.alive.remove(runner)

    def on_exit(self, pid: int, exit_code: int) -> None:
        runner = next((one for one in self.alive if one.pid == pid), None)
        if runner is None:
            return
        self._note_changes(runner)
        runner.reaped(exit_code)
        if runner.killed_for and runner.enforcer.stops:
            log.warning("Killed a runner whose stopped job, or lifespan, did not end in time")
        self.alive.remove(runner)
        self._ended.append(runner)
        self._claimed_by_ended += runner.state.claimed
        self._had_ended_burst |= runner.state.has_ended_burst
        if runner.state.claimed or runner.killed_for or runner.state.phase == Phase.LEAVING:
            self._start_at = 0  # it may have held what the next one's lifespan could not get
            return
        for other in self.alive:
            if other.replacement:
                other.drain()
        if not self._control.is_stopping:
            delay = self._back_off()
            log.error(
                "The runner %s before its first job. Starting another in %g s", runner.ending, delay
            )

    def close(self) -> None:
        """In a new child, close the pipes to the other runners."""
        for runner in self.alive:
            if runner.pid:
                runner.close()

    def record_ended(self) -> bool:
        """Returns whether there were any."""
        were_any = bool(self._ended)
        while self._ended:
            runner = self._ended[0]
            self._heartbeat.close_runner(runner.session, runner.ending_of, runner.stop_state_of)
            del self._ended[0]
        return were_any

    def enforce(self) -> float:
        """What cannot wait, even while a hook holds the worker up. Returns when it is next due."""
        now, lease = time.monotonic(), self._settings.lease
        silence = now - self._heartbeat.renewed_at
        next_due = math.inf
        for runner in self.alive:
            if runner.pid and not runner.killed_for:
                if self._control.is_stopping:
                    self._shut_down(runner, now)
                # Another worker may take our locks once the lease ends, so their jobs end first.
                due = runner.enforce(
                    now,
                    stop_locked=silence > max(lease - GRACE - 3, lease * 0.6),
                    kill_locked=silence > max(lease - 1, lease * 0.9),
                )
                next_due = min(next_due, due)
        return next_due

    def supervise(self) -> None:
        should_kill_jobs, self._control.should_kill_jobs = self._control.should_kill_jobs, False
        for runner in self.alive:
            while runner.session.commands:
                number = int(runner.session.commands.pop().removeprefix("cancel "))
                runner.enforcer.ask(number, StopReason.CANCEL)
            if should_kill_jobs and runner.running:
                runner.kill("on USR1")
            if runner.session.is_expired:
                self._abandon(runner)
            if runner.replacement and not runner.state.is_draining:
                self._replace(runner)
            self._note_changes(runner)
            self._look_for_hangs(runner)
        self.claimed = self._claimed_by_ended + sum(one.state.claimed for one in self.alive)

    def share_out_slots(self, *, may_end_burst: bool) -> None:
        """The runner in charge gets every slot that earlier ones do not use."""
        if (active := self.active) is None:
            return
        orders = active.orders
        held_by_others = sum(
            one.state.slots_used for one in (*self.alive, *self._ended) if one is not active
        )
        # A runner that was taken for dead can withdraw a retry only until that is claimed.
        is_undoing = any(one.session.is_expired and one.state.unreported for one in self.alive)
        is_held_back = self._control.is_paused or is_undoing
        slots = 0 if is_held_back else self._settings.concurrency - held_by_others
        may_end_burst = may_end_burst and not held_by_others
        orders.may_replace_for_failures = time.monotonic() >= self._replace_for_failures_at
        if (slots, may_end_burst) != (orders.slots, orders.may_end_burst):
            orders.slots, orders.may_end_burst = slots, may_end_burst
            active.wake()

    def _will_soon_end(self, runner: RunnerProcess) -> bool:
        """The next runner starts ahead of time, so that no slot waits for its lifespan."""
        state, most = runner.state, self._settings.max_jobs
        if runner.replacement or not (most and state.claimed):
            return bool(runner.replacement)
        serving_for = time.monotonic() - runner.started_at - state.startup_time
        time_left = serving_for * (most - state.claimed) / state.claimed
        is_slow_to_start = state.startup_time >= QUICK_STARTUP
        return is_slow_to_start and time_left < 2 * state.startup_time

    def _replace(self, runner: RunnerProcess) -> None:
        startup_time = runner.state.startup_time
        is_next_ready = any(
            one.state.phase == Phase.SERVING for one in self.alive[self.alive.index(runner) + 1 :]
        )
        # The next one's lifespan may be waiting for something that this one holds.
        has_waited = runner.timers.since("replacing") > 2 * startup_time + HUNG_AFTER
        is_urgent = runner.replacement is Replacement.STOP
        if is_urgent or is_next_ready or has_waited or startup_time < QUICK_STARTUP:
            runner.drain()

    def _abandon(self, runner: RunnerProcess) -> None:
        """Its jobs have been recorded by another process. It may still report completed ones."""
        runner.drain()
        waited = runner.timers.since("expired")
        if waited > _TIME_TO_FINISH_AFTER_FREEZE:
            runner.enforcer.ask(EVERY_JOB, StopReason.LEASE_EXPIRED)
        if waited > (_LONGEST_TIME_TO_UNDO if runner.state.unreported else GRACE + 1):
            runner.kill("its worker was taken for dead")

    def _shut_down(self, runner: RunnerProcess, now: float) -> None:
        state, deadline = runner.state, self._control.deadline
        runner.orders.stopping = True
        runner.drain()
        is_idle = state.phase != Phase.LEAVING and not state.held
        if now >= deadline + SHUTDOWN_GRACE:
            runner.kill("cut off by a shutdown")
        elif runner.timers.since("idle", is_idle) > _IDLE_EXIT:  # in lifespan, or waiting for Redis
            runner.kill("it had no job at shutdown")
        elif now >= deadline:
            runner.enforcer.ask(EVERY_JOB, StopReason.SHUTDOWN)

    def _note_changes(self, runner: RunnerProcess) -> None:
        state, timers = runner.state, runner.timers
        serving_for = timers.since("serving", state.phase == Phase.SERVING)
        if timers.is_new("stable", state.claimed or serving_for > _STABLE_AFTER):
            self.failed_starts.reset()
        if timers.is_new("replaced", runner.replacement) and not self._control.is_stopping:
            if runner.replacement == Replacement.FAILURES:
                self._replace_for_failures_at = time.monotonic() + _REPLACE_FOR_FAILURES_EVERY
            log.info("Replacing the runner: %s", _REASONS[runner.replacement])
        if state.exceeds_max_memory_at_start and not self._has_warned_of_memory:
            self._has_warned_of_memory = True
            log.error(
                "MAX_MEMORY is ignored, as a runner needs more than that before its first job"
            )

    def _look_for_hangs(self, runner: RunnerProcess) -> None:
        state, timers = runner.state, runner.timers
        starting_for = timers.since("starting", state.phase == Phase.STARTING)
        leaving_for = timers.since("leaving", state.phase == Phase.LEAVING)
        troubles = {
            "is still starting": starting_for > HUNG_AFTER,
            "is held up by a hook": runner.is_hook_hung,
            "has its event loop blocked": runner.enforcer.is_loop_blocked(time.monotonic()),
        }
        for trouble, is_so in troubles.items():
            if timers.is_new(trouble, is_so):
                log.warning("The runner %s after %d s:\n%s", trouble, HUNG_AFTER, runner.stacks())
        most = max(self._settings.shutdown_timeout, GRACE)
        if timers.is_new("not ending", leaving_for > most):
            stacks = runner.stacks()
            runner.kill("it did not end")
            log.error(
                "Killed a runner that had not ended %g s after its last job:\n%s", most, stacks
            )

    def _back_off(self) -> float:
        delay = self.failed_starts.next()
        self._start_at = time.monotonic() + delay
        return delay
