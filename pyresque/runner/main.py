"""The runner process, from the fork to its exit."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from pyresque.errors import PyresqueError
from pyresque.jobs import hooks, secrets
from pyresque.process import forking, logs, signals, threads
from pyresque.runner import leftovers
from pyresque.runner.concurrent import ConcurrentLoop
from pyresque.runner.isolation import ProcessState
from pyresque.runner.lifespan import lifespans, run_on_loop
from pyresque.runner.runner import Runner
from pyresque.runner.serial import SerialLoop
from pyresque.runner.session import NothingToReport
from pyresque.runner.shared import Phase, Replacement, RunnerConfig, wake_worker
from pyresque.runner.stacks import StackPipe
from pyresque.runner.watched import WatchedJobs
from pyresque.store import sessions
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.store.fetch import SessionExpired
from pyresque.wire import records

log = logging.getLogger("pyresque")

_LEFT_TO_THE_WORKER = (*signals.STOPS, signal.SIGUSR1, signal.SIGUSR2)


def main(config: RunnerConfig, watched: WatchedJobs, stop_requests_fd: int, stacks_fd: int) -> int:
    """Returns the exit code."""
    stack_pipe = StackPipe(stacks_fd)
    _leave_signals_to_worker()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if "PYTHONBREAKPOINT" not in os.environ:
        sys.breakpointhook = _refuse_breakpoint
    try:
        _work(config, watched, stop_requests_fd, stack_pipe)
    except BaseException as error:
        logs.configure(config.settings)
        if config.state.phase == Phase.SERVING:
            log.exception("The runner failed")
        else:
            log.exception("An after_fork or lifespan hook failed")
            _tell_operators(config, error)
        return 1
    finally:
        if config.state.replacement == Replacement.STOP:
            forking.kill_descendants(os.getpid())  # the worker kills only the process group
    return 0


def _tell_operators(config: RunnerConfig, error: BaseException) -> None:
    text = f"{records.exception_name(type(error))}: {records.message(error)}"
    store = Store(config.settings, timeout=2, is_checked=True)
    with best_effort("note why the runner did not start"):
        sessions.note_error(store, config.worker_session, secrets.of(None).masked(text))


def _work(
    config: RunnerConfig, watched: WatchedJobs, stop_requests_fd: int, stack_pipe: StackPipe
) -> None:
    began, settings, state = time.monotonic(), config.settings, config.state
    if settings.concurrency > 1:
        leftovers.watch()
    hooks.after_fork.fire()
    # One for the runner's life, so that what lifespan opens serves every async job.
    event_loop = functools.cache(lambda: _new_event_loop(settings.concurrency))
    with lifespans(event_loop):
        if hooks.after_fork.listeners or hooks.lifespan.factories:
            logs.configure(settings)  # they may have set up logging anew
        if config.is_first and (lost := threads.lost()):
            log.warning(
                "Jobs run in a fork, which lacks these threads of the app: %s. "
                "Start those that jobs need in lifespan.",
                ", ".join(lost),
            )
        runner = Runner(config, watched)
        runner.stopper.listen(stop_requests_fd, stack_pipe)
        runner.title.show(None)
        state.startup_time, state.phase = time.monotonic() - began, Phase.SERVING
        wake_worker()
        try:
            if settings.concurrency == 1:
                SerialLoop(runner, event_loop, ProcessState().restore).serve()
            else:
                run_on_loop(event_loop(), ConcurrentLoop(runner, event_loop()).serve())
        except SessionExpired:
            with contextlib.suppress(NothingToReport):
                runner.session.undo_recovery()
        except NothingToReport:
            pass
        if not runner.session.outage.delay:
            runner.take_history()()
        state.is_draining, state.phase = True, Phase.LEAVING
        wake_worker()


def _new_event_loop(concurrency: int) -> asyncio.AbstractEventLoop:
    """uvloop runs faster, but asyncio's own is quicker to start and stop for each job."""
    loop = leftovers.WatchedLoop() if concurrency > 1 else asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def _refuse_breakpoint(*_: object, **__: object) -> NoReturn:
    raise PyresqueError("A worker has no terminal for breakpoint(). Use `pyresque run` to debug.")


def _leave_signals_to_worker() -> None:
    """systemd sends TERM to both. What a job forks gets the default handlers back."""
    signals.handle(_LEFT_TO_THE_WORKER, signals.do_nothing)
    signals.handle((signal.SIGCHLD, signal.SIGCONT, signal.SIGALRM), signal.SIG_DFL)
    signals.unblock()
    this_thread = threading.local()

    def block_signals() -> None:  # or a TERM sent to a new child could meet our handler
        this_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _LEFT_TO_THE_WORKER)

    def unblock_signals() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, this_thread.mask)

    def restore_defaults() -> None:
        signal.set_wakeup_fd(-1)
        for number in _LEFT_TO_THE_WORKER:
            if signal.getsignal(number) is signals.do_nothing:
                signal.signal(number, signal.SIG_DFL)
        unblock_signals()

    os.register_at_fork(
        before=block_signals, after_in_parent=unblock_signals, after_in_child=restore_defaults
    )
