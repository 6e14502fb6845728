"""The runner: the worker's long-lived child, from the fork to its exit."""

import asyncio
import contextlib
import fcntl
import functools
import logging
import os
import signal
import sys
import threading
from typing import NoReturn

import uvloop

from pyresque.jobs import hooks
from pyresque.process import signals
from pyresque.store.exchange import GivenUp
from pyresque.worker import serial
from pyresque.worker.board import Phase
from pyresque.worker.concurrent import Dispatcher
from pyresque.worker.lifespan import lifespans
from pyresque.worker.shift import Brief, Shift
from pyresque.worker.trader import Abandoned

log = logging.getLogger("pyresque")

_LEFT_TO_THE_WORKER = (*signals.STOPS, signal.SIGUSR1, signal.SIGUSR2)


def main(brief: Brief, lifeline: int) -> NoReturn:
    """Ends with `os._exit`: the exit hooks of the app are the worker's to run."""
    code = 1
    try:
        os.setpgid(0, 0)
        _die_with_worker(lifeline)
        _leave_signals_to_worker()
        # Outside the terminal's process group, a read from it would stop the process.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _work(brief)
        code = 0
    except BaseException:
        is_starting = brief.board.phase == Phase.STARTING
        log.exception(
            "An after_fork or lifespan hook failed" if is_starting else "The runner failed"
        )
    finally:
        flush_output()
        os._exit(code)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _work(brief: Brief) -> None:
    hooks.after_fork.fire()
    # One for the runner's life, so that what lifespan opens serves every async job.
    event_loop = functools.cache(lambda: _new_event_loop(brief.settings.concurrency))
    with lifespans(event_loop):
        shift = Shift(brief)
        shift.show(None, 0)
        brief.board.phase = Phase.SERVING
        try:
            if brief.settings.concurrency == 1:
                serial.serve(shift, event_loop)
            else:
                event_loop().run_until_complete(Dispatcher(shift, event_loop()).serve())
            shift.store.adopt(shift.trader.link)
            shift.take_journal().flush(shift.store)
        except GivenUp:
            with contextlib.suppress(Abandoned):
                shift.trader.withdraw()
        except Abandoned:
            pass
        brief.board.phase = Phase.LEAVING


def _new_event_loop(concurrency: int) -> asyncio.AbstractEventLoop:
    """uvloop runs faster, but asyncio's own is quicker to start and stop for each job."""
    loop = uvloop.new_event_loop() if concurrency > 1 else asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def _die_with_worker(lifeline: int) -> None:
    """The pipe closes with the worker, and the kernel then signals our whole process group."""
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(lifeline, 1)
        os._exit(1)  # it had closed already


def _leave_signals_to_worker() -> None:
    """systemd sends TERM to both. What a job forks gets the default handlers back."""
    signals.handle(_LEFT_TO_THE_WORKER, signals.do_nothing)
    signals.handle((signal.SIGCHLD, signal.SIGCONT), signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals.HANDLED)
    forking = threading.local()

    def hold_back() -> None:  # or a TERM sent to a new child could meet our handler
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _LEFT_TO_THE_WORKER)

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def restore_defaults() -> None:
        signal.set_wakeup_fd(-1)
        for number in _LEFT_TO_THE_WORKER:
            if signal.getsignal(number) is signals.do_nothing:
                signal.signal(number, signal.SIG_DFL)
        let_through()

    os.register_at_fork(
        before=hold_back, after_in_parent=let_through, after_in_child=restore_defaults
    )
