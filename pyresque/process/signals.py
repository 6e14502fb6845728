"""Signals as events that a main loop reads in its own time."""

import contextlib
import logging
import os
import selectors
import signal
from collections.abc import Callable, Iterator
from signal import SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

log = logging.getLogger("pyresque")

URGENT_STOPS = (SIGTERM, SIGINT, SIGHUP)
STOPS = (SIGQUIT, *URGENT_STOPS)
HANDLED = (*STOPS, SIGUSR1, SIGUSR2, SIGCONT, SIGCHLD)


class Interrupted(BaseException):
    """A stop signal came during start-up."""


def do_nothing(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that a job runs."""


def handle(numbers: tuple[signal.Signals, ...], handler: "signal._HANDLER") -> None:
    for number in numbers:
        if number != SIGHUP or signal.getsignal(SIGHUP) != signal.SIG_IGN:  # as nohup has it
            signal.signal(number, handler)


def unblock() -> None:
    """In a new child, once it has set its handlers."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED)


@contextlib.contextmanager
def blocked() -> Iterator[None]:
    """Around a fork, so that the child can set its handlers before it gets any signal."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Signals:
    def __init__(self) -> None:
        self.has_stop_come = False
        self.on_child_exit: Callable[[], None] = do_nothing
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        os.set_blocking(self._writer, False)
        self._install()

    def fileno(self) -> int:
        """Readable once a signal has come."""
        return self._reader

    def wait(self, timeout: float | None, *others: int) -> list[int]:
        """The signals that came, once one has, `timeout` is over or `others` are readable."""
        with selectors.PollSelector() as selector:
            for descriptor in (self._reader, *others):
                selector.register(descriptor, selectors.EVENT_READ)
            ready = selector.select(timeout)
        came = os.read(self._reader, 512) if any(k.fd == self._reader for k, _ in ready) else b""
        if SIGCHLD in came:
            self.on_child_exit()
        return list(came)

    @contextlib.contextmanager
    def interrupting(self) -> Iterator[None]:
        """While the app is imported, which may hang, or set handlers of its own."""
        handle(STOPS, _interrupt)
        try:
            yield
        finally:
            self._install()

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._reader)
        os.close(self._writer)

    def _install(self) -> None:
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        handle(HANDLED, do_nothing)
        handle(STOPS, self._note_stop)

    def _note_stop(self, *_: object) -> None:
        self.has_stop_come = True


class Pause:
    """USR2 pauses a process, and CONT resumes it."""

    def __init__(self) -> None:
        self.is_on = False

    def on_signal(self, number: int) -> bool:
        """Returns whether the signal changed anything."""
        return number in (SIGUSR2, SIGCONT) and self.set(number == SIGUSR2)

    def set(self, is_on: bool) -> bool:
        if has_changed := is_on != self.is_on:
            log.info("Paused" if is_on else "Resumed")
        self.is_on = is_on
        return has_changed


def name_of(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _interrupt(*_: object) -> None:
    raise Interrupted
