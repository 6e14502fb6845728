"""Queues, with the jobs that locks and rate limits keep out of them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, structs

from pyresque.admin.jobs import JobInfo, describe
from pyresque.admin.pauses import Pauses
from pyresque.store import limits, queues, server
from pyresque.store.base import Store
from pyresque.store.limits import BlockedJob
from pyresque.wire.records import to_bytes, to_text


class QueueInfo(Struct, frozen=True):
    name: str
    size: int
    blocked: int
    """Its jobs that wait for a lock or a rate limit. They are not part of `size`."""
    age: float | None
    """Seconds for which its oldest job, queued or blocked, has waited, if the payload says."""
    paused_since: int | None = None
    php_workers: list[str] = []
    """While it is paused, the PHP workers that go on taking its jobs."""


class BlockedKey(Struct, frozen=True):
    """The jobs of one queue that wait for one lock or rate limit."""

    key: str
    queue: str
    jobs: int
    age: float | None


def all_queues(store: Store) -> list[QueueInfo]:
    paused = {pause.queue: pause for pause in Pauses(store).all()}
    names, now = sorted({*queues.names(store), *paused}), server.now(store)
    blocked_ages: dict[str, float] = {}
    for key in blocked_keys(store):
        if key.age is not None:
            blocked_ages[key.queue] = max(key.age, blocked_ages.get(key.queue, 0))
    found = []
    for name, (size, blocked, since) in zip(names, queues.sizes(store, names), strict=True):
        ages = [age for age in (_age(since, now), blocked_ages.get(name)) if age is not None]
        info = QueueInfo(name, size, blocked, max(ages, default=None))
        if pause := paused.get(name):
            info = structs.replace(info, paused_since=pause.since, php_workers=pause.php_workers)
        found.append(info)
    return found


def blocked_keys(store: Store) -> list[BlockedKey]:
    now, found = server.now(store), []
    for wait_list in limits.wait_lists(store):
        key = to_text(wait_list.limit)
        if wait_list.queue is not None:
            age = _age(wait_list.first_queued_at, now)
            found.append(BlockedKey(key, to_text(wait_list.queue), wait_list.length, age))
            continue
        counts, first = Counter[bytes](), dict[bytes, BlockedJob]()
        for job in limits.jobs_in(store, wait_list.limit):
            counts[job.queue] += 1
            first.setdefault(job.queue, job)
        for queue, count in counts.items():
            age = _age(_describe(first[queue]).queued_at, now)
            found.append(BlockedKey(key, to_text(queue), count, age))
    return found


def peek(store: Store, queue: str, limit: int, offset: int) -> list[JobInfo]:
    """The queued jobs in their order, and then the blocked ones."""
    items = queues.items(store, queue, offset, offset + limit - 1) if limit > 0 else []
    jobs = [describe(raw, queue) for raw in items]
    if len(jobs) < limit:
        skip = max(offset - queues.size(store, queue), 0)
        blocked = limits.blocked_jobs(store, to_bytes(queue))
        jobs += map(_describe, islice(blocked, skip, skip + limit - len(jobs)))
    return jobs


def blocked_jobs(store: Store, key: str, offset: int) -> Iterator[JobInfo]:
    """`key` may leave out its `lock:` or `rate:`."""
    for name in (key, f"lock:{key}", f"rate:{key}"):
        yield from map(_describe, limits.jobs_in(store, to_bytes(name), offset))


def _describe(job: BlockedJob) -> JobInfo:
    return describe(job.raw, to_text(job.queue), to_text(job.limit))


def _age(since: float | None, now: float) -> float | None:
    return None if since is None else max(now - since, 0)
