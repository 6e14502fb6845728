"""One stop of one job: for a timeout, a cancel, a shutdown or a lost lease.

    ASKED ──► UNWINDING ──► RECORDING ──► LEFT
      └─────────────────────────┘ └─────► its outcome is in Redis

The runner moves a stop along, in shared memory, and the worker holds each state to a deadline.
"""

import ctypes
import time
from enum import IntEnum

from pyresque.errors import DirtyExit, JobCancelled, JobTimeout
from pyresque.jobs.definition import Policy
from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.shared import with_c_fields
from pyresque.wire.payload import Payload

GRACE = 2
"""Seconds that a job has to unwind, and then that `lifespan` has to end."""


class JobStopped(BaseException):
    """Raised inside a job to stop it. Like KeyboardInterrupt, it passes `except Exception`."""


class StopReason(IntEnum):
    TIMEOUT = 1
    CANCEL = 2
    SHUTDOWN = 3
    LEASE_AT_RISK = 4
    LEASE_EXPIRED = 5


class StopState(IntEnum):
    NONE = 0
    ASKED = 1
    """The exception has not reached the job yet."""
    UNWINDING = 2
    """It has, and the job's `finally` runs."""
    RECORDING = 3
    """The job's own code has ended. Its hooks are told, and its outcome goes to Redis."""
    LEFT = 4
    """Something of the job may still work. The worker records it once the runner has ended."""


@with_c_fields
class Stop(ctypes.Structure):
    reason: int
    timeout: float
    since: float
    """When it entered its state, by the monotonic clock."""
    state: int

    stack = ""  # where the job was; too large for shared memory

    def begin(self, reason: int, timeout: float = 0) -> "Stop":
        """The first reason stands."""
        if not self.state:
            self.reason, self.timeout = reason, timeout
            self.advance(StopState.ASKED)
        return self

    def advance(self, state: StopState) -> None:
        """Never backward, so no deadline starts twice."""
        if state > self.state:
            self.since = time.monotonic()
            self.state = state

    def is_stuck(self, now: float) -> bool:
        """Whether only the end of the runner can end the job."""
        if self.state in (StopState.ASKED, StopState.UNWINDING):
            return now > self.since + GRACE
        return self.state == StopState.LEFT

    def is_hung(self, now: float, waited_for_redis_at: float) -> bool:
        """Whether recording it takes too long. An outage is not the runner's fault."""
        deadline = max(self.since, waited_for_redis_at) + HUNG_AFTER
        return self.state == StopState.RECORDING and now > deadline

    def ending(self, claim: Claim, payload: Payload, policy: Policy) -> BaseException | Outcome:
        """The verdict, whatever the job does with the exception."""
        error: BaseException
        match self.reason:
            case StopReason.TIMEOUT:
                error = JobTimeout(f"Job ran past its timeout of {self.timeout:g} s")
            case StopReason.CANCEL:
                error = JobCancelled("Job was cancelled")
            case StopReason.SHUTDOWN if payload.retry_state.checkpoint is not None:
                return Outcome(claim, Verdict.REQUEUE, claim.raw)
            case StopReason.SHUTDOWN if policy.requeue_on_shutdown:
                return Outcome(claim, Verdict.REQUEUE, b"")
            case StopReason.SHUTDOWN:
                error = DirtyExit("Job exited abnormally (cut off by a shutdown)")
            case _:
                error = DirtyExit("Job exited abnormally (its worker could not renew its lease)")
        if self.stack:
            error.add_note(f"The job was at:\n{self.stack.rstrip()}")
        return error
