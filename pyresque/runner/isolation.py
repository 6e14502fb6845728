"""Undoing what one job leaves behind in the process, as the end of a fork does for php-resque."""

import contextvars
import decimal
import gc
import locale
import os
import posix
import random
import signal
import socket
import sys
import time
from collections.abc import Callable

from pyresque import telemetry
from pyresque.process.signals import STOPS
from pyresque.runner.stacks import STACKS_SIGNAL
from pyresque.runner.watched import STOP_SIGNAL

_SIGNALS = (
    *(*STOPS, signal.SIGUSR1, signal.SIGUSR2, STOP_SIGNAL, STACKS_SIGNAL),
    *(signal.SIGALRM, signal.SIGCHLD, signal.SIGPIPE),
)


def context_copiers() -> list[Callable[[], None]]:
    """Each job gets a copy of the context. These copy the values in it that change in place."""
    copiers = [telemetry.sentry_scope_copier()]
    if any(type(value) is decimal.Context for value in contextvars.copy_context().values()):
        copiers.append(lambda: decimal.setcontext(decimal.getcontext().copy()))
    return [copier for copier in copiers if copier]


class ProcessState:
    """The settings of the process before its first job."""

    def __init__(self) -> None:
        self._directory = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        self._umask = os.umask(0)
        os.umask(self._umask)
        self._environment = dict(os.environb)
        self._handlers = list(map(signal.getsignal, _SIGNALS))
        self._streams = sys.stdin, sys.stdout, sys.stderr
        self._locale = locale.setlocale(locale.LC_ALL)
        self._recursion_limit = sys.getrecursionlimit()
        self._socket_timeout = socket.getdefaulttimeout()
        self._collects = gc.isenabled()
        self._seeds = random.Random()

    def restore(self) -> None:
        """The serial loop does this while it waits for Redis."""
        os.fchdir(self._directory)
        os.umask(self._umask)
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdin, sys.stdout, sys.stderr = self._streams
        sys.setrecursionlimit(self._recursion_limit)
        socket.setdefaulttimeout(self._socket_timeout)
        random.seed(self._seeds.getrandbits(128))
        if self._collects:
            gc.enable()
        if posix.environ != self._environment:  # `os.environ` itself takes 40 times as long
            self._restore_environment()
        if list(map(signal.getsignal, _SIGNALS)) != self._handlers:
            for number, handler in zip(_SIGNALS, self._handlers, strict=True):
                if handler is not None and signal.getsignal(number) != handler:
                    signal.signal(number, handler)
        if locale.setlocale(locale.LC_ALL) != self._locale:
            locale.setlocale(locale.LC_ALL, self._locale)

    def _restore_environment(self) -> None:
        for name in os.environb.keys() - self._environment.keys():
            del os.environb[name]
        os.environb.update(self._environment)
        time.tzset()
