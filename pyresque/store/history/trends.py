"""Runs over time. Each step of a period has a hash of tallies by queue, by class and by both."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Self

import msgspec
from msgspec import Struct

from pyresque.lifecycle import Verdict
from pyresque.store.base import Store, as_dict
from pyresque.store.history.runs import LONGEST_NAME
from pyresque.store.redis.scripts import Script

_ADD = Script("history/add_tallies")

Period = Literal["hour", "day", "week"]
Dimension = Literal["queue", "class"]
Grouping = Dimension | Literal["both"]

PERIODS: dict[Period, tuple[int, int]] = {"hour": (60, 60), "day": (900, 96), "week": (7200, 84)}
"""The seconds in a step, and the number of steps."""
_MOST_NAMES = 200
"""A step keeps its busiest names. The others count only in its total."""

_TOTAL, _NAMED = "total", "="
_GROUPINGS = ("queue", "class", "both")
_STEPS_AT_ONCE = 12


class Tally(Struct, array_like=True, gc=False):
    """`add_tallies.lua` relies on the order of the fields."""

    done: int = 0
    failed: int = 0
    retried: int = 0
    cancelled: int = 0
    run_time: float = 0
    waits: int = 0
    """How many of the runs have a known waiting time."""
    wait_time: float = 0
    longest_wait: float = 0

    @classmethod
    def of(cls, verdict: Verdict, durations: Sequence[float], waits: Sequence[float]) -> Self:
        """`waits` are sorted."""
        tally = cls(0, 0, 0, 0, sum(durations), len(waits), sum(waits), waits[-1] if waits else 0)
        setattr(tally, "retried" if verdict is Verdict.RETRY else verdict, len(durations))
        return tally

    @property
    def runs(self) -> int:
        return self.done + self.failed + self.retried + self.cancelled

    def add(self, other: "Tally", times: int = 1) -> None:
        self.done += other.done * times
        self.failed += other.failed * times
        self.retried += other.retried * times
        self.cancelled += other.cancelled * times
        self.run_time += other.run_time * times
        self.waits += other.waits * times
        self.wait_time += other.wait_time * times
        self.longest_wait = max(self.longest_wait, other.longest_wait)


_decode = msgspec.json.Decoder(Tally).decode


def add(store: Store, tallies: Mapping[tuple[str, str], Tally]) -> None:
    """Each is of one queue and one class."""
    total, groups = Tally(), {by: defaultdict[str, Tally](Tally) for by in _GROUPINGS}
    for (queue, name), tally in tallies.items():
        total.add(tally)
        queue, name = queue[:LONGEST_NAME], name[:LONGEST_NAME]
        for by, field in zip(_GROUPINGS, (queue, name, json.dumps([queue, name])), strict=True):
            groups[by][_NAMED + field].add(tally)

    def rows(named: Mapping[str, Tally]) -> list[tuple[str, bytes]]:
        busiest = heapq.nlargest(_MOST_NAMES, named.items(), key=lambda one: one[1].runs)
        return [(field, msgspec.json.encode(tally)) for field, tally in [(_TOTAL, total), *busiest]]

    queues, classes, both = map(rows, groups.values())
    bounds = {"most_names": _MOST_NAMES, "periods": list(PERIODS.values())}
    store.run(_ADD, queues=queues, classes=classes, both=both, **bounds)


def starts(period: Period, now: float) -> range:
    """When each of its steps began. The last one is still going on."""
    step, count = PERIODS[period]
    last = int(now) // step * step
    return range(last - (count - 1) * step, last + 1, step)


def totals(store: Store, steps: range) -> list[Tally]:
    found = store.pipeline([("HGET", _key(store, "queue", steps, at), _TOTAL) for at in steps])
    return [_decode(text) if text else Tally() for text in found]


def by_name(store: Store, by: Grouping, steps: range) -> Iterator[tuple[Tally, dict[str, Tally]]]:
    """For each step, its total and the names that it has kept. Both names are a JSON pair."""
    for first in range(0, len(steps), _STEPS_AT_ONCE):
        keys = [_key(store, by, steps, at) for at in steps[first : first + _STEPS_AT_ONCE]]
        for reply in store.pipeline([("HGETALL", key) for key in keys]):
            fields = {name.decode(): _decode(text) for name, text in as_dict(reply).items()}
            total = fields.pop(_TOTAL, Tally())
            yield total, {field.removeprefix(_NAMED): tally for field, tally in fields.items()}


def forget(store: Store, now: float, before: float) -> None:
    for period in PERIODS:
        steps = starts(period, now)
        if old := [at for at in steps if min(at + steps.step, now) < before]:
            keys = [_key(store, by, steps, at) for at in old for by in _GROUPINGS]
            store.call("UNLINK", *keys)


def _key(store: Store, by: str, steps: range, start: int) -> bytes:
    return store.keys.trend(f"{by}:{steps.step}:{start}")
