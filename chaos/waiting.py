"""Waiting for what may not come. Looking is costly here, so it is done seldom."""

import contextlib
import time
from collections.abc import Callable

import redis

PATIENCE = 120


class Stuck(Exception):
    pass


def came_true(
    condition: Callable[[], object], within: float = PATIENCE, every: float = 0.1
) -> bool:
    """While Redis is down, it has not."""
    deadline = time.monotonic() + within
    while time.monotonic() < deadline:
        with contextlib.suppress(redis.ConnectionError):
            if condition():
                return True
        time.sleep(every)
    return False


def until(what: str, condition: Callable[[], object]) -> None:
    if not came_true(condition):
        raise Stuck(f"waited {PATIENCE} s for {what}")
