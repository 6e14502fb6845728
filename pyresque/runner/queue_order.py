"""Which queues to claim from, and in what order."""

import bisect
import time
from collections.abc import Sequence, Set

from pyresque.lifecycle import Claim
from pyresque.settings import Settings
from pyresque.store import scanning
from pyresque.store.base import Store
from pyresque.store.queues import names as existing_names
from pyresque.wire.queue_names import expand
from pyresque.wire.records import to_bytes

_MANY = 16
# Seconds, at least and for each queue. Both then take a few per cent of a core.
_SCAN_EVERY, _SCAN_EVERY_PER_QUEUE = 0.005, 0.00001
_LIST_EVERY, _LIST_EVERY_PER_QUEUE = 1, 0.001


class QueueOrder:
    """Strict priority.

    Where patterns match many queues, a fetch gets only the named ones and a few that had jobs at
    the last scan.
    """

    _most_scanned_for: int | None = 100

    def __init__(self, settings: Settings, skipped: Set[bytes] = frozenset()) -> None:
        self._patterns = settings.queue
        self._skipped = skipped
        self.has_patterns = any("*" in pattern for pattern in settings.queue)
        self.names = [to_bytes(name) for name in expand(settings.queue, ())]
        self.known: int | None = None
        """How many queues there were when the patterns were last expanded."""
        self.is_partial = False
        """Whether a queue that the last fetch left out may have jobs."""
        self._named = set(self.names)
        self._candidates = list(self.names)
        self._scanner: scanning.Scanner | None = None
        self._list_at = self._scan_at = 0.0

    @property
    def is_stale(self) -> bool:
        return self.has_patterns and time.monotonic() >= self._scan_at

    def invalidate(self) -> None:
        self._list_at = self._scan_at = 0

    def refresh(self, store: Store) -> None:
        if time.monotonic() >= self._list_at:
            existing = existing_names(store)
            self.names = [to_bytes(name) for name in expand(self._patterns, existing)]
            self.known, count = len(existing), len(self.names)
            self._scanner = scanning.Scanner(store, self.names) if count > _MANY else None
            self._list_at = time.monotonic() + max(_LIST_EVERY, count * _LIST_EVERY_PER_QUEUE)
        if self._scanner:
            busy = self._scanner.with_jobs(self._skipped, self._most_scanned_for)
            self._candidates = sorted(self._named.union(busy), key=self._scanner.rank.__getitem__)
            interval = max(_SCAN_EVERY, len(self.names) * _SCAN_EVERY_PER_QUEUE)
            self._scan_at, self.is_partial = time.monotonic() + interval, bool(busy)
        else:
            self._candidates, self._scan_at = list(self.names), self._list_at
            self.is_partial = False

    def choose(self) -> Sequence[bytes]:
        chosen = self._candidates[: _MANY + len(self._named)] if self._scanner else self._candidates
        return [name for name in chosen if name not in self._skipped] if self._skipped else chosen

    def served(self, claims: Sequence[Claim], is_drained: bool) -> None:
        """After each fetch. If the chosen queues were empty, the next candidates move up."""
        if not self._scanner:
            return
        self.is_partial |= bool(claims)  # a job may enqueue others
        if is_drained and self.is_partial:
            count = _MANY + len(self._named)
            self._candidates[:count] = filter(self._named.__contains__, self._candidates[:count])
            if len(self._candidates) == len(self._named):
                self._scan_at = 0


class WeightedOrder(QueueOrder):
    """The queue that is furthest behind its share comes first."""

    _most_scanned_for = None

    def __init__(self, settings: Settings, skipped: Set[bytes]) -> None:
        super().__init__(settings, skipped)
        self._weights = {to_bytes(name): weight for name, weight in settings.queue_weights}
        self._spent: dict[bytes, float] = {}
        self._floor = 0.0

    def refresh(self, store: Store) -> None:
        super().refresh(store)
        self._spent = {name: spent for name, spent in self._spent.items() if spent > self._floor}
        self._candidates.sort(key=self._spent_by)

    def served(self, claims: Sequence[Claim], is_drained: bool) -> None:
        if claims:
            # A queue that was empty must not save up its share and then crowd the others out.
            self._floor = self._spent_by(claims[0].queue)
        for claim in claims:
            cost = 1 / self._weights.get(claim.queue, 1)
            self._spent[claim.queue] = self._spent_by(claim.queue) + cost
        super().served(claims, is_drained)
        for queue in (served := {claim.queue for claim in claims}.intersection(self._candidates)):
            self._candidates.remove(queue)
        for queue in served:
            bisect.insort(self._candidates, queue, key=self._spent_by)

    def _spent_by(self, queue: bytes) -> float:
        return max(self._spent.get(queue, 0), self._floor)


def order_for(settings: Settings, skipped: Set[bytes]) -> QueueOrder:
    """`skipped` are the queues not to fetch from for now."""
    is_weighted = settings.queue_order == "fair" or settings.queue_weights
    return (WeightedOrder if is_weighted else QueueOrder)(settings, skipped)
