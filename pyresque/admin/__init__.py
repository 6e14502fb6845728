"""Seeing and steering the system. The command line and the dashboard use nothing else."""

from pyresque.admin.api import Admin, Cleanup, QueueInfo, Stats
from pyresque.admin.delayed import DelayedJob
from pyresque.admin.failures import Failure, FailureDetail, FailureGroup
from pyresque.admin.history import ClassStats
from pyresque.admin.jobs import JobInfo
from pyresque.admin.recurring import RecurringInfo
from pyresque.admin.workers import WorkerInfo

__all__ = [
    "Admin",
    "ClassStats",
    "Cleanup",
    "DelayedJob",
    "Failure",
    "FailureDetail",
    "FailureGroup",
    "JobInfo",
    "QueueInfo",
    "RecurringInfo",
    "Stats",
    "WorkerInfo",
]
