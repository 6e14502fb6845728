"""The jobs' own record of their runs, in a file, where no fault of Redis can touch it."""

import os
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

NAME = "ledger"
STARTED, PROGRESSED, RETURNED, RAISED, STOPPED, DEFERRED = range(6)
BY_OLD_WORKER, BY_QUICK_CLAIM = 1, 2
# 64 bytes divide a page. A kill can cut a write short only where it crosses from one to the next.
_ENTRY = struct.Struct("<BBBBBIIIdd31x")


class Facts(NamedTuple):
    """What each entry of one run says, between its event and page, and its time."""

    step: int
    attempt: int
    flags: int
    n: int
    runner: int
    worker: int
    queued_at: float


@dataclass(slots=True)
class Run:
    n: int
    attempt: int
    worker: int
    start: float
    last_seen: float
    ending: int | None = None
    """None if it was killed, which is also how a PHP job is stopped."""
    step: int = 0
    queued_at: float = 0
    flags: int = 0
    first_page: int = 0
    """The checkpoint that it started from."""
    last_page: int = 0
    runner: int = 0

    @property
    def has_returned(self) -> bool:
        return self.ending == RETURNED


class Writer:
    def __init__(self) -> None:
        self._file = os.open(NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def note(self, event: int, page: int, facts: Facts) -> None:
        os.write(self._file, _ENTRY.pack(event, page, *facts, time.time()))


def read(folder: Path) -> Iterator[Run]:
    """A run that has not returned is followed further, as its pool may still work for it."""
    running: dict[tuple[int, int, int, int], Run] = {}
    for entry in _ENTRY.iter_unpack((folder / NAME).read_bytes()):
        event, page, step, attempt, flags, n, runner, worker, queued_at, at = entry
        key = n, step, attempt, runner
        if event == STARTED:
            if twin := running.get(key):
                yield twin
            running[key] = Run(
                n, attempt, worker, at, at, None, step, queued_at, flags, page, page, runner
            )
        elif run := running.get(key):
            run.last_seen, run.last_page = at, max(page, run.last_page)
            if event != PROGRESSED:
                run.ending = event
            if event == RETURNED:
                yield running.pop(key)
    yield from running.values()


class Watcher:
    """Follows the ledger from now on."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._offset = self._path.stat().st_size // _ENTRY.size * _ENTRY.size

    def has_seen(self, n: int) -> bool:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            new = file.read()
        new = new[: len(new) // _ENTRY.size * _ENTRY.size]
        self._offset += len(new)
        return any(entry[5] == n for entry in _ENTRY.iter_unpack(new))
