"""Releasing retries, sweeping late statuses, tending gates and giving up silent workers."""

import math

from pyresque.process.outage import Outage
from pyresque.store import chores
from pyresque.store.gateway import Store
from pyresque.upkeep import recovery

HEARTBEAT = 0.5


class Vigil:
    """After an outage every lease looks stale, so only a process that was watching may judge."""

    def __init__(self) -> None:
        self._last = -math.inf
        self._gaps: list[tuple[float, float]] = []  # end and length; each shorter than the last

    def observe(self, now: float) -> None:
        length = abs(now - self._last)
        while self._gaps and self._gaps[-1][1] <= length:
            self._gaps.pop()
        self._gaps.append((now, length))
        self._last = now

    def has_watched(self, lease: float) -> bool:
        """Whether Redis has answered us in good time for the whole of the last `lease` seconds."""
        tolerated = max(lease / 2, HEARTBEAT * 1.5)
        return all(
            length <= tolerated or abs(self._last - end) >= lease for end, length in self._gaps
        )


class Chores:
    def __init__(self, store: Store, outage: Outage) -> None:
        self._store = store
        self._outage = outage
        self._vigil = Vigil()

    def step(self) -> float:
        """Do a bounded amount of what is due. Returns the seconds until the next step."""
        survey = chores.survey(self._store)
        self._vigil.observe(survey.now)
        lost = [token for token, lease in survey.silent.items() if self._vigil.has_watched(lease)]
        if lost:  # one at a time, or recording a whole fleet's jobs could cost us our own lease
            recovery.give_up(self._store, lost[0], is_known_dead=False)
        if survey.next_release <= survey.now:
            self._outage.warn(chores.release(self._store))
        if survey.next_gate <= survey.now:
            self._outage.warn(chores.tend_gates(self._store))
        if (survey.has_notes and chores.sweep(self._store)) or len(lost) > 1:
            return 0
        return max(
            min(survey.next_release - survey.now, survey.next_gate - survey.now, HEARTBEAT), 0
        )
