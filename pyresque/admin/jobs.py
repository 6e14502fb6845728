"""Describing a payload, however old or damaged."""

import contextlib
import re
import time
from datetime import datetime
from typing import Any, Self

from msgspec import Struct, structs

from pyresque.errors import InvalidPayload
from pyresque.jobs.dates import fixed_zone
from pyresque.masking import Masker
from pyresque.wire.payload import parse
from pyresque.wire.records import INVALID_CLASS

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


class JobInfo(Struct, frozen=True):
    queue: str
    class_name: str
    id: str | None
    args: Any
    """For what is not a job, the start of its text."""
    attempt: int = 1
    queued_at: float | None = None
    blocked_by: str | None = None
    """The lock or rate limit that it waits for, such as `lock:account:7`."""

    def masked(self, masker: Masker) -> Self:
        hide = masker.for_job(self.args)
        return structs.replace(self, args=hide(self.args), blocked_by=hide(self.blocked_by))


def describe(raw: bytes, queue: str, blocked_by: str | None = None) -> JobInfo:
    try:
        payload = parse(raw)
    except InvalidPayload:
        return JobInfo(queue, INVALID_CLASS, None, raw[:1000].decode(errors="backslashreplace"))
    return JobInfo(
        queue,
        payload.class_name,
        payload.id,
        payload.args,
        payload.retries + 1,
        payload.queued_at,
        blocked_by,
    )


def moment(text: object) -> float | None:
    """A record's date as PHP, Ruby or Node writes it, or None if that is not certain."""
    with contextlib.suppress(ValueError, OverflowError):
        if _ISO_DATE.match(str(text)):
            return datetime.fromisoformat(str(text)).timestamp()
    for pattern, layout in _DATES:
        if found := re.fullmatch(pattern, str(text).strip()):
            with contextlib.suppress(ValueError, OverflowError):
                day = f"{found['year']} {found['month']} {found['day']} {found['clock']}"
                return _in_zone(datetime.strptime(day, f"%Y {layout} %d %H:%M:%S"), found["zone"])
    return None


def _in_zone(clock: datetime, name: str | None) -> float | None:
    if name and name not in _AMBIGUOUS_ZONES and (zone := fixed_zone(name)):
        return clock.replace(tzinfo=zone).timestamp()
    return clock.timestamp() if name is None or name in time.tzname else None
