"""Forking a process that has imported the app, and ending such a fork in good order."""

import atexit
import contextlib
import ctypes
import fcntl
import gc
import io
import logging
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Container, Iterable
from typing import Any, NoReturn

import psutil

from pyresque import telemetry
from pyresque.process import signals
from pyresque.process.identity import members_of_group
from pyresque.process.logs import flush_output
from pyresque.process.threads import InheritedThreads

log = logging.getLogger("pyresque")

_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_DEATH = 1
"""Seconds. A killed process that takes longer waits in the kernel, and runs no more code."""
_FILES = (io.TextIOWrapper, io.BufferedIOBase)
_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class Inheritance:
    """What a fork gets wrong of the app: its open files, random generators and threads."""

    def __init__(self) -> None:
        gc.unfreeze()
        objects = gc.get_objects()
        self.files, self.threads = _files_among(objects), InheritedThreads(objects)
        numpy = sys.modules.get("numpy.random")
        kinds = (random.Random, numpy.Generator, numpy.RandomState) if numpy else (random.Random,)
        self._generators: list[Any] = [one for one in objects if type(one) in kinds]

    def reseed(self) -> None:
        """Python reseeds only `random`'s own generator after a fork."""
        for generator in self._generators:
            if bits := getattr(generator, "bit_generator", None):
                bits.state = type(bits)().state
            else:
                generator.seed()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()


def fork(inheritance: Inheritance, main: Callable[[], int]) -> int:
    """Run `main` in a child, with signals blocked until it unblocks them. Returns its pid."""
    with contextlib.ExitStack() as blocking:
        with inheritance.threads.around_fork():
            flush_output()
            _flush(inheritance.files)  # or the child would write their buffers a second time
            gc.freeze()  # or the child's collector would copy every page of the app
            blocking.enter_context(signals.blocked())
            pid = os.fork()
        if pid == 0:
            _run_child(inheritance, main)
    gc.unfreeze()
    return pid


def _run_child(inheritance: Inheritance, main: Callable[[], int]) -> NoReturn:
    code = 1
    try:
        atexit._clear()  # the hooks registered so far are the parent's to run
        inheritance.reseed()
        inheritance.threads.reset_pools()
        code = main()
    except SystemExit as error:
        code = error.code if isinstance(error.code, int) else int(error.code is not None)
    except BaseException:
        log.exception("The process failed")
    finally:
        flush_listeners = inheritance.threads.flush_listeners
        for step in (telemetry.flush, atexit._run_exitfuncs, flush_listeners, logging.shutdown):
            with contextlib.suppress(BaseException):
                step()
        with contextlib.suppress(BaseException):
            own_files = _files_among(gc.get_objects())  # the parent's are frozen, and not listed
            _flush([*own_files, *inheritance.files], close=set(map(id, own_files)))
            flush_output()
        os._exit(code)


def _files_among(objects: list[object]) -> list[Any]:
    """Outer ones first. `isinstance` is avoided, as it would make lazy proxies load."""
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, _FILES)}
    files = [one for one in objects if type(one) in kinds]
    return sorted(
        files, key=lambda one: (type(one) is not io.TextIOWrapper, type(one) in _BUFFERED)
    )


def _flush(files: Iterable[Any], close: Container[int] = ()) -> None:
    for file in files:
        with contextlib.suppress(Exception):
            if not file.writable():  # closing it would wait for a thread that is reading it
                continue
            # A compressed file is whole only once it is closed.
            if id(file) in close and type(file) not in _BUFFERED:
                file.close()
            else:
                file.flush()


class Lifeline:
    """A pipe that closes when the parent dies, at which the kernel kills the child's group."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()

    def attach(self) -> None:
        """In the child. A new session also keeps a terminal from stopping it or its children."""
        os.setsid()
        os.close(self.writer)
        if sys.platform == "linux":
            fcntl.fcntl(self.reader, fcntl.F_SETSIG, signal.SIGKILL)
        else:
            signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
        fcntl.fcntl(self.reader, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(self.reader, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            os.read(self.reader, 1)
            os._exit(1)  # it had closed already


def kill_tree(pid: int) -> None:
    """Kill a child and all that it started."""
    os.kill(pid, signal.SIGSTOP)  # so that it does not go on to another job meanwhile
    kill_descendants(pid)
    os.kill(pid, signal.SIGKILL)


def adopt_orphans() -> None:
    """From now on, this process's descendants remain so when their parents die."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants(pid: int, number: int = signal.SIGKILL) -> None:
    """Also those that have left its process group."""
    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.send_signal(number)


def kill_group(group: int) -> None:
    """Returns once its processes have ended."""
    deadline = time.monotonic() + _LONGEST_DEATH
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
        while any(members_of_group(group)) and time.monotonic() < deadline:
            time.sleep(0.002)
