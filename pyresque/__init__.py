"""A Python worker and scheduler for php-resque's queues."""

from pyresque.client.aio import AsyncResque
from pyresque.client.call import Call
from pyresque.client.deferred import deferred, undeferred
from pyresque.client.resque import Resque
from pyresque.errors import (
    DirtyExit,
    DontCreate,
    DontPerform,
    JobCancelled,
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
from pyresque.flows.api import Flow, chain, group
from pyresque.flows.events import emit, subscribe
from pyresque.handlers import Job, job, register_package, register_service
from pyresque.integrations import use_opentelemetry, use_sentry
from pyresque.jobs import hooks
from pyresque.jobs.context import JobRun, current_batch, current_job
from pyresque.timing import Backoff
from pyresque.version import __version__
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import State, Status

__all__ = [
    "AsyncResque",
    "Backoff",
    "Call",
    "DirtyExit",
    "DontCreate",
    "DontPerform",
    "Flow",
    "Job",
    "JobCancelled",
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
    "chain",
    "current_batch",
    "current_job",
    "deferred",
    "emit",
    "group",
    "hooks",
    "job",
    "register_package",
    "register_service",
    "subscribe",
    "undeferred",
    "use_opentelemetry",
    "use_sentry",
]
