"""Taking back jobs that have not started, wherever they wait."""

import math
import re
from collections.abc import Callable, Mapping

from pyresque.errors import InvalidPayload
from pyresque.lifecycle import Verdict
from pyresque.store import places, queues, statuses
from pyresque.store.base import Store
from pyresque.store.places import Page, Place, Walk
from pyresque.wire import outgoing, phpjson
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import Payload, class_key, parse
from pyresque.wire.records import to_bytes
from pyresque.wire.trace_context import without_trace

Matcher = Callable[[bytes], bool]
"""Says whether a payload is one of those that are meant."""


def matcher(filters: Mapping[str, object]) -> Matcher:
    """`filters` has any of `class_name`, `id` and `args`."""
    for name in ("id", "class_name") if len(filters) == 1 else ("id",):
        if filters.get(name, "any") in (None, ""):
            hint = " A plain delayed job has no id until it is due." if name == "id" else ""
            raise ValueError(f"{name} is {filters[name]!r}, so it names no job.{hint}")
    job_id = str(filters.get("id", ""))
    name = class_key(str(filters.get("class_name") or ""))
    args = phpjson.decode(phpjson.encode(filters.get("args"), "args")) or {}
    is_wanted = _by_payload(
        lambda payload: (
            (not job_id or payload.id == job_id)
            and (not name or class_key(payload.class_name) == name)
            and ("args" not in filters or args in (payload.args, without_trace(payload.args)))
        )
    )
    spelling = id_spelling(job_id)
    return lambda raw: spelling in raw and is_wanted(raw)


def id_spelling(job_id: str) -> bytes:
    """A part that JSON spells in one way. Looking for it is much quicker than decoding."""
    parts: list[bytes] = re.findall(rb"[\w-]*", to_bytes(job_id))
    return max(parts, key=len)


def id_prefix_matcher(start: str) -> Matcher:
    """For the ids that begin with `start`, which must be spelled the same in JSON."""
    spelling = start.encode()
    is_wanted = _by_payload(lambda payload: (payload.id or "").startswith(start))
    return lambda raw: spelling in raw and is_wanted(raw)


def remove_matching(store: Store, queue: str, matches: Matcher) -> int:
    def is_its_item(item: bytes) -> bool:
        return matches(item) and str(parse(item).fields.get("queue")) == queue

    count = _remove_delayed_items(store, is_its_item)
    count += _remove_outside_queue(store, queue, matches, matches)
    count += _remove_from(store, Place.QUEUED, queue, matches)
    # A worker may have blocked or retried a job before the search of the queue reached it.
    while late := _remove_outside_queue(store, queue, matches, matches):
        count += late + _remove_from(store, Place.QUEUED, queue, matches)
    return count


def _remove_from(store: Store, place: Place, queue: str, matches: Matcher) -> int:
    name = to_bytes(queue)

    def is_wanted(page: Page, at: int) -> bool:
        its_queue, raw = page.job(at)
        return its_queue == name and matches(raw)

    return places.remove_matching(
        store, Walk(store, [place], queue=name), is_wanted, Verdict.REMOVED
    )


def clear(store: Store, queue: str, *, should_forget: bool) -> int:
    """Remove the queued and the blocked jobs, and those that await a retry."""
    count = _remove_outside_queue(store, queue, lambda _: True, _is_retry)
    count += queues.clear(store, queue, should_forget=should_forget)
    if late := _remove_outside_queue(store, queue, lambda _: True, _is_retry):
        count += late + queues.clear(store, queue, should_forget=should_forget)
    return count


def count_retries(store: Store, queue: str) -> int:
    name = to_bytes(queue)
    retries = Walk(store, [Place.SCHEDULED]).matching(_is_retry)
    return sum(page.job(at)[0] == name for page, at in retries)


def remove_delayed(store: Store, job: NewJob, at: float | None) -> int:
    """Remove the plain delayed jobs that equal `job`. As in PHP, it is bytes that are compared."""
    spellings = {job.encoded_args, *([b"[null]"] if job.encoded_args == b"[[]]" else [])}
    items = {outgoing.delayed_item(job.queue, job.class_name, args) for args in spellings}
    second = None if at is None else math.ceil(at)
    name = outgoing.encoded_name(job.class_name)
    starts = tuple(b'{"class":%b,"args":%b,' % (name, args) for args in spellings)

    def is_plain_but_for_meta(page: Page, index: int) -> bool:
        """A delayed job that has `meta`, such as a trace, is stored as a scheduled one."""
        queue, raw = page.job(index)
        return (
            raw.startswith(starts)
            and queue == to_bytes(job.queue)
            and second in (None, math.ceil(page.due(index)))
            and "pyresque" not in (payload := parse(raw)).fields
            and "meta" in payload.fields
            and not statuses.read(store, str(payload.id), payload.status_prefix)
        )

    only = None if second is None else [b"%d" % second]
    count = _remove_delayed_items(store, items.__contains__, only)
    walk = Walk(store, [Place.SCHEDULED])
    return count + places.remove_matching(store, walk, is_plain_but_for_meta, Verdict.REMOVED)


def _remove_delayed_items(store: Store, matches: Matcher, only: list[bytes] | None = None) -> int:
    walk = Walk(store, [Place.DELAYED], only=only)
    return places.remove_matching(
        store, walk, lambda page, at: matches(page.entries[at]), Verdict.REMOVED
    )


def _remove_outside_queue(
    store: Store, queue: str, is_blocked: Matcher, is_scheduled: Matcher
) -> int:
    """This comes before the queue itself, as removing a blocked job may give the next its turn."""
    count = _remove_from(store, Place.BLOCKED, queue, is_blocked)
    return count + _remove_from(store, Place.SCHEDULED, queue, is_scheduled)


def _by_payload(is_wanted: Callable[[Payload], bool]) -> Matcher:
    def matches(raw: bytes) -> bool:
        try:
            return is_wanted(parse(raw))
        except InvalidPayload:
            return False

    return matches


_is_retry = _by_payload(lambda payload: payload.has_run)
