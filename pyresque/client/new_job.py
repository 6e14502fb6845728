"""Building a new job from a caller's arguments and options."""

from collections.abc import Mapping
from datetime import datetime
from typing import TypedDict, Unpack

from pyresque.jobs.limits import work_key
from pyresque.jobs.options import check_types
from pyresque.timing import Duration, seconds
from pyresque.wire import outgoing, phpjson, retry
from pyresque.wire.outgoing import NewJob

Moment = float | datetime


class Options(TypedDict, total=False):
    track: bool
    status_prefix: str
    retry: retry.RetrySpec
    unique: bool
    unique_key: str
    front: bool
    bundle: bool | Mapping[str, object]
    """Send in ResqueBundle's form, with these `kernel.*` arguments if a map."""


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
    check_types({**options, "at": at, "delay": delay})
    unique, key = options.get("unique", False), options.get("unique_key")
    if key and not unique:
        raise ValueError("unique_key= needs unique=.")
    if key:
        [sent] = phpjson.decode(outgoing.encode_args(args))
        key = work_key(key, sent if isinstance(sent, dict) else {})
    plan = retry.schedule(options["retry"]) if "retry" in options else None
    if bundle := options.get("bundle"):
        kernel = bundle if isinstance(bundle, Mapping) else {}
        class_name, args = outgoing.bundled(class_name, args, kernel, plan)
        plan = None
    if args is None and (at is not None or delay is not None):
        args = []  # PHP's default for a delayed job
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
        unique_key=key,
        front=options.get("front", False),
    )


def timestamp(moment: Moment) -> float:
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            raise ValueError("The datetime has no time zone. Use datetime.now(UTC), for example.")
        return moment.timestamp()
    if isinstance(moment, str):
        raise TypeError(f"Expected a Unix time or a datetime, not {moment!r}.")
    return seconds(moment)
