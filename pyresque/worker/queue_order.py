"""Which queues to claim from, and in what order."""

import re
import time
from collections.abc import Sequence

from pyresque.errors import ConfigurationError
from pyresque.settings import Settings
from pyresque.store import queues
from pyresque.store.gateway import Store
from pyresque.wire.claims import Claim
from pyresque.wire.records import to_bytes

_MANY = 16
_SCAN_ALL_EVERY = 0.005
_LIST_AGAIN_AFTER = 1


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special: real queues have brackets in their names."""
    first, *middle = pattern.split("*")
    if not middle:
        return name == pattern
    last, at = middle.pop(), len(first)
    for part in middle:
        if (at := name.find(part, at)) < 0:
            return False
        at += len(part)
    return name.startswith(first) and name.endswith(last) and at <= len(name) - len(last)


def expand(patterns: Sequence[str], existing: Sequence[str]) -> list[str]:
    """A queue that is named outright keeps its place. PHP sorts numeric names by value."""
    others = sorted(
        set(existing).difference(patterns),
        key=lambda name: (
            (0, int(name), name) if re.fullmatch("[0-9]{1,18}", name) else (1, 0, name)
        ),
    )
    names: list[str] = []
    for pattern in patterns:
        names += (
            [name for name in others if matches(pattern, name)] if "*" in pattern else [pattern]
        )
    return list(dict.fromkeys(names))


def looping_target(template: str, patterns: Sequence[str]) -> str | None:
    """The first queue that `template` moves jobs to and that `patterns` would take them from."""
    targets = (template.replace("{queue}", pattern) for pattern in patterns)
    return next((one for one in targets if any(matches(p, one) for p in patterns)), None)


def check_forwarding(settings: Settings) -> None:
    if target := looping_target(settings.forward_unknown, settings.queue):
        raise ConfigurationError(
            f"FORWARD_UNKNOWN would loop: this worker also serves {target!r}. "
            "Name in QUEUE only the queues to take from."
        )


class QueueOrder:
    """Strict priority."""

    def __init__(self, settings: Settings) -> None:
        self._patterns = settings.queue
        self.has_patterns = any("*" in pattern for pattern in settings.queue)
        self.names = [to_bytes(name) for name in expand(settings.queue, ())]
        self.known: int | None = None
        """How many queues there were when the patterns were last expanded."""
        self.is_partial = False
        """Whether the last choice left queues out."""
        self._named = self.names
        self._nearby = self.names
        self._listed_at = self._scanned_at = 0.0

    @property
    def is_stale(self) -> bool:
        return self.has_patterns and time.monotonic() - self._listed_at > _LIST_AGAIN_AFTER

    def invalidate(self) -> None:
        self._listed_at = -_LIST_AGAIN_AFTER

    def refresh(self, store: Store) -> None:
        existing = queues.names(store)
        self.names = [to_bytes(name) for name in expand(self._patterns, existing)]
        self.known, self._listed_at, self._scanned_at = len(existing), time.monotonic(), 0

    def choose(self) -> Sequence[bytes]:
        """Where a pattern matches many, the empty ones ahead are looked at every few ms only."""
        if not self.has_patterns or len(self.names) <= _MANY:
            self.is_partial = False
            return self.names
        now = time.monotonic()
        self.is_partial = now - self._scanned_at < _SCAN_ALL_EVERY
        if self.is_partial:
            return self._nearby
        self._scanned_at = now
        return self.names

    def served(self, claims: Sequence[Claim], is_drained: bool) -> None:
        if is_drained:
            self._scanned_at = 0
        elif claims and not self.is_partial and len(self.names) > _MANY and self.has_patterns:
            queue = claims[-1].queue
            at = (
                self.names.index(queue) if queue in self.names else 0
            )  # it may just have been removed
            ahead = [name for name in self._named if self.names.index(name) < at]
            self._nearby = ahead + self.names[at : at + 2]


class WeightedOrder(QueueOrder):
    """The queue that is furthest behind its share comes first."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._weights = {to_bytes(name): weight for name, weight in settings.queue_weights}
        self._spent: dict[bytes, float] = {}

    def choose(self) -> Sequence[bytes]:
        return sorted(self.names, key=lambda name: self._spent.get(name, 0))

    def served(self, claims: Sequence[Claim], is_drained: bool) -> None:
        if not claims:
            return
        # Those that were passed over as empty save up no credit.
        floor = self._spent.get(claims[0].queue, 0)
        self._spent = {name: max(self._spent.get(name, 0) - floor, 0) for name in self.names}
        for claim in claims:
            cost = 1 / self._weights.get(claim.queue, 1)
            self._spent[claim.queue] = self._spent.get(claim.queue, 0) + cost


def order_for(settings: Settings) -> QueueOrder:
    is_weighted = settings.queue_order == "fair" or settings.queue_weights
    return WeightedOrder(settings) if is_weighted else QueueOrder(settings)
