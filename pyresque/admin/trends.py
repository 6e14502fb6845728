"""Throughput, failures and waiting time over the last hour, day or week."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct, structs

from pyresque.store import server
from pyresque.store.base import Store
from pyresque.store.history import trends
from pyresque.store.history.runs import LONGEST_NAME
from pyresque.store.history.trends import PERIODS, Dimension, Period, Tally
from pyresque.wire.payload import class_key
from pyresque.wire.records import to_bytes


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
    if queue is not None and class_name is not None:
        raise ValueError("History is kept by queue and by class, but not by both at once.")
    steps, is_complete = _steps(store, period), True
    if (name := queue if class_name is None else class_name) is None:
        tallies = trends.totals(store, steps)
    else:
        by: Dimension = "queue" if class_name is None else "class"
        wanted = _identity(by, to_bytes(name).decode(errors="replace")[:LONGEST_NAME])
        tallies = []
        for total, named in trends.by_name(store, by, steps):
            tallies.append(_sum(one for key, one in named.items() if _identity(by, key) == wanted))
            is_complete &= total.runs == sum(one.runs for one in named.values())
    points = [Point(at, _activity(tally)) for at, tally in zip(steps, tallies, strict=True)]
    return Trend(period, steps.step, _activity(_sum(tallies)), points, is_complete)


def breakdown(store: Store, period: Period, by: Dimension) -> list[Share]:
    if by not in ("queue", "class"):
        raise ValueError(f"History is kept by queue and by class, not by {by!r}.")
    tallies, rest = defaultdict[str, Tally](Tally), Tally()
    for total, named in trends.by_name(store, by, _steps(store, period)):
        rest.add(total)
        for name, tally in named.items():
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
    if rest.runs:
        shares.append(Share(None, structs.replace(_activity(rest), longest_wait=None)))
    return shares


def _steps(store: Store, period: Period) -> range:
    if period not in PERIODS:
        raise ValueError(f"The period must be hour, day or week, not {period!r}.")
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
