"""What a worker gives its runner. They share memory, so that neither waits for the other.

Each structure has one writer. Times are by the monotonic clock.
"""

import ctypes
import mmap
import os
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar, get_type_hints

from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim
from pyresque.settings import Settings
from pyresque.store.base import Store

S = TypeVar("S")


def with_c_fields(kind: type[S]) -> type[S]:
    c_types: dict[type, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
    fields = [(name, c_types.get(hint, hint)) for name, hint in get_type_hints(kind).items()]
    kind._fields_ = fields  # type: ignore[attr-defined]
    return kind


def in_shared_memory(kind: type[S]) -> S:
    """It starts as all zeros."""
    return kind.from_buffer(mmap.mmap(-1, ctypes.sizeof(kind)))  # type: ignore


class Phase(IntEnum):
    STARTING = 0
    SERVING = 1
    LEAVING = 2


class Replacement(IntEnum):
    """Why a runner is to be replaced."""

    NONE = 0
    FAILURES = 1
    MEMORY = 2
    STOP = 3


@with_c_fields
class Orders(ctypes.Structure):
    """Written by the worker."""

    slots: int
    """How many jobs the runner may hold: none while it is paused, or not yet in charge."""
    stopping: bool
    should_drain: bool
    limit_checks: int
    """Grows each time that the runner is to check the wait lists."""
    may_end_burst: bool
    may_replace_for_failures: bool


@with_c_fields
class RunnerState(ctypes.Structure):
    """Written by the runner."""

    phase: int
    startup_time: float
    replacement: int
    is_draining: bool
    """It will never claim another job."""
    has_ended_burst: bool
    exceeds_max_memory_at_start: bool
    last_claim: int
    """The number of the last claim that has reached it. No later one has started."""
    claimed: int
    """The jobs that count for `MAX_JOBS`."""
    held: int
    unreported: int
    """Those of the held jobs that have ended."""
    sharing_a_slot: int
    """The jobs of each batch beyond its first."""
    watched_jobs: int
    """How many entries of `WatchedJobs` may be in use."""
    stop_requests_read: int
    in_hook_since: float
    waited_for_redis_at: float
    loop_heartbeat: float
    """When the event loop last turned."""

    @property
    def slots_used(self) -> int:
        return self.held - self.sharing_a_slot


@dataclass(frozen=True)
class RunnerConfig:
    settings: Settings
    policies: Policies
    worker: str
    worker_session: str
    session: str
    is_first: bool
    record_orphans: Callable[[Store, Sequence[Claim]], None]
    """Records jobs as interrupted whose outcome Redis has lost."""
    orders: Orders
    state: RunnerState
    wakeup_fd: int
    """Readable when the worker has changed `orders`."""


def wake_worker() -> None:
    """So that it sees a change in `RunnerState` at once. It treats SIGCHLD as no more than that."""
    os.kill(os.getppid(), signal.SIGCHLD)
