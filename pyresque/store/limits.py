"""Locks, rate limits and the jobs that they block. `lua/lib/limits.lua` describes the keys.

A limit's name is `lock:KEY`, `rate:KEY` or `hold:KEY`. The shares of `turns.py` are stored as
limits too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from pyresque.lifecycle import Claim, Verdict
from pyresque.store.base import Store, Stretch, count_of, unpair
from pyresque.store.claims import UnknownSession
from pyresque.store.constants import Admission
from pyresque.store.redis.scripts import Script
from pyresque.store.turns import is_share
from pyresque.wire.records import digest, to_bytes, to_text

ADMIT = Script("limits/admit")
_IS_SUPERSEDED = Script("limits/is_superseded")
_RESTART_RATES = Script("limits/restart_rates")
_BLOCK_MANY = Script("limits/block_many")
_REFRESH = Script("limits/refresh")
_REBLOCK = Script("limits/reblock")
_UNBLOCK = Script("limits/unblock")
_REMOVE = Script("limits/remove")
_BEGIN_CHECK = Script("limits/begin_check")
_CONFIRM_RULES = Script("limits/confirm_rules")
_READ = Script("limits/read")
_WAIT_LISTS = Script("limits/wait_lists")

_PAGE = 500


class LimitSize(Struct, frozen=True):
    name: bytes
    count: int
    period_ms: int
    """0 for a lock."""


class WaitList(Struct, frozen=True):
    limit: bytes
    length: int
    queue: bytes | None
    """None if its jobs may be of several queues."""
    first_queued_at: float | None
    fits_rules: bool


class BlockedJob(Struct, frozen=True):
    limit: bytes
    queue: bytes
    raw: bytes


class StalledTurn(Struct, frozen=True):
    """A job whose turn has come is not being claimed, while jobs of other queues wait behind it."""

    limit: bytes
    queue: str
    seconds: float


def admit(
    store: Store,
    session: str,
    claim: Claim,
    serial: int,
    rules: str,
    limits: Iterable[LimitSize],
    hold: bytes = b"",
) -> Admission:
    """`serial` must grow with each request of the session."""
    sizes = [(limit.name, limit.count, limit.period_ms) for limit in limits]
    job = {"session": session, "number": claim.number, "hold": hold, "limits": sizes}
    admission = store.run(ADMIT, serial=serial, rules=rules, **job)
    if admission == Admission.UNKNOWN_SESSION:
        raise UnknownSession
    return Admission(admission)


def block_many(store: Store, queue: bytes, rules: str, jobs: Iterable[Sequence[bytes]]) -> int:
    """`jobs` are payloads from the head of the queue on, each with its first limit and its hold."""
    digests = [(digest(raw), *names) for raw, *names in jobs]
    return int(store.run(_BLOCK_MANY, queue=queue, rules=rules, jobs=digests)) if digests else 0


def refresh(store: Store) -> tuple[bytes | None, list[StalledTurn]]:
    """Returns a warning, if there is one, and the turns that may have to be passed on."""
    reply = store.run(_REFRESH)
    stalled = {(limit, to_text(queue)): ms / 1000 for limit, queue, ms in reply.stalled}
    return reply.warning, [StalledTurn(*turn, seconds) for turn, seconds in stalled.items()]


def refresh_all_soon(store: Store) -> None:
    store.pipeline([("ZADD", store.keys.limits, "XX", 0, name) for name in names(store)])


def names(store: Store) -> list[bytes]:
    """In the order of the alphabet: the shares, the holds, the locks, and the rate limits."""
    return sorted(store.call("ZRANGE", store.keys.limits, 0, -1))


def wait_lists(store: Store, rules: str = "", *, with_shares: bool = True) -> list[WaitList]:
    if not store.call("EXISTS", store.keys.blocked_counts):
        return []
    limits = [name for name in names(store) if with_shares or not is_share(name)]
    found, at = list[WaitList](), 0
    while page := limits[at : at + _PAGE]:
        count, described = store.run(_WAIT_LISTS, rules=rules, limits=page)
        at += count
        found += (
            WaitList(limit, length, queue, max(float(queue_time), 0) or None, bool(fits))
            for limit, length, queue, queue_time, fits in described
        )
    return found


def first_job(store: Store, limit: bytes) -> BlockedJob | None:
    entry = store.call("LINDEX", store.keys.wait_list(limit), 0)
    return _blocked_job(limit, entry) if entry else None


def holders(store: Store, limit: bytes, most: int) -> list[tuple[str, int]]:
    """The session and the claim's number of those that have held a lock the longest."""
    claims = map(unpair, store.call("ZRANGE", store.keys.holders(limit), 0, most - 1))
    return [(to_text(session), int(number)) for session, number in claims]


def next_room(store: Store, limit: bytes) -> float:
    """When a rate limit lets another job start. That may be in the past."""
    count, period = map(count_of, store.call("HMGET", store.keys.limit(limit), "count", "period"))
    start = store.call("ZRANGE", store.keys.holders(limit), -count, -count, "WITHSCORES")
    return (float(start[1]) + period) / 1000 if start else 0


def remove(store: Store, limit: bytes, stretch: Stretch, verdict: Verdict) -> int:
    return int(store.run(_REMOVE, limit=limit, verdict=verdict.value, **stretch))


def reblock(store: Store, limit: bytes, queue: str = "") -> int:
    return int(store.run(_REBLOCK, limit=limit, queue=to_bytes(queue)))


def unblock(
    store: Store, limit: bytes, queue_for: Callable[[BlockedJob], bytes | None]
) -> Iterator[int]:
    """Put each job for which `queue_for` names a queue at the head of it, keeping their order.

    Yields the count of each step.
    """
    # It goes from the tail, as entries shift toward the head when turns are given. The pages
    # overlap for those that shift the other way.
    key, end, overlap = store.keys.wait_list(limit), None, 0
    while end != 0:
        length = store.call("LLEN", key)
        last = (length if end is None else min(end + overlap, length)) - 1
        entries = store.run(_READ, limit=limit, index=last)
        end, overlap = last + 1 - len(entries), len(entries) // 10
        targets = ((entry, queue_for(_blocked_job(limit, entry))) for entry in reversed(entries))
        jobs = [(entry, queue) for entry, queue in targets if queue is not None]
        yield store.run(_UNBLOCK, limit=limit, first=end, last=last, jobs=jobs) if jobs else 0


def begin_check(store: Store, limit: bytes, rules: str) -> None:
    store.run(_BEGIN_CHECK, limit=limit, rules=rules)


def confirm_rules(store: Store, limit: bytes, rules: str, size: LimitSize | None) -> None:
    count, period = (size.count, size.period_ms) if size else ("", "")
    store.run(_CONFIRM_RULES, limit=limit, rules=rules, count=count, period=period)


def wait_lists_of(store: Store, queue: bytes | None) -> list[WaitList]:
    return [one for one in wait_lists(store) if queue is None or one.queue in (None, queue)]


def queue_and_payload(entry: bytes) -> tuple[bytes, bytes]:
    _reserved_lock, job = unpair(entry)
    return unpair(job)


def is_superseded(store: Store, key: bytes, asked_at: float) -> bool:
    return bool(store.run(_IS_SUPERSEDED, digest=key, asked_at=repr(asked_at)))


def restart_rates(store: Store, session: str, jobs: Sequence[tuple[int, bytes]]) -> None:
    """Each job is the number of its claim, and its rate limit."""
    store.run(_RESTART_RATES, session=session, jobs=jobs)


def _blocked_job(limit: bytes, entry: bytes) -> BlockedJob:
    return BlockedJob(limit, *queue_and_payload(entry))
