"""The jobs that a worker may have to stop. The runner writes this table in shared memory."""

import ctypes
import signal
import struct
from collections.abc import Iterator

from pyresque.jobs.registry import registry
from pyresque.runner.shared import RunnerConfig, in_shared_memory, with_c_fields

# Both are ignored by default, so they are harmless to a new runner and to a job's subprocesses.
STOP_SIGNAL = signal.SIGURG
"""The worker has written a `STOP_REQUEST` to the runner's pipe."""
STACKS_SIGNAL = signal.SIGWINCH
"""The worker asks where each of the runner's threads is."""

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
    is_asked_to_stop: bool
    stopping_since: float
    blocks_event_loop: bool
    batch: int
    """The number of the batch that the job is in, or 0."""
    is_gathering: bool
    """For a batch whose handler has not been called yet."""


class WatchedJobs:
    def __init__(self, config: RunnerConfig) -> None:
        largest_batch = max((definition.batch_size for definition in registry), default=0)
        size = config.settings.concurrency * (largest_batch + 1)
        self.by_number: dict[int, WatchedJob] = {}
        self._state = config.state
        self._entries = in_shared_memory(WatchedJob * size)
        self._free: list[WatchedJob] = []

    def __iter__(self) -> Iterator[WatchedJob]:
        return (one for one in self._entries[: self._state.watched_jobs] if one.number)

    def add(self, number: int) -> WatchedJob:
        if (entry := self.by_number.get(number)) is None:
            entry = self._free.pop() if self._free else self._entries[len(self.by_number)]
            entry.number, self.by_number[number] = number, entry
            self._state.watched_jobs = len(self.by_number) + len(self._free)
        return entry

    def remove(self, number: int) -> None:
        if entry := self.by_number.pop(number, None):
            ctypes.memset(ctypes.addressof(entry), 0, ctypes.sizeof(entry))
            self._free.append(entry)
            if not self.by_number:
                self._free, self._state.watched_jobs = [], 0
