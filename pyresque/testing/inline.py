"""The real runner's loop, in the calling process."""

import contextlib
import copy
import os
import threading
from typing import Any

from pyresque.jobs.context import JobRun, sole
from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim, Outcome
from pyresque.runner.foreground import EventLoop
from pyresque.runner.runner import Runner
from pyresque.runner.serial import SerialLoop
from pyresque.runner.stop import StopReason
from pyresque.runner.stopper import Stopper
from pyresque.runner.title import Title
from pyresque.runner.watched import WatchedJobs
from pyresque.settings import Settings
from pyresque.store.base import Store
from pyresque.worker.heartbeat import Heartbeat


class _TimedStopper(Stopper):
    """A timer stands in for the worker. A signal could clash with the test runner's own."""

    _timer: threading.Timer | None = None

    def watch(self, job: JobRun, timeout: float, has_lock: bool) -> None:
        super().watch(job, timeout, has_lock)
        if timeout:
            self._timer = threading.Timer(timeout, self._time_out, (job,))
            self._timer.daemon = True
            self._timer.start()

    def forget(self, job: JobRun) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None
        super().forget(job)

    async def has_ended(self, job: JobRun) -> bool:
        """The process is the test's, so it goes on, and with it whatever the job has started."""
        return True

    def _end_runner(self) -> None:
        pass

    def _time_out(self, job: JobRun) -> None:
        self.ask(job.claim.number, StopReason.TIMEOUT)
        self.deliver(None)


class _NoTitle(Title):
    def show(self, claim: Claim | None) -> None:
        """The process's title is not ours to change."""


class _InlineRunner(Runner):
    finished: list[tuple[JobRun, Outcome]]

    def finish(self, job: JobRun, outcome: Outcome, *args: Any, **kwargs: Any) -> None:
        self.finished.append((copy.copy(job), outcome))  # the original lets go of its result
        super().finish(job, outcome, *args, **kwargs)


def drain(
    settings: Settings, policies: Policies, store: Store, event_loop: EventLoop
) -> list[tuple[JobRun, Outcome]]:
    """`settings` must have `burst`."""
    heartbeat = Heartbeat(settings, policies, store)
    heartbeat.renew("ready")
    with contextlib.ExitStack() as stack:
        stack.callback(heartbeat.unregister)
        stack.callback(setattr, sole, "job", None)
        wakeup_fd, writer = os.pipe()
        stack.callback(os.close, wakeup_fd)
        stack.callback(os.close, writer)
        config = heartbeat.config_for(heartbeat.open_runner(), wakeup_fd)
        config.orders.slots, config.orders.may_end_burst = 1, True
        runner = _InlineRunner(config, WatchedJobs(config), _TimedStopper)
        runner.finished, runner.title = [], _NoTitle(())
        SerialLoop(runner, event_loop, restore_process=lambda: None).serve()
    runner.take_history()()
    return runner.finished
