"""The jobs that a worker may have to stop. The runner writes this table in shared memory."""

import ctypes
import itertools
import signal
import struct

from pyresque.jobs.registry import registry
from pyresque.runner.shared import RunnerConfig, in_shared_memory, with_c_fields
from pyresque.runner.stop import Stop

STOP_SIGNAL = signal.SIGURG
"""Read the pipe, and try again to reach the jobs. It is harmless to a process with no handler."""
STOP_REQUEST = struct.Struct("qq")
"""A claim's number or `EVERY_JOB`, and a `StopReason`."""
EVERY_JOB = 0


@with_c_fields
class WatchedJob(ctypes.Structure):
    """A batch, one of its jobs, or a job that has a timeout or a lock or is being stopped."""

    number: int
    """0 while this entry is free."""
    timeout: float
    due: float
    has_lock: bool
    blocks_event_loop: bool
    batch: int
    """The number of the batch that the job is in, or 0."""
    is_gathering: bool
    """For a batch whose handler has not been called yet."""
    stop: Stop


class WatchedJobs:
    def __init__(self, config: RunnerConfig) -> None:
        largest_batch = max((definition.batch_size for definition in registry), default=0)
        # Twice the jobs that it can hold, as two callers may each take an entry for one job.
        size = 2 * config.settings.concurrency * (largest_batch + 1)
        self.by_number: dict[int, WatchedJob] = {}
        self._state = config.state
        self._entries = in_shared_memory(WatchedJob * size)
        self._free: list[WatchedJob] = []
        self._unused = itertools.count()

    def snapshot(self) -> dict[int, WatchedJob]:
        """For the worker."""
        entries = (WatchedJob * self._state.watched_jobs).from_buffer_copy(self._entries)
        return {entry.number: entry for entry in entries if entry.number}

    def add(self, number: int) -> WatchedJob:
        """A signal handler may call this in the middle of another call."""
        if number not in self.by_number:
            entry = self._take_free()
            if self.by_number.setdefault(number, entry) is entry:
                entry.number = number
            else:
                self._free.append(entry)
        return self.by_number[number]

    def remove(self, number: int) -> None:
        if entry := self.by_number.pop(number, None):
            ctypes.memset(ctypes.addressof(entry), 0, ctypes.sizeof(entry))
            self._free.append(entry)

    def _take_free(self) -> WatchedJob:
        try:
            return self._free.pop()
        except IndexError:
            if (at := next(self._unused)) >= self._state.watched_jobs:
                self._state.watched_jobs = at + 1
            entry: WatchedJob = self._entries[at]
            return entry
