"""What a job has started or submitted, for telling when nothing of it works any more.

Python does not record who started what, so with `CONCURRENCY` above 1 the runner wraps the calls
that do. Only subprocesses are killed: a thread, a task or a pool may serve other jobs too.
"""

import asyncio
import contextlib
import functools
import multiprocessing.pool
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from typing import Any

import uvloop

from pyresque.jobs.context import JobRun, current_owner, set_owner
from pyresque.runner.subprocesses import Subprocesses, system

_this_thread = threading.local()
_creating = threading.RLock()


class Leftovers:
    def __init__(self) -> None:
        self.subprocesses = Subprocesses()
        self._others: dict[Callable[[], bool], None] = {}
        self._futures: set[object] = set()
        self._prune_at = 100

    def add(self, is_working: Callable[[], bool]) -> None:
        self._others[is_working] = None
        if len(self._others) > self._prune_at:
            self._prune_at = 2 * self._prune() + 100

    def add_future(self, future: Any) -> None:
        """It is forgotten as it ends, or its result would stay in memory."""
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)

    def have_ended(self) -> bool:
        """The others come first, as they may start subprocesses."""
        count = self._prune() + len(self._futures)
        return self.subprocesses.kill() and not count

    def _prune(self) -> int:
        for is_working in list(self._others):
            if not is_working():
                self._others.pop(is_working, None)
        return len(self._others)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """What this thread starts meanwhile is no job's, such as a pool's own threads."""
    before, _this_thread.is_unwatched = is_unwatched(), True
    try:
        yield
    finally:
        _this_thread.is_unwatched = before


def is_unwatched() -> bool:
    return getattr(_this_thread, "is_unwatched", False)


def watch() -> None:
    for kind, name, wrapper in (
        (threading.Thread, "start", _start_thread),
        (ThreadPoolExecutor, "submit", _submit_to_threads),
        (ProcessPoolExecutor, "submit", _submit),
        (multiprocessing.pool.AsyncResult, "__init__", _submit_to_pool),
        (BaseProcess, "start", _start_process),
        (subprocess.Popen, "__init__", _start_subprocess),
        (os, "fork", _fork),
    ):
        setattr(kind, name, _wrapped(getattr(kind, name), wrapper))
    os.system = system


class WatchedLoop(uvloop.Loop):
    """uvloop starts subprocesses without `subprocess.Popen`."""

    def __init__(self) -> None:
        super().__init__()
        self.set_task_factory(_create_task)

    async def subprocess_exec(self, *args: Any, **kwargs: Any) -> Any:
        return _with_subprocess(await super().subprocess_exec(*args, **kwargs))

    async def subprocess_shell(self, *args: Any, **kwargs: Any) -> Any:
        return _with_subprocess(await super().subprocess_shell(*args, **kwargs))


def _owner() -> JobRun | None:
    return None if is_unwatched() else current_owner()


def _of(job: JobRun) -> Leftovers:
    with _creating:
        found: Leftovers = job.leftovers or Leftovers()
        job.leftovers = found
    return found


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not (job := _owner()):
            return original(*args, **kwargs)
        with unwatched():
            return wrapper(job, original, *args, **kwargs)

    return call


def _start_thread(job: JobRun, start: Any, thread: Any) -> None:
    set_owner(thread, job)
    start(thread)
    _of(job).add(thread.is_alive)


def _submit(job: JobRun, submit: Any, /, *args: Any, **kwargs: Any) -> Any:
    future = submit(*args, **kwargs)
    _of(job).add_future(future)
    return future


def _submit_to_threads(job: JobRun, submit: Any, pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _submit(job, submit, pool, _work_for, job, *args, **kwargs)


def _work_for(job: JobRun, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    set_owner(threading.current_thread(), job)
    try:
        return function(*args, **kwargs)
    finally:
        set_owner(threading.current_thread(), None)


def _submit_to_pool(job: JobRun, create: Any, result: Any, /, *args: Any, **kwargs: Any) -> None:
    create(result, *args, **kwargs)
    _of(job).add(lambda: not result.ready())


def _start_process(job: JobRun, start: Any, process: BaseProcess) -> None:
    start(process)
    _of(job).add(lambda: process in multiprocessing.active_children())


def _start_subprocess(job: JobRun, start: Any, popen: Any, /, *args: Any, **kwargs: Any) -> None:
    start(popen, *args, **kwargs)
    _of(job).subprocesses.add(popen.pid)


def _fork(job: JobRun, fork: Callable[[], int]) -> int:
    if pid := fork():
        _of(job).subprocesses.add(pid)
    return pid


def _with_subprocess(transport_and_protocol: Any) -> Any:
    if job := _owner():
        _of(job).subprocesses.add(transport_and_protocol[0].get_pid())
    return transport_and_protocol


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> Any:
    task = asyncio.Task(coroutine, loop=loop, **options)
    if job := _owner():
        _of(job).add_future(task)
    return task
