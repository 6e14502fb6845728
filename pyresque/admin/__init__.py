"""Seeing and steering the system. The command line and the dashboard use nothing else."""

from pyresque.admin.api import Admin, Cleanup, Stats
from pyresque.admin.delayed import DelayedJob
from pyresque.admin.failures import Failure, FailureDetail, FailureGroup
from pyresque.admin.history import ClassStats
from pyresque.admin.jobs import JobInfo
from pyresque.admin.lookup import JobDetail
from pyresque.admin.pauses import Pause
from pyresque.admin.queues import BlockedKey, QueueInfo
from pyresque.admin.recurring import RecurringInfo
from pyresque.admin.workers import WorkerInfo
from pyresque.errors import CancelUnconfirmed

__all__ = [
    "Admin",
    "BlockedKey",
    "CancelUnconfirmed",
    "ClassStats",
    "Cleanup",
    "DelayedJob",
    "Failure",
    "FailureDetail",
    "FailureGroup",
    "JobDetail",
    "JobInfo",
    "Pause",
    "QueueInfo",
    "RecurringInfo",
    "Stats",
    "WorkerInfo",
]
