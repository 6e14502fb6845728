"""The dates in failure and worker records, as PHP, Ruby and Node write them."""

import contextlib
import re
import time
from datetime import datetime, tzinfo

from pyresque.jobs.arguments.dates import fixed_zone

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", r"(?P<month>\w+)", r"(?P<day>\d\d?)"
_CLOCK, _ZONE = r"(?P<clock>[\d:]{8})", r"(?P<zone>[-+:\w]+)"
_DATES = (
    (rf"\w+ {_MONTH} +{_DAY} {_CLOCK} {_ZONE} {_YEAR}", "%b"),  # php-resque before 1.3.4
    (rf"{_YEAR}[-/]{_MONTH}[-/]{_DAY} {_CLOCK}(?: {_ZONE})?", "%m"),  # Ruby
    (rf"\w+ {_MONTH} {_DAY} {_YEAR} {_CLOCK} GMT{_ZONE}(?: \(.*\))?", "%b"),  # Node
    (rf"\w+, {_DAY} {_MONTH} {_YEAR} {_CLOCK} {_ZONE}", "%b"),  # RFC 2822
)
_AMBIGUOUS_ZONES = ("CDT", "CST", "IST", "PST")
"""Each is in use for several offsets, so it is read only where it is this host's own."""


def moment(text: object, assumed_zone: tzinfo | None = None) -> float | None:
    """None if it is not certain. A date that names no zone is in `assumed_zone`, or this host's."""
    with contextlib.suppress(ValueError, OverflowError):
        if _ISO_DATE.match(str(text)):
            clock = datetime.fromisoformat(str(text))
            return clock.replace(tzinfo=clock.tzinfo or assumed_zone).timestamp()
    for pattern, layout in _DATES:
        if found := re.fullmatch(pattern, str(text).strip()):
            with contextlib.suppress(ValueError, OverflowError):
                day = f"{found['year']} {found['month']} {found['day']} {found['clock']}"
                clock = datetime.strptime(day, f"%Y {layout} %d %H:%M:%S")
                if found["zone"]:
                    return _in_zone(clock, found["zone"])
                return clock.replace(tzinfo=assumed_zone).timestamp()
    return None


def _in_zone(clock: datetime, name: str) -> float | None:
    if name not in _AMBIGUOUS_ZONES and (zone := fixed_zone(name)):
        return clock.replace(tzinfo=zone).timestamp()
    return clock.timestamp() if name in time.tzname else None
