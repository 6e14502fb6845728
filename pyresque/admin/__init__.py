"""Seeing and steering the system. The command line and the dashboard are built on it."""

from pyresque.admin.actions import ACTION_STATES
from pyresque.admin.api import Admin, Cleanup, Stats
from pyresque.admin.failures import FailureGroup
from pyresque.admin.flows import FlowDetail, FlowInfo, FlowStep
from pyresque.admin.history import ClassStats
from pyresque.admin.jobs import JobInfo
from pyresque.admin.pauses import Pause
from pyresque.admin.query import SEARCHED_STATES, Query
from pyresque.admin.queues import BlockedKey, FairKey, QueueInfo
from pyresque.admin.recurring import RecurringInfo, WouldOverlap
from pyresque.admin.search import MoreThanConfirmed
from pyresque.admin.steps import SearchStep
from pyresque.admin.trends import Activity, Point, Share, Trend
from pyresque.admin.workers import WorkerInfo
from pyresque.errors import CancelUnconfirmed
from pyresque.store.history.attempts import Attempt
from pyresque.store.runnable import Runnable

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
    "FailureGroup",
    "FairKey",
    "FlowDetail",
    "FlowInfo",
    "FlowStep",
    "JobInfo",
    "MoreThanConfirmed",
    "Pause",
    "Point",
    "Query",
    "QueueInfo",
    "RecurringInfo",
    "Runnable",
    "SearchStep",
    "Share",
    "Stats",
    "Trend",
    "WorkerInfo",
    "WouldOverlap",
]
