"""Raising `JobStopped` in a job's thread while other jobs share the process."""

import ctypes
import functools
import logging
import threading
from collections.abc import Callable
from typing import Any

from pyresque.runner import stacks
from pyresque.runner.stop import JobStopped

lock = threading.RLock()
"""A job's thread takes it to leave the job's code, so the exception cannot land any later.

That thread must acquire it inside `try`. The exception may land just as it gets the lock, and
in Python 3.14 a `with` block would then never release it.
"""

# An exception at just any line of these can leave a lock held that other jobs need.
_DELICATE = ("logging", "threading", "queue", "importlib", "_frozen_importlib")


def is_safe(stack: stacks.Stack) -> bool:
    modules = (stacks.module_of(frame) for frame, _ in stack)
    return not any(
        name.partition(".")[0] in _DELICATE or name == "pyresque.runner.leftovers"
        for name in modules
    )


def interrupt(thread_id: int) -> None:
    """It lands at the thread's next line of Python."""
    thread, exception = ctypes.c_ulong(thread_id), ctypes.py_object(JobStopped)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception)


@functools.cache
def check_before_logging_and_waiting(check: Callable[[], None]) -> None:
    """A thread that keeps logging or waiting is never seen anywhere else, so it must ask."""

    def checking(function: Callable[..., Any]) -> Callable[..., Any]:
        def checked(*args: Any, **kwargs: Any) -> Any:
            check()
            return function(*args, **kwargs)

        return checked

    logging.setLogRecordFactory(checking(logging.getLogRecordFactory()))
    threading.Condition.wait = checking(threading.Condition.wait)  # type: ignore[method-assign]
