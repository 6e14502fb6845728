"""Recurring jobs, and when they are due."""

import functools
import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import msgspec
from cronsim import CronSim, CronSimError
from msgspec import Struct

from pyresque.timing import LONGEST_DELAY, seconds
from pyresque.wire.outgoing import encode_args

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]?))?")
# The fields whose ranges may wrap around, by their place from the end: first number, and names.
_CYCLES = {
    -4: (0, list(map(str, range(24)))),
    -2: (1, "jan feb mar apr may jun jul aug sep oct nov dec".split()),  # noqa: SIM905
    -1: (0, ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]),
}


class Recurring(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    class_name: str = msgspec.field(name="class")
    cron: str | None = None
    queue: str = "default"
    args: dict[str, Any] | list[Any] | None = None
    timezone: str = "UTC"
    enabled: bool = True
    overlap: bool = False
    every: str | float | None = None

    def __post_init__(self) -> None:
        if not (self.class_name.strip() and self.queue.strip()):
            raise ValueError("a recurring job needs a class and a queue")
        encode_args(self.args)
        if (self.cron is None) == (self.every is None):
            raise ValueError("a recurring job needs either cron or every, and not both")
        if self.every is not None and self.zone is not UTC:
            raise ValueError("every counts elapsed time, so timezone applies only to cron")
        try:
            self.next_after(datetime.now(UTC).timestamp())
        except (CronSimError, StopIteration) as error:
            reason = str(error) or "it never comes"
            raise ValueError(f"cron {self.cron!r} is not valid: {reason}") from None

    @property
    def schedule(self) -> str:
        """Equal for two entries that are due at the same times."""
        if self.every is not None:
            return f"every {_interval(self.every)}"
        return f"{self._expression} {self.zone}"

    @property
    def zone(self) -> tzinfo:
        return _zone(self.timezone)

    def next_after(self, moment: float) -> int:
        if self.every is not None:
            # Counted from 1970, so that all schedulers agree and a restart shifts nothing.
            interval = _interval(self.every)
            return (int(moment) // interval + 1) * interval
        start = datetime.fromtimestamp(int(moment), self.zone)
        ticks = (int(tick.timestamp()) for tick in _ticks(self._expression, start))
        # From within an hour that the clocks repeat, the first answer can lie in the past.
        return next(tick for tick in ticks if tick > moment)

    def latest(self, after: float, until: float) -> int | None:
        """The last tick in between, found in a few steps however many were missed."""
        tick = self.next_after(after)
        if tick > until:
            return None
        while (following := self.next_after(tick)) <= until:
            middle = (following + until) // 2
            if (leap := self.next_after(middle)) <= until:
                tick = leap
            else:
                tick, until = following, middle
        return tick

    @property
    def _expression(self) -> str:
        text = " ".join((self.cron or "").lower().split())
        return _unwrapped(_MACROS.get(text, text).replace("?", "*"))


def _interval(every: str | float) -> int:
    if str(every).rstrip().endswith("M"):
        raise ValueError(f"every: {every!r} could mean months. Write m for minutes, or use cron")
    try:
        interval = round(seconds(every), 6)
    except (ValueError, TypeError) as error:
        raise ValueError(f"every: {error}") from None
    if interval % 1 or not 1 <= interval <= LONGEST_DELAY:
        raise ValueError(f"every must be whole seconds, from 1 second to 10 years, not {every!r}")
    return int(interval)


def _ticks(expression: str, start: datetime) -> Iterator[datetime]:
    """A job that runs in every hour goes by elapsed time, and any other by the wall clock."""
    by_clock = CronSim(expression, start.replace(tzinfo=None, fold=0))
    if len(by_clock.hours) == 24:
        # Given six fields, cronsim makes no exception for the nights when the clocks change.
        yield from CronSim(expression if expression.count(" ") == 5 else f"0 {expression}", start)
        return
    for clock in by_clock:
        tick = clock.replace(tzinfo=start.tzinfo)  # of a repeated time, the first
        while tick.astimezone(UTC).astimezone(tick.tzinfo) != tick:  # the clocks skip it
            tick = tick.replace(second=0) + timedelta(minutes=1)
        yield tick


def _unwrapped(expression: str) -> str:
    """With each range that wraps around, such as `sat-sun` or `22-2`, written as a list."""
    fields = expression.split()
    for place, (first, names) in _CYCLES.items() if len(fields) >= 5 else ():
        terms = fields[place].split(",")
        fields[place] = ",".join(_as_list(term, first, names) for term in terms)
    return " ".join(fields)


def _as_list(term: str, first: int, names: list[str]) -> str:
    if not (found := _RANGE.fullmatch(term)):
        return term
    places = {str(number): at for at, number in enumerate(range(first, first + len(names)))}
    places |= {name: at for at, name in enumerate(names)}
    if "sun" in places:
        places["7"] = 7
    start, end = (places.get(word.lstrip("0") or "0") for word in found.groups()[:2])
    if start is None or end is None or start <= end:
        return term
    return ",".join((names[start:] + names[: end + 1])[:: int(found[3] or 1)])


@functools.cache
def _zone(name: str) -> tzinfo:
    if name.strip().upper() == "UTC":
        return UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        for known in zoneinfo.available_timezones():
            if known.lower() == name.strip().lower():
                return zoneinfo.ZoneInfo(known)
    raise ValueError(f"timezone {name!r} is unknown; use a name such as Europe/Berlin")
