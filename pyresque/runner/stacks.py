"""Telling the worker where a job is, on a pipe."""

import asyncio
import contextlib
import faulthandler
import json
import os
import signal
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

STACKS_SIGNAL = signal.SIGWINCH
"""The worker asks where each of the runner's threads is. It is harmless with no handler."""

Stack = list[tuple[FrameType, int]]
"""Frames with their lines, innermost first."""

_LONGEST = 3000  # so that it goes through a pipe in one piece


class StackPipe:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        signal.signal(STACKS_SIGNAL, self._write_tasks)
        # This one is written in C, so it answers even while a job holds the GIL.
        faulthandler.register(STACKS_SIGNAL, descriptor, all_threads=True, chain=True)

    def write_stopped_job(self, number: int, stack: str) -> None:
        self._write(json.dumps([number, stack]) + "\n")

    def _write_tasks(self, *_: object) -> None:
        with contextlib.suppress(RuntimeError):  # no event loop is running
            for task in list(asyncio.all_tasks())[:10]:
                self._write(f"Task (most recent call last):\n{formatted(of_task(task))}")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._descriptor, text.encode(errors="backslashreplace"))


def of_frame(frame: FrameType | None) -> Stack:
    return _below_performer(traceback.walk_stack(frame)) if frame else []


def of_task(task: asyncio.Task[Any]) -> Stack:
    stack: Stack = []
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        stack.append((frame, frame.f_lineno))
        awaited = awaited.cr_await
    return _below_performer(reversed(stack))


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def formatted(stack: Stack) -> str:
    """Without pyresque's own frames."""
    theirs = [one for one in stack if not module_of(one[0]).startswith("pyresque.")]
    return "".join(traceback.StackSummary.extract(reversed(theirs)).format())[-_LONGEST:]


def _below_performer(frames: Iterable[tuple[FrameType, int]]) -> Stack:
    stack = []
    for frame, line in frames:
        if module_of(frame) in ("pyresque.runner.performer", "pyresque.runner.batch_performer"):
            break
        stack.append((frame, line))
    return stack
