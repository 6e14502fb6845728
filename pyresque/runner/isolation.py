"""Undoing what one job leaves behind in the process, as the end of a fork does for php-resque."""

import contextvars
import decimal
import gc
import locale
import os
import random
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from pyresque import telemetry

_SIGNALS = [
    getattr(signal, f"SIG{name}")
    for name in [
        "HUP",
        "INT",
        "QUIT",
        "TERM",
        "USR1",
        "USR2",
        "ALRM",
        "CHLD",
        "PIPE",
        "URG",
        "WINCH",
    ]
]
# `signal.getsignal` turns its answer into an enum, which takes ten times as long.
_handler_of: Callable[[int], Any] = sys.modules["_signal"].getsignal


def context_copiers() -> list[Callable[[], None]]:
    """Each job gets a copy of the context. These copy the values in it that change in place."""
    copiers = [telemetry.sentry_scope_copier()]
    if any(type(value) is decimal.Context for value in contextvars.copy_context().values()):
        copiers.append(lambda: decimal.setcontext(decimal.getcontext().copy()))
    return [copier for copier in copiers if copier]


def _was_random_seeded() -> bool:
    """Since the last call. Seeding is slow, but it sets an attribute whose absence we can check."""
    return vars(random._inst).pop("gauss_next", False) is not False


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
        random.Random.gauss_next = None  # type: ignore[attr-defined]

    def restore(self) -> None:
        """A few microseconds, which the serial loop spends while it waits for Redis."""
        os.fchdir(self._directory)
        os.umask(self._umask)
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdin, sys.stdout, sys.stderr = self._streams
        sys.setrecursionlimit(self._recursion_limit)
        socket.setdefaulttimeout(self._socket_timeout)
        if _was_random_seeded():
            random.seed()
            _was_random_seeded()
        if self._collects:
            gc.enable()
        if os.environb._data != self._environment:  # type: ignore[attr-defined]
            self._restore_environment()
        if list(map(_handler_of, _SIGNALS)) != self._handlers:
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
