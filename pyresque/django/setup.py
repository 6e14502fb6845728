"""`APP_INCLUDE=pyresque.django.setup` sets Django up and imports each installed app's `jobs`."""

import asyncio
from collections.abc import Iterator

import django
from asgiref.sync import SyncToAsync
from django.db import close_old_connections, connections
from django.utils.module_loading import autodiscover_modules

from pyresque.jobs import hooks
from pyresque.jobs.context import JobRun

_async_jobs: set[int] = set()


@hooks.middleware
def _fresh_connections(job: JobRun) -> Iterator[None]:
    """What Django does around a request."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        is_async = False
    else:
        is_async = True
    _close_stale(is_async)
    if is_async:
        _async_jobs.add(job.claim.number)
    try:
        yield
    finally:
        _async_jobs.discard(job.claim.number)
        _close_stale(is_async)


def _close_stale(is_async: bool) -> None:
    if not is_async:
        close_old_connections()
    elif not _async_jobs:  # they share one thread's connection, and one may have a cursor open
        SyncToAsync.single_thread_executor.submit(close_old_connections)


django.setup()
hooks.before_fork(connections.close_all)
autodiscover_modules("jobs")
