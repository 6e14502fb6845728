"""How this process appears to others: its title, its PID file, and where it runs."""

import contextlib
import functools
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import psutil
from setproctitle import setproctitle

from pyresque.display import printable
from pyresque.errors import ConfigurationError
from pyresque.version import __version__

_FIRST_PID = os.getpid()


def set_title(role: str, doing: str) -> None:
    """PHP prunes a worker whose title lacks `resque`, and Ruby wants `resque-` and a digit."""
    # On macOS it goes through CoreFoundation, which can crash a process that has been forked.
    if not psutil.MACOS or os.getpid() == _FIRST_PID:
        setproctitle(printable(f"pyresque-{__version__} ({role}): {doing}"))


@contextlib.contextmanager
def pidfile(name: str) -> Iterator[None]:
    pid, path = str(os.getpid()), Path(name).absolute()
    try:
        if name:
            path.write_text(pid)
    except OSError as error:
        raise ConfigurationError(
            f"PIDFILE ({name}) cannot be written: {error.strerror}. Name a writable file."
        ) from None
    try:
        yield
    finally:
        # A forked worker passes here too, and a successor may have taken the file over.
        with contextlib.suppress(OSError):
            if name and pid == str(os.getpid()) == path.read_text():
                path.unlink()


@functools.cache
def place() -> str:
    """Equal for two processes only if a pid means the same to both. A host name is not enough."""
    if not psutil.LINUX:
        return f"{socket.gethostname()} {psutil.boot_time():.0f}"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {Path('/proc/self/ns/pid').readlink()}"


def reap_children() -> Iterator[tuple[int, int]]:
    """Every child that has ended, with its exit code. As pid 1 we also inherit orphans."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[0], os.waitstatus_to_exitcode(ended[1])


def is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except (psutil.NoSuchProcess, OverflowError):
        return pid < 1 << 31 and psutil.pid_exists(pid)  # /proc may hide other users' processes


def is_alive(process: psutil.Process) -> bool:
    """As `is_running`, but false once its pid has gone to another process."""
    return process.is_running() and is_running(process.pid)


def members_of_group(group: int) -> Iterator[psutil.Process]:
    """Those that are running."""
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and is_running(pid):
                yield psutil.Process(pid)
