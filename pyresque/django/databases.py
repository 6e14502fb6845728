"""Looking after database connections around jobs and hooks, as Django does around a request."""

import asyncio
import contextvars
import os
from collections.abc import Callable, Iterator

from asgiref.sync import SyncToAsync
from django.conf import settings
from django.db import close_old_connections, connections

from pyresque.jobs import hooks
from pyresque.jobs.context import JobRun

_async_jobs: set[int] = set()


def check_health_by_default() -> None:
    """Or each connection that has died would fail a job. Call before Django fills in its False."""
    for database in settings.DATABASES.values():
        database.setdefault("CONN_HEALTH_CHECKS", True)


def add_hooks() -> None:
    """Call before the app adds its own, so that these come first."""
    hooks.middleware(_around_job)
    hooks.before_first_fork(_on_worker_start)
    # These also run in the worker and the scheduler, which never come to the end of a job.
    hooks.on_failure(_close_stale)
    hooks.before_delayed_enqueue(_close_stale)
    hooks.before_enqueue(_close_broken)


def close_everything() -> None:
    """A forked process would share the sockets, and lack the threads that refill a pool."""
    connections.close_all()
    for alias, database in connections.settings.items():
        if database["OPTIONS"].get("pool"):
            getattr(connections[alias], "close_pool", lambda: None)()  # not every backend has it


def _on_worker_start() -> None:
    close_everything()
    # These come after the app's hooks, and close what those have opened.
    hooks.before_fork(close_everything)
    worker = os.getpid()  # which may fork a scheduler at any time, with no hook before that
    hooks.on_failure(lambda *_: close_everything() if os.getpid() == worker else _close_stale())


def _around_job(job: JobRun) -> Iterator[None]:
    _close_stale()
    if _is_async():
        _async_jobs.add(job.claim.number)
    try:
        yield
    finally:
        _async_jobs.discard(job.claim.number)
        _close_stale()


def _close_stale(*_: object) -> None:
    if not _is_async():
        close_old_connections()
    elif _async_jobs:  # they share one thread's connection, and one may have a cursor open
        _on_shared_thread(lambda: _close_broken(check_health=True))
    else:
        _on_shared_thread(close_old_connections)


def _on_shared_thread(work: Callable[[], None]) -> None:
    """Outside the job's context, or stopping the job would stop this too."""
    contextvars.Context().run(SyncToAsync.single_thread_executor.submit, work)


def _close_broken(*_: object, check_health: bool = False) -> None:
    """Safe while other code is using a connection, since that code could only fail."""
    for connection in connections.all(initialized_only=True):
        if connection.connection is None or not connection.autocommit:  # in a transaction
            continue
        is_due = check_health and connection.health_check_enabled
        if is_due and not connection.settings_dict["OPTIONS"].get("pool"):
            # Django then checks before the next query, if any. A pool checks only when it lends.
            connection.health_check_done = is_due = False
        if connection.errors_occurred or is_due:
            if connection.is_usable():
                connection.errors_occurred = False
            else:
                connection.close()


def _is_async() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
