"""The threads, tasks and subprocesses that a job starts, which must end when it is stopped.

Python does not record who started what, so the runner wraps the few calls that start them.
"""

import asyncio
import contextlib
import ctypes
import functools
import itertools
import os
import subprocess
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import psutil
import uvloop

from pyresque.jobs.context import JobRun, as_owner, current_owner
from pyresque.process.identity import is_running

T = TypeVar("T")

MARKER = "PYRESQUE_JOB"
"""In a subprocess's environment. It tells whose a process is once its parent has gone."""

interrupt_lock = threading.RLock()
_ARGUMENTS_BEFORE_ENV = 10  # of Popen
_serials = itertools.count()


class JobStopped(BaseException):
    """Raised inside a job to stop it. Like KeyboardInterrupt, it passes `except Exception`."""


class InterruptibleCall:
    """A call in which `JobStopped` can be raised once, and never before or after it."""

    __slots__ = ("is_interrupted", "is_over", "thread_id")

    def __init__(self) -> None:
        self.thread_id: int | None = None
        self.is_interrupted = self.is_over = False

    def run(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        try:
            self.thread_id = threading.get_ident()
            if self.is_interrupted:
                raise JobStopped
            return function(*args, **kwargs)
        finally:
            try:
                with interrupt_lock:
                    self.is_over = True
            finally:
                self.is_over = True  # the exception may land on the lines above

    def interrupt(self) -> bool:
        """Returns True if the call is on this very thread, where the caller must do the raising."""
        with interrupt_lock:
            was_interrupted, self.is_interrupted = self.is_interrupted, True
            if was_interrupted or self.is_over or self.thread_id is None:
                return False
            if self.thread_id == threading.get_ident():
                return True
            thread, exception = ctypes.c_ulong(self.thread_id), ctypes.py_object(JobStopped)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception)
            return False


class Helpers:
    """What one job has started. Each set forgets its members as they end."""

    def __init__(self) -> None:
        self.tasks: set[asyncio.Future[Any]] = set()
        self.calls: set[InterruptibleCall] = set()
        self.subprocesses: list[psutil.Process] = []
        self.may_be_shared: weakref.WeakSet[threading.Thread | BaseProcess] = weakref.WeakSet()
        """Libraries start these for their own use, so they are waited for but never stopped."""
        self.marker = f"{os.getpid()}.{next(_serials)}"
        self.has_marked = False
        self._cancelled: set[asyncio.Future[Any]] = set()

    def begin_stop(self) -> None:
        """This comes first, as the job may be waiting for them where it cannot be interrupted."""
        for call in list(self.calls):
            call.interrupt()
        for process in self._process_trees():
            with contextlib.suppress(psutil.Error):
                process.terminate()

    def stop_all(self) -> bool:
        """For when the job's own code has ended. Returns whether all of them have ended too."""
        for task in self.tasks - self._cancelled:
            self._cancelled.add(task)  # only once, or its `finally` could not await
            task.get_loop().call_soon_threadsafe(task.cancel)
        for call in list(self.calls):
            call.interrupt()
        for process in (processes := self._process_trees()):
            with contextlib.suppress(psutil.Error):
                process.kill()
        is_busy = any(one.is_alive() for one in list(self.may_be_shared))
        return not (self.tasks or self.calls or processes or is_busy)

    def mark(self, options: dict[str, Any]) -> None:
        env = os.environ if options.get("env") is None else options["env"]
        options["env"], self.has_marked = {**env, MARKER: self.marker}, True

    def add_subprocess(self, pid: int) -> None:
        if len(self.subprocesses) % 100 == 99:
            self.subprocesses = list(filter(_is_alive, self.subprocesses))
        with contextlib.suppress(psutil.Error):
            self.subprocesses.append(psutil.Process(pid))

    def _process_trees(self) -> list[psutil.Process]:
        """Descendants are remembered, as they can no longer be found once their parent is gone."""
        found = set(filter(_is_alive, self.subprocesses))
        if self.has_marked:
            found.update(filter(self._is_marked, psutil.process_iter()))
        for process in list(found):
            with contextlib.suppress(psutil.Error):
                found.update(process.children(recursive=True))
        self.subprocesses = list(filter(_is_alive, found))
        return self.subprocesses

    def _is_marked(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            is_near = os.getsid(process.pid) == os.getsid(0)
            return is_near and process.environ().get(MARKER) == self.marker
        return False


def _is_alive(process: psutil.Process) -> bool:
    return process.is_running() and is_running(process.pid)


def _helpers_of(job: JobRun) -> Helpers:
    with interrupt_lock:
        job.helpers = job.helpers or Helpers()
    return job.helpers  # type: ignore[no-any-return]


def track_threads_and_subprocesses() -> None:
    for kind, method, wrapper in (
        (threading.Thread, "start", _start_thread),
        (ThreadPoolExecutor, "submit", _submit),
        (subprocess.Popen, "__init__", _start_subprocess),
        (os, "system", _run_in_shell),
        (BaseProcess, "start", _start_process),
    ):
        setattr(kind, method, _wrapped(getattr(kind, method), wrapper))


def new_event_loop(concurrency: int) -> asyncio.AbstractEventLoop:
    """uvloop runs faster, but asyncio's own is quicker to start and stop for each job."""
    loop = _TrackingUvloop() if concurrency > 1 else asyncio.new_event_loop()
    loop.set_task_factory(_create_task)
    asyncio.set_event_loop(loop)
    return loop


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        job = current_owner()
        return wrapper(job, original, *args, **kwargs) if job else original(*args, **kwargs)

    return method


def _start_thread(job: JobRun, start: Callable[..., None], thread: threading.Thread) -> None:
    helpers = _helpers_of(job)
    if thread.daemon:
        helpers.may_be_shared.add(thread)
        return start(thread)
    call, run = InterruptibleCall(), thread.run

    def run_for_job() -> None:
        with contextlib.suppress(JobStopped), contextlib.ExitStack() as stack:
            stack.callback(helpers.calls.discard, call)
            del thread.run
            as_owner(job, call.run, run)

    thread.run = run_for_job  # type: ignore[method-assign]
    helpers.calls.add(call)
    try:
        return start(thread)
    except RuntimeError:
        helpers.calls.discard(call)
        raise


def _submit(
    job: JobRun, submit: Any, pool: object, function: Any, /, *args: Any, **kwargs: Any
) -> Future[Any]:
    """The work is the job's, but a thread that the pool starts for it is not."""
    calls, call = _helpers_of(job).calls, InterruptibleCall()
    work = functools.partial(as_owner, job, call.run, function, *args, **kwargs)
    future: Future[Any] = as_owner(None, submit, pool, work)
    calls.add(call)
    future.add_done_callback(lambda _: calls.discard(call))
    return future


def _start_subprocess(job: JobRun, start: Any, popen: Any, /, *args: Any, **kwargs: Any) -> None:
    if len(args) <= _ARGUMENTS_BEFORE_ENV:
        _helpers_of(job).mark(kwargs)
    start(popen, *args, **kwargs)
    _helpers_of(job).add_subprocess(popen.pid)


def _run_in_shell(_job: JobRun, _system: object, command: str | bytes) -> int:
    """C's `system` cannot be interrupted, and does not say which process it started."""
    code = subprocess.call(command, shell=True, close_fds=False)
    return -code if code < 0 else code << 8  # a wait status


def _start_process(job: JobRun, start: Callable[..., None], process: BaseProcess) -> None:
    start(process)
    _helpers_of(job).may_be_shared.add(process)


def _create_task(
    loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any
) -> asyncio.Task[Any]:
    task = asyncio.Task(coroutine, loop=loop, **options)
    if job := current_owner():
        tasks = _helpers_of(job).tasks
        tasks.add(task)
        task.add_done_callback(tasks.discard)
    return task


class _TrackingUvloop(uvloop.Loop):
    """uvloop starts subprocesses without `subprocess.Popen`."""

    async def subprocess_exec(self, *args: Any, **kwargs: Any) -> Any:
        return _with_subprocess(await super().subprocess_exec(*args, **_marked(kwargs)))

    async def subprocess_shell(self, *args: Any, **kwargs: Any) -> Any:
        return _with_subprocess(await super().subprocess_shell(*args, **_marked(kwargs)))


def _marked(options: dict[str, Any]) -> dict[str, Any]:
    if job := current_owner():
        _helpers_of(job).mark(options)
    return options


def _with_subprocess(transport_and_protocol: Any) -> Any:
    if job := current_owner():
        _helpers_of(job).add_subprocess(transport_and_protocol[0].get_pid())
    return transport_and_protocol
