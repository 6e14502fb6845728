"""Memory that a worker shares with its runner, so that neither waits for the other."""

import ctypes
import mmap
from enum import IntEnum
from typing import Self

CANCELLED = -1.0
"""The `limit` of an alarm that an operator set off."""


class Phase(IntEnum):
    STARTING = 0
    SERVING = 1
    LEAVING = 2


class Board(ctypes.Structure):
    # Written by the worker.
    stopping: bool
    holding: bool
    """Claim nothing for now."""
    # Written by the runner.
    phase: int
    is_drained: bool
    """BURST found nothing left."""
    seq: int
    """The exchange that is next or under way. No claim from this number on has started."""
    claimed: int
    in_hand: int
    unreported: int
    """Of those in hand, the finished."""
    alarms_set: int
    pulse: float
    """When the event loop last turned."""

    _fields_ = (
        ("stopping", ctypes.c_bool),
        ("holding", ctypes.c_bool),
        ("is_drained", ctypes.c_bool),
        ("phase", ctypes.c_int),
        ("seq", ctypes.c_int64),
        ("claimed", ctypes.c_int64),
        ("in_hand", ctypes.c_int),
        ("unreported", ctypes.c_int),
        ("alarms_set", ctypes.c_int),
        ("pulse", ctypes.c_double),
    )

    @classmethod
    def shared(cls) -> Self:
        return cls.from_buffer(mmap.mmap(-1, ctypes.sizeof(cls)))


class _Alarm(ctypes.Structure):
    _fields_ = (("number", ctypes.c_int64), ("limit", ctypes.c_double), ("due", ctypes.c_double))


class Alarms:
    """Deadlines that the runner sets and the worker enforces, by the monotonic clock."""

    def __init__(self, board: Board, size: int) -> None:
        kind = _Alarm * size
        self._board = board
        self._slots = kind.from_buffer(mmap.mmap(-1, ctypes.sizeof(kind)))
        self._free = list(range(size))
        self.taken: dict[int, int] = {}

    def set(self, number: int, due: float, limit: float) -> None:
        if number not in self.taken:
            self.taken[number] = self._free.pop()
        slot = self._slots[self.taken[number]]
        slot.number, slot.limit, slot.due = number, limit, due
        self._board.alarms_set = len(self.taken)

    def clear(self, number: int) -> None:
        if (index := self.taken.pop(number, None)) is not None:
            self._slots[index].due = 0
            self._free.append(index)
            self._board.alarms_set = len(self.taken)

    def overdue(self, now: float) -> dict[int, float]:
        """The claims that are past their deadline, each with its limit."""
        if not self._board.alarms_set:
            return {}
        return {slot.number: slot.limit for slot in self._slots if 0 < slot.due <= now}
