"""Throughput, failures and waiting time over the last hour, day or week."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from pyresque.errors import BadRequest
from pyresque.store import server
from pyresque.store.base import Store
from pyresque.store.history import trends
from pyresque.store.history.runs import LONGEST_NAME
from pyresque.store.history.trends import PERIODS, Dimension, Period, Tally
from pyresque.wire.payload import class_key
from pyresque.wire.records import to_bytes

__all__ = ["PERIODS", "Activity", "Period", "Point", "Share", "Trend", "breakdown", "trend"]

_DIMENSIONS: tuple[Dimension, ...] = ("queue", "class")
_Names = dict[Dimension, str]


class Activity(Struct, frozen=True):
    """Times are seconds, or None where no run gives one."""

    runs: int
    done: int
    failed: int
    retried: int
    cancelled: int
    mean_duration: float | None
    mean_wait: float | None
    longest_wait: float | None


class Point(Struct, frozen=True):
    at: int
    """When its step began."""
    activity: Activity


class Trend(Struct, frozen=True):
    period: Period
    step: int
    total: Activity
    points: list[Point]
    """One for each step, oldest first. The last step is still going on."""
    is_complete: bool = True
    """False if some step had too many queues or classes to keep each, so runs may be missing."""


class Share(Struct, frozen=True):
    name: str | None
    """None stands for the runs whose names were not kept."""
    activity: Activity


def trend(store: Store, period: Period, queue: str | None, class_name: str | None) -> Trend:
    steps = _steps(store, period)
    tallies, is_complete = _each_step(store, steps, _only(queue, class_name))
    points = [Point(at, _activity(tally)) for at, tally in zip(steps, tallies, strict=True)]
    return Trend(period, steps.step, _activity(_sum(tallies)), points, is_complete)


def breakdown(
    store: Store, period: Period, by: Dimension, queue: str | None, class_name: str | None
) -> list[Share]:
    if by not in _DIMENSIONS:
        raise BadRequest(f"History is kept by queue and by class, not by {by!r}.")
    steps, only = _steps(store, period), _only(queue, class_name)
    tallies, rest = defaultdict[str, Tally](Tally), _sum(_each_step(store, steps, only)[0])
    for _, named in _matching(store, steps, only, by):
        for name, tally in named:
            tallies[name].add(tally)

    spellings = defaultdict[str, list[str]](list)
    for name in sorted(tallies, key=lambda name: -tallies[name].runs):
        spellings[_identity(by, name)].append(name)
        rest.add(tallies[name], times=-1)
    shares = [
        Share(names[0], _activity(_sum(tallies[name] for name in names)))
        for names in spellings.values()
    ]
    shares.sort(key=lambda share: (-share.activity.runs, share.name))
    if rest.runs > 0:
        shares.append(Share(None, structs.replace(_activity(rest), longest_wait=None)))
    return shares


def _only(queue: str | None, class_name: str | None) -> _Names:
    """As the history spells them."""
    return {
        by: _identity(by, to_bytes(name).decode(errors="replace")[:LONGEST_NAME])
        for by, name in zip(_DIMENSIONS, (queue, class_name), strict=True)
        if name is not None
    }


def _each_step(store: Store, steps: range, only: _Names) -> tuple[list[Tally], bool]:
    """The tally of each step, and whether every run was kept under its name."""
    if not only:
        return trends.totals(store, steps), True
    found = list(_matching(store, steps, only, next(iter(only))))
    sums = [_sum(tally for _, tally in named) for _, named in found]
    return sums, all(is_complete for is_complete, _ in found)


def _matching(
    store: Store, steps: range, only: _Names, by: Dimension
) -> Iterator[tuple[bool, list[tuple[str, Tally]]]]:
    """For each step: whether it has kept every name, and the tallies of `only`, named `by`."""
    is_pair = len({by, *only}) == 2
    for total, tallies in trends.by_name(store, "both" if is_pair else by, steps):
        named = []
        for field, tally in tallies.items():
            names = (
                dict(zip(_DIMENSIONS, json.loads(field), strict=True)) if is_pair else {by: field}
            )
            if all(_identity(kind, names[kind]) == wanted for kind, wanted in only.items()):
                named.append((names[by], tally))
        yield total.runs == sum(tally.runs for tally in tallies.values()), named


def _steps(store: Store, period: Period) -> range:
    if period not in PERIODS:
        raise BadRequest(f"The period must be hour, day or week, not {period!r}.")
    return trends.starts(period, server.now(store))


def _identity(by: Dimension, name: str) -> str:
    return class_key(name) if by == "class" else name


def _sum(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        total.add(tally)
    return total


def _activity(tally: Tally) -> Activity:
    return Activity(
        runs=tally.runs,
        done=tally.done,
        failed=tally.failed,
        retried=tally.retried,
        cancelled=tally.cancelled,
        mean_duration=max(tally.run_time, 0) / tally.runs if tally.runs else None,
        mean_wait=max(tally.wait_time, 0) / tally.waits if tally.waits else None,
        longest_wait=tally.longest_wait if tally.waits else None,
    )
