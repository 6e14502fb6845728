"""The jobs' own record of their runs, in a file, where no fault of Redis can touch it."""

import os
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

NAME = "ledger"
STARTED, RETURNED, RAISED = range(3)
# 32 bytes divide a page. A kill can cut a write short only where it crosses from one to the next.
_ENTRY = struct.Struct("<BBIIId10x")


@dataclass(slots=True)
class Run:
    n: int
    attempt: int
    worker: int
    start: float
    end: float | None = None
    """None if it was killed."""
    has_returned: bool = False


class Writer:
    def __init__(self) -> None:
        self._file = os.open(NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def note(self, event: int, n: int, attempt: int) -> None:
        entry = _ENTRY.pack(event, attempt, n, os.getpid(), os.getppid(), time.monotonic())
        os.write(self._file, entry)


def read(folder: Path) -> Iterator[Run]:
    """The runs that ended, then those that did not."""
    running: dict[tuple[int, int, int], Run] = {}
    for event, attempt, n, runner, worker, at in _ENTRY.iter_unpack((folder / NAME).read_bytes()):
        if event == STARTED:
            if twin := running.get((n, attempt, runner)):
                yield twin
            running[n, attempt, runner] = Run(n, attempt, worker, at)
        elif run := running.pop((n, attempt, runner), None):
            run.end, run.has_returned = at, event == RETURNED
            yield run
    yield from running.values()
