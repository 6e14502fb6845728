"""Dates and times as PHP sends them. Each reader is exact or raises."""

import contextlib
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pyresque.jobs.arguments.scalars import Mismatch, expected, is_number, to_decimal, to_float

T = TypeVar("T")

_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_DATE = re.compile(rf"{_DAY}|\d{{8}}", re.ASCII)
_TIME = re.compile(_CLOCK, re.ASCII)
_DATE_TIME = re.compile(rf"{_DAY}([T ]{_CLOCK})?", re.ASCII)
_OFFSET = re.compile(r"([+-])([01]\d|2[0-3])(?::?([0-5]\d))?(?::?([0-5]\d))?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# To PHP an abbreviation is one offset all year, although `ZoneInfo("CET")` has a summer time.
_ABBREVIATIONS = {
    name: timezone(timedelta(hours=hours), name)
    for hours, names in {
        -11: "SST",
        -10: "HST",
        -9: "AKST",
        -8: "AKDT PST",
        -7: "MST PDT",
        -6: "CST MDT",
        -5: "CDT EST",
        -4: "AST EDT",
        -3.5: "NST",
        -3: "ADT",
        0: "GMT UCT UTC WET Z",
        1: "BST CET MET WAT WEST",
        2: "CAT CEST EET IST MEST SAST",
        3: "EAT EEST IDT MSK",
        5: "PKT",
        7: "WIB",
        8: "AWST HKT WITA",
        9: "JST WIT",
        9.5: "ACST",
        10: "AEST CHST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}


def fixed_zone(name: str) -> tzinfo | None:
    """What an offset such as `+02:00`, or an abbreviation such as `CEST`, means to PHP."""
    if found := _OFFSET.fullmatch(name):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return timezone(-offset if found[1] == "-" else offset)
    return _ABBREVIATIONS.get(name.upper())


def is_day(value: object) -> bool:
    """Whether this is a date with no time of day."""
    return type(value) is str and _DATE.fullmatch(value) is not None


def to_datetime(value: object) -> datetime:
    """Text that names no zone gives a naive datetime: only its sender knows the zone."""
    match value:
        case str() if _DATE_TIME.fullmatch(text := value.upper()):
            return _made(datetime.fromisoformat, text)
        case {"date": str(text), "timezone_type": kind, "timezone": str(zone)}:
            return _in_zone(_made(datetime.fromisoformat, text), zone, is_named=kind == 3)
        case str() if value.startswith("@") and is_number(value[1:]):
            return _made(_EPOCH.__add__, to_timedelta(value[1:]))
        case _ if is_number(value):
            if 0 < (number := to_decimal(value)) < 10**8 or abs(number) >= 10**10:
                raise Mismatch(
                    "A number needs 9 or 10 digits to be a Unix time, as others may be a date "
                    "or milliseconds. Send date('c'), or put @ before a Unix time"
                )
            return _EPOCH + to_timedelta(value)
    raise expected("datetime, such as 2026-07-01T12:00:00+02:00", value)


def to_date(value: object) -> date:
    match value:
        case {"date": str(text), "timezone": str()}:
            return _made(datetime.fromisoformat, text).date()
        case str() if is_day(value):
            return _made(date.fromisoformat, value)
    raise expected("date, such as 2026-07-01", value)


def to_time(value: object) -> time:
    if type(value) is not str or not _TIME.fullmatch(value.upper()):
        raise expected("time, such as 12:00:00", value)
    return _made(time.fromisoformat, value.upper())


def to_timedelta(value: object) -> timedelta:
    """From a number of seconds."""
    return _made(lambda seconds: timedelta(seconds=seconds), to_float(value))


def _in_zone(clock: datetime, name: str, *, is_named: bool) -> datetime:
    zone = None if is_named and not _OFFSET.fullmatch(name) else fixed_zone(name)
    if zone is None and is_named:
        with contextlib.suppress(ValueError, LookupError, OSError):
            zone = ZoneInfo(name)
    if zone is None:
        raise Mismatch(f"The time zone {name[:50]!r} is unknown. Send ->format('c')")
    moment = clock.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Mismatch(
            f"The clocks of {name} change at that time, and a DateTime's JSON does not say "
            "on which side of the change it is. Send ->format('c')"
        )
    return moment


def _made(make: Callable[[Any], T], source: object) -> T:
    try:
        return make(source)
    except (ValueError, OverflowError):
        raise Mismatch("There is no such date or time") from None
