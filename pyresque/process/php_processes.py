"""The processes of this host's PHP workers. Redis says little about them, and takes no commands."""

import contextlib
import socket
from typing import Literal

import psutil

from pyresque.errors import PyresqueError
from pyresque.process import identity
from pyresque.process.forking import kill_tree
from pyresque.wire.records import WorkerId


class Unreachable(PyresqueError):
    """A worker did not get a command. The message says why."""


def is_local(worker: str) -> bool:
    parsed = WorkerId.parse(worker)
    return parsed is not None and parsed.host == socket.gethostname()


def state(worker: str) -> Literal["dead", "paused"] | None:
    """None if it is neither, or if that cannot be known from here."""
    if not ((parsed := WorkerId.parse(worker)) and is_local(worker)):
        return None
    if not identity.is_running(parsed.pid):
        return "dead"
    with contextlib.suppress(psutil.Error):
        if _title(psutil.Process(parsed.pid)).endswith(": Paused"):
            return "paused"
    return None


def find(worker: str) -> psutil.Process | None:
    """Only a process that looks like a worker, as the pid may be another program's by now."""
    with contextlib.suppress(psutil.Error, OverflowError):
        if (parsed := WorkerId.parse(worker)) and is_local(worker):
            process = psutil.Process(parsed.pid)
            return process if "resque" in _title(process) else None
    return None


def reach(worker: str) -> psutil.Process:
    if process := find(worker):
        return process
    if is_local(worker):
        raise Unreachable(f"{worker} is gone, or belongs to another user.")
    raise Unreachable(f"{worker} is a PHP worker: run this on {worker.partition(':')[0]}.")


def is_another_program(worker: str) -> bool:
    """Whether the pid of a worker of this host has passed to something that is plainly not PHP."""
    with contextlib.suppress(psutil.Error, OverflowError):
        if (parsed := WorkerId.parse(worker)) and is_local(worker):
            process = psutil.Process(parsed.pid)
            names = f"{_title(process)} {process.exe()}"
            return "resque" not in names and "php" not in names
    return False


def kill_job(process: psutil.Process) -> None:
    """As USR1 would, but before 1.3 php-resque sees no signal while it waits for its fork."""
    with contextlib.suppress(psutil.Error, OSError):
        for child in process.children():
            if child.exe() == process.exe():
                kill_tree(child.pid)


def _title(process: psutil.Process) -> str:
    return " ".join(process.cmdline()).strip()
