"""What a worker gives its runner. They share memory, so that neither waits for the other."""

import ctypes
import mmap
import os
import signal
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self, TypeVar, get_type_hints

from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim
from pyresque.settings import Settings
from pyresque.store.base import Store

# Both are ignored by default, so they are harmless to a new runner and to a job's subprocesses.
STOP_SIGNAL = signal.SIGURG
"""The worker has written a `STOP_REQUEST` to the runner's pipe."""
STACKS_SIGNAL = signal.SIGWINCH
"""The worker asks where each of the runner's threads is."""

STOP_REQUEST = struct.Struct("qq")
"""A claim's number or `EVERY_JOB`, and a `StopReason`."""
EVERY_JOB = 0


S = TypeVar("S", bound=ctypes.Structure)


def _with_c_fields(kind: type[S]) -> type[S]:
    c_types: dict[type, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
    kind._fields_ = [(name, c_types[hint]) for name, hint in get_type_hints(kind).items()]
    return kind


class Phase(IntEnum):
    STARTING = 0
    SERVING = 1
    LEAVING = 2


class Replacement(IntEnum):
    """Why a runner is to be replaced."""

    NONE = 0
    FAILURES = 1
    MEMORY = 2
    STUCK_JOB = 3


@_with_c_fields
class SharedState(ctypes.Structure):
    """Times are by the monotonic clock."""

    # Written by the worker.
    slots: int
    """How many jobs the runner may hold: none while it is paused, or not yet in charge."""
    stopping: bool
    should_drain: bool
    should_check_limits: bool
    may_end_burst: bool
    may_replace_for_failures: bool
    # Written by the runner.
    phase: int
    startup_time: float
    replacement: int
    is_draining: bool
    """It will never claim another job."""
    has_ended_burst: bool
    exceeds_max_memory_at_start: bool
    seq: int
    """The fetch that is next or under way. No claim from this number on has started."""
    claimed: int
    in_flight: int
    unreported: int
    """Jobs that have ended but are not yet reported to Redis."""
    sharing_a_slot: int
    """The jobs of each batch beyond its first."""
    unshown_below: int
    """Claims with a lower number may lack their pid key and `worker:WID`, as they are short."""
    watched_jobs: int
    """How many entries of `WatchedJobs` may be in use."""
    stop_requests_read: int
    in_hook_since: float
    loop_heartbeat: float
    """When the event loop last turned."""

    @property
    def slots_used(self) -> int:
        return self.in_flight - self.sharing_a_slot

    @classmethod
    def create(cls) -> Self:
        state = cls.from_buffer(mmap.mmap(-1, ctypes.sizeof(cls)))
        state.seq = 1
        return state


@_with_c_fields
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
    """The runner fills these in, and the worker enforces them: no job can hold the worker up."""

    def __init__(self, shared: SharedState, size: int) -> None:
        kind = WatchedJob * size
        self.by_number: dict[int, WatchedJob] = {}
        self._shared = shared
        self._entries = kind.from_buffer(mmap.mmap(-1, ctypes.sizeof(kind)))
        self._free: list[WatchedJob] = []

    def __iter__(self) -> Iterator[WatchedJob]:
        return (one for one in self._entries[: self._shared.watched_jobs] if one.number)

    def add(self, number: int) -> WatchedJob:
        if (entry := self.by_number.get(number)) is None:
            entry = self._free.pop() if self._free else self._entries[len(self.by_number)]
            entry.number, self.by_number[number] = number, entry
            self._shared.watched_jobs = len(self.by_number) + len(self._free)
        return entry

    def remove(self, number: int) -> None:
        if entry := self.by_number.pop(number, None):
            ctypes.memset(ctypes.addressof(entry), 0, ctypes.sizeof(entry))
            self._free.append(entry)
            if not self.by_number:
                self._free, self._shared.watched_jobs = [], 0


@dataclass(frozen=True)
class RunnerConfig:
    settings: Settings
    policies: Policies
    worker: str
    worker_session: str
    session: str
    record_orphans: Callable[[Store, Sequence[Claim]], None]
    """Records jobs as interrupted whose outcome Redis has lost."""
    shared: SharedState
    watched: WatchedJobs
    wakeup_fd: int
    """Readable when the worker has changed `shared`."""


def wake_worker() -> None:
    """So that it sees a change in `SharedState` at once. It treats SIGCHLD as no more than that."""
    os.kill(os.getppid(), signal.SIGCHLD)
