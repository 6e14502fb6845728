"""`COUNT=2-16`: how many workers a pool needs."""

import ctypes
import math
from collections import deque

from pyresque.runner.shared import with_c_fields

LOOK_EVERY = 0.5
SHRINK_AFTER = 30


@with_c_fields
class Load(ctypes.Structure):
    """Written by a worker, for its pool."""

    slots_used: int
    takes_no_jobs: bool
    """It is paused, or stopping."""


class Scaler:
    def __init__(self, least: int, most: int, concurrency: int) -> None:
        self._least, self._most, self._concurrency = least, most, concurrency
        self._needs = deque([(-math.inf, 0)])  # each with its time

    def size_for(self, now: float, size: int, slots_used: int, waiting: int) -> int:
        """Waiting jobs count only up to as many as are running.

        So a pool doubles for as long as its new slots fill, and does not grow for jobs that it does
        not take, as when their class is another worker's or the app cannot start.
        """
        slots = slots_used + min(waiting, slots_used)
        need = min(math.ceil(slots / self._concurrency), self._most)
        lasting_need = min(need, self._needs[-1][1])  # a job that waits for a moment adds no worker
        self._needs.append((now, need))
        while self._needs[0][0] <= now - SHRINK_AFTER:
            self._needs.popleft()
        to_keep = max(self._least, *(need for _, need in self._needs))
        return max(lasting_need, min(size, to_keep))
