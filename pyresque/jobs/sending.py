"""Building new jobs and handing them over, without knowing where they go."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Protocol, TypedDict, Unpack

from pyresque.wire import outgoing, retry
from pyresque.wire.outgoing import NewJob

Moment = float | datetime
Duration = float | timedelta

_LAST_MOMENT = 253_402_300_799  # 9999-12-31. Beyond it, the number is likely milliseconds.


class Options(TypedDict, total=False):
    track: bool
    status_prefix: str
    retry: retry.RetrySpec
    unique: bool
    bundle: bool | Mapping[str, object]
    """Send in ResqueBundle's form, with these `kernel.*` arguments if a map."""


class Sender(Protocol):
    def send(self, jobs: Sequence[NewJob]) -> list[str | None]:
        """For each job, its id; None if a hook cancelled it, or if it has none until it is due."""


default_sender: Callable[[], Sender]
"""Set by the client, which stands above this package."""

Diversion = Callable[[Sender, Sequence[NewJob]], None]
diversion: ContextVar[Diversion | None] = ContextVar("pyresque.diversion", default=None)
"""While set, it takes the jobs that would be sent."""


@contextmanager
def diverted(to: Diversion | None) -> Iterator[None]:
    token = diversion.set(to)
    try:
        yield
    finally:
        diversion.reset(token)


def new_job(
    queue: str,
    class_name: str,
    args: object,
    at: Moment | None = None,
    delay: Duration | None = None,
    **options: Unpack[Options],
) -> NewJob:
    if not (queue and class_name and type(queue) is str and type(class_name) is str):
        raise ValueError("A job needs a queue and a class, each a string that is not empty.")
    outgoing.encoded_name(queue)
    outgoing.encoded_name(class_name)
    if not options and at is None and delay is None:
        return NewJob(queue, class_name, args, outgoing.encode_args(args), outgoing.new_id())

    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is not an option. A job's arguments go in args.")
    if at is not None and delay is not None:
        raise ValueError("Give either at or delay, not both.")
    plan = retry.schedule(options["retry"]) if "retry" in options else None
    if bundle := options.get("bundle"):
        kernel = bundle if isinstance(bundle, Mapping) else {}
        class_name, args = outgoing.bundled(class_name, args, kernel, plan)
        plan = None
    if args is None and (at is not None or delay is not None):
        args = []  # PHP's default for a delayed job
    unique = options.get("unique", False)
    prefix = options.get("status_prefix", "")
    outgoing.encoded_name(prefix)
    return NewJob(
        queue,
        class_name,
        args,
        outgoing.encode_args(args),
        outgoing.new_id(),
        track=options.get("track", False) or unique,
        status_prefix=prefix,
        retry=plan,
        at=None if at is None else timestamp(at),
        delay=None if delay is None else seconds(delay),
        unique=unique,
    )


def timestamp(moment: Moment) -> float:
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            raise ValueError("The datetime has no time zone. Use datetime.now(UTC), for example.")
        return moment.timestamp()
    return seconds(moment)


def seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, bool) or not isinstance(duration, int | float):
        raise TypeError(f"Expected a number of seconds, not {duration!r}.")
    if not math.isfinite(duration) or abs(duration) > _LAST_MOMENT:
        raise ValueError(f"{duration!r} seconds is out of range.")
    return duration
