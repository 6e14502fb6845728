"""A Python worker and scheduler for php-resque's queues."""

from pyresque.aio import AsyncResque
from pyresque.client import Resque
from pyresque.deferring import deferred
from pyresque.errors import (
    DirtyExit,
    DontCreate,
    DontPerform,
    JobFailed,
    JobTimeout,
    NotTracked,
    OutcomeUnknown,
    PyresqueError,
    RedisUnavailable,
    Retry,
    StoreError,
    UnreadableValue,
)
from pyresque.events import emit, subscribe
from pyresque.jobs import hooks
from pyresque.jobs.classes import Job
from pyresque.jobs.context import JobRun, current_job
from pyresque.jobs.discovery import register_package, register_service
from pyresque.jobs.registry import job
from pyresque.version import __version__
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import State, Status
from pyresque.wire.retry import Backoff

__all__ = [
    "AsyncResque",
    "Backoff",
    "DirtyExit",
    "DontCreate",
    "DontPerform",
    "Job",
    "JobFailed",
    "JobRun",
    "JobTimeout",
    "NewJob",
    "NotTracked",
    "OutcomeUnknown",
    "PyresqueError",
    "RedisUnavailable",
    "Resque",
    "Retry",
    "State",
    "Status",
    "StoreError",
    "UnreadableValue",
    "__version__",
    "current_job",
    "deferred",
    "emit",
    "hooks",
    "job",
    "register_package",
    "register_service",
    "subscribe",
]
