"""Seeing and steering the system. The command line and the dashboard use nothing else."""

from pyresque.admin.actions import ACTION_STATES
from pyresque.admin.api import Admin, Cleanup, Stats
from pyresque.admin.delayed import DelayedJob
from pyresque.admin.failures import Failure, FailureDetail, FailureGroup
from pyresque.admin.flows import FailedMember, FlowDetail, FlowInfo, FlowStep
from pyresque.admin.history import Activity, Attempt, ClassStats, Point, Share, Trend
from pyresque.admin.jobs import JobInfo
from pyresque.admin.lookup import JobDetail
from pyresque.admin.pauses import Pause
from pyresque.admin.query import SEARCHED_STATES, Query
from pyresque.admin.queues import BlockedKey, QueueInfo
from pyresque.admin.recurring import RecurringInfo, WouldOverlap
from pyresque.admin.search import Match, SearchStep
from pyresque.admin.workers import WorkerInfo
from pyresque.errors import CancelUnconfirmed

__all__ = [
    "ACTION_STATES",
    "SEARCHED_STATES",
    "Activity",
    "Admin",
    "Attempt",
    "BlockedKey",
    "CancelUnconfirmed",
    "ClassStats",
    "Cleanup",
    "DelayedJob",
    "FailedMember",
    "Failure",
    "FailureDetail",
    "FailureGroup",
    "FlowDetail",
    "FlowInfo",
    "FlowStep",
    "JobDetail",
    "JobInfo",
    "Match",
    "Pause",
    "Point",
    "Query",
    "QueueInfo",
    "RecurringInfo",
    "SearchStep",
    "Share",
    "Stats",
    "Trend",
    "WorkerInfo",
    "WouldOverlap",
]
