"""Deleting the failure records that `[failed]` in pyresque.toml does not keep."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta, timezone

from pyresque.config import Retention
from pyresque.display import counted, duration
from pyresque.errors import InvalidPayload
from pyresque.jobs.record_dates import moment
from pyresque.process.outage import Outage
from pyresque.store import failed
from pyresque.store.base import Store
from pyresque.store.places import Place, Position, Walk
from pyresque.wire.payload import parse
from pyresque.wire.records import FailureRecord

log = logging.getLogger("pyresque")

_LOOK_EVERY = 2
_REST_FACTOR = 200
"""A search that takes a second to get past undated records is repeated after so many seconds."""
_LAST_ZONE = timezone(timedelta(hours=-12))
"""A date without a zone is read in this one, so that no record is taken for older than it is."""
_MOST_CLASSES_NAMED = 5


class Trimmer:
    """Any number of them may work at once, as a script decides what each deletion takes."""

    def __init__(self, store: Store, outage: Outage, retention: Retention) -> None:
        self._store = store
        self._outage = outage
        self._retention = retention
        self._count_due = self._age_due = 0.0
        self._position = 0
        self._time_skipping = 0.0

    def step(self, now: float) -> float:
        """`now` is by Redis's clock. Returns 0 if there is more to do at once."""
        max_age, max_count = self._retention.max_age, self._retention.max_count
        if max_age and time.monotonic() >= self._age_due:
            # Of two clocks the earlier counts, so that one which jumps ahead deletes nothing.
            self._delete_old(min(now, time.time()), max_age)
        elif max_count and time.monotonic() >= self._count_due:
            self._delete_excess(max_count)
        else:
            return math.inf
        return 0

    def _delete_excess(self, max_count: int) -> None:
        deleted, warning = failed.trim(self._store, max_count)
        self._outage.warn(warning)
        _log(deleted, f"to keep the newest {max_count:,}")
        if not deleted:
            self._count_due = time.monotonic() + _LOOK_EVERY

    def _delete_old(self, now: float, max_age: float) -> None:
        """The list is in order of failure, so the search ends where the records are young."""
        began, start = time.monotonic(), Position(Place.FAILED, b"", first := self._position)
        walk = Walk(self._store, [Place.FAILED], is_forward=True, start=start)
        page = next((one.entries for one in walk), [])
        dates = [moment(FailureRecord.parse(raw).failed_at, _LAST_ZONE) or math.inf for raw in page]
        if old := [raw for raw, date in zip(page, dates, strict=True) if date < now - max_age]:
            deleted = failed.delete(self._store, first, first + len(page) - 1, old)
            _log(deleted, f"older than {duration(max_age)}")
            return
        self._position += len(page)
        self._time_skipping += time.monotonic() - began
        # A date in the future is from a wrong clock, and says nothing about the records after it.
        if not page or min(dates) <= now:
            self._age_due = time.monotonic() + max(_LOOK_EVERY, self._time_skipping * _REST_FACTOR)
            self._position, self._time_skipping = 0, 0


def _class_name(record: FailureRecord) -> str:
    try:
        return parse(bytes(record.payload)).class_name[:100]
    except InvalidPayload:
        return "(damaged record)"


def _log(deleted: Sequence[bytes], reason: str) -> None:
    if not deleted:
        return
    read = list(map(FailureRecord.parse, deleted))
    classes = Counter(map(_class_name, read))
    named = [f"{count} of {name}" for name, count in classes.most_common(_MOST_CLASSES_NAMED)]
    dates = [int(date) for record in read if (date := moment(record.failed_at))]
    log.info(
        "Deleted %s %s: %s%s%s",
        counted(len(deleted), "failure record"),
        reason,
        ", ".join(named),
        " and others" if len(classes) > len(named) else "",
        f", from {_date(min(dates))} to {_date(max(dates))}" if dates else "",
    )


def _date(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))
