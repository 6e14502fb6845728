"""The worker's side of a stop: asking for it, and holding it to its deadlines. It never logs."""

import math
from collections.abc import Callable

from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.shared import Phase, RunnerConfig
from pyresque.runner.stop import GRACE, Stop, StopReason, StopState
from pyresque.runner.watched import EVERY_JOB, WatchedJob, WatchedJobs
from pyresque.worker.timers import Timers

_ASK_AGAIN_EVERY = 0.01


class Enforcer:
    """For one runner. No job can hold it up, as it runs in another process."""

    def __init__(self, config: RunnerConfig, send: Callable[[int, StopReason], bool]) -> None:
        """`send` writes a request to the runner's pipe, and says whether it could."""
        self.watched = WatchedJobs(config)
        self.jobs: dict[int, WatchedJob] = {}
        """The runner's table, as it was last read."""
        self.stops: dict[int, Stop] = {}
        """Those under way, each of which takes a slot."""
        self.has_stuck_job = False
        self._state, self._concurrency = config.state, config.settings.concurrency
        self._send = send
        self._unread: dict[int, tuple[int, Stop]] = {}
        """The requests that the runner has not read yet, each with its place in the pipe."""
        self._sent = 0
        self._of_every_job: Stop | None = None
        self._timers = Timers()

    def ask(self, number: int, reason: StopReason, timeout: float = 0) -> None:
        """`number` is that of a claim, or `EVERY_JOB`."""
        is_asked = number in self._unread or (number == EVERY_JOB and self._of_every_job)
        if not is_asked and self._send(number, reason):
            self._sent += 1
            self._unread[number] = self._sent, (stop := Stop().begin(reason, timeout))
            self._of_every_job = stop if number == EVERY_JOB else self._of_every_job

    def read(self) -> None:
        read = self._state.stop_requests_read  # first, as the table changes before it does
        self._unread = {number: one for number, one in self._unread.items() if one[0] > read}
        self.jobs = self.watched.snapshot()
        stops = {number: stop for number, (_, stop) in self._unread.items() if self._runs(number)}
        stops |= {number: job.stop for number, job in self.jobs.items() if job.stop.state}
        # One job of a batch is not stopped, as the others need the call.
        self.stops = {number: stop for number, stop in stops.items() if not self.batch_of(number)}

    def ask_what_is_due(self, now: float, *, stop_locked: bool) -> float:
        """Returns when to look again at the latest."""
        next_look = math.inf
        for number, job in self.jobs.items():
            if job.stop.state:
                continue
            if 0 < job.due <= now:
                self.ask(number, StopReason.TIMEOUT, job.timeout)
            elif job.has_lock and stop_locked:
                self.ask(number, StopReason.LEASE_AT_RISK)
            elif job.due:
                next_look = min(next_look, job.due)
        is_fresh = any(not stop.is_stuck(now) for stop in self.undelivered)
        return min(next_look, now + _ASK_AGAIN_EVERY) if is_fresh else next_look

    @property
    def undelivered(self) -> list[Stop]:
        asked = [stop for stop in self.stops.values() if stop.state == StopState.ASKED]
        return asked + [stop for _, stop in self._unread.values()]

    def reason_to_kill(self, now: float, *, kill_locked: bool) -> str | None:
        stuck = {number: stop for number, stop in self.stops.items() if stop.is_stuck(now)}
        self.has_stuck_job |= bool(stuck)
        jobs = [self.jobs[number] for number in self.stops if number in self.jobs]
        if kill_locked and any(job.has_lock for job in jobs):
            return "killed along with a job whose lock was about to lapse"
        if any(stop.is_hung(now, self._state.waited_for_redis_at) for stop in self.stops.values()):
            return "killed as it hung while recording a job that was stopped"

        claims_no_more = self._state.is_draining or len(stuck) >= self._concurrency
        are_last = bool(stuck) and self._state.slots_used <= len(stuck) and claims_no_more
        # If they have all unwound, the runner is leaving by itself, through `lifespan`.
        is_leaving = all(stop.state == StopState.LEFT for stop in stuck.values())
        waited = self._timers.since("last", are_last)
        if are_last and (waited > GRACE or not is_leaving):
            return "killed along with a job that would not stop"
        blocks = self._unread or any(job.blocks_event_loop for job in jobs if job.number in stuck)
        if stuck and blocks and self.is_loop_blocked(now):
            return "killed along with a job that would not stop"
        return None

    def is_sole_job_deaf(self, now: float) -> bool:
        """It may be waiting in C for a subprocess, as in `os.system`, and unwind if that ends."""
        asked = (stop for stop in self.stops.values() if stop.state == StopState.ASKED)
        return self._concurrency == 1 and any(now > stop.since + GRACE / 2 for stop in asked)

    def is_loop_blocked(self, now: float) -> bool:
        is_serving = self._state.phase == Phase.SERVING
        return is_serving and 0 < self._state.loop_heartbeat < now - HUNG_AFTER

    def batch_of(self, number: int) -> WatchedJob | None:
        return self.jobs.get(self.jobs[number].batch) if number in self.jobs else None

    def stop_of(self, number: int) -> Stop | None:
        """The stop that decides how a claim ends: its own, its batch's, or that of every job."""
        batch = self.batch_of(number)
        for one in (number, *([batch.number] if batch else [])):
            if one in self.jobs and self.jobs[one].stop.state:
                return self.jobs[one].stop
            if one in self._unread:
                return self._unread[one][1]
        return self._of_every_job

    def _runs(self, number: int) -> bool:
        """Whether it may. With one slot, the job that runs is the last that was claimed."""
        if number == EVERY_JOB or self._state.slots_used <= self._state.unreported:
            return False
        is_batch = number < 0
        return is_batch or self._concurrency > 1 or self._state.last_claim == number
