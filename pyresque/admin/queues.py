"""Queues, with the jobs that locks and rate limits keep out of them."""

import heapq
from collections import Counter, defaultdict

from msgspec import Struct, structs

from pyresque.admin.jobs import describe
from pyresque.admin.pauses import Pauses
from pyresque.admin.query import Query
from pyresque.admin.search import Search
from pyresque.lifecycle import JobState
from pyresque.store import limits, queues, server, turns
from pyresque.store.base import Store
from pyresque.wire.records import to_bytes, to_text

_LARGEST_SHOWN = 5


class FairKey(Struct, frozen=True):
    """The jobs of one key of `fair=` that wait for their turns."""

    key: str | None
    """Empty for the jobs that lack the argument, and None for the classes without `fair=`."""
    jobs: int
    age: float | None

    @property
    def label(self) -> str:
        return "(other classes)" if self.key is None else self.key or "(no key)"


class QueueInfo(Struct, frozen=True):
    name: str
    size: int
    """With the jobs that wait for their fair turn."""
    blocked: int
    """Its jobs that wait for a lock or a rate limit. They are not part of `size`."""
    age: float | None
    """Seconds for which its oldest job, queued or blocked, has waited, if the payload says."""
    paused_since: int | None = None
    php_workers: list[str] = []
    """While it is paused, the PHP workers that go on taking its jobs."""
    fair_keys: int = 0
    """How many keys are taking turns."""
    largest_keys: list[FairKey] = []


class BlockedKey(Struct, frozen=True):
    """The jobs of one queue that wait for one lock or rate limit."""

    key: str
    queue: str
    jobs: int
    age: float | None


def all_queues(store: Store, search: Search) -> list[QueueInfo]:
    paused = {pause.queue: pause for pause in Pauses(store).all()}
    names, now = sorted({*queues.names(store), *paused}), server.now(store)
    keys_of = defaultdict[str, list[BlockedKey]](list)
    for key in _blocked_keys(store, search, with_shares=True):
        keys_of[key.queue].append(key)
    found = []
    for name, (size, blocked, since) in zip(names, queues.sizes(store, names), strict=True):
        ages = [_age(since, now), *(key.age for key in keys_of[name])]
        oldest = max((age for age in ages if age is not None), default=None)
        shares = [key for key in keys_of[name] if turns.is_share(to_bytes(key.key))]
        largest = heapq.nlargest(_LARGEST_SHOWN, shares, key=lambda share: share.jobs)
        shown = [
            FairKey(turns.key_of(share.key), share.jobs, share.age)
            for share in _masked(store, search, largest)
        ]
        info = QueueInfo(name, size, blocked, oldest, fair_keys=len(shares), largest_keys=shown)
        if pause := paused.get(name):
            info = structs.replace(info, paused_since=pause.since, php_workers=pause.php_workers)
        found.append(info)
    return found


def blocked_keys(store: Store, search: Search) -> list[BlockedKey]:
    return _masked(store, search, _blocked_keys(store, search, with_shares=False))


def _masked(store: Store, search: Search, keys: list[BlockedKey]) -> list[BlockedKey]:
    """A key is made of a job's arguments, so it is shown as the first job's record has it."""
    reader, found = search.reader(), []
    for blocked in keys:
        if first := limits.first_job(store, to_bytes(blocked.key)):
            job = describe(JobState.BLOCKED, blocked.queue, first.raw)
            shown = reader.for_display(structs.replace(job, blocked_by=blocked.key))
            found.append(structs.replace(blocked, key=shown.blocked_by))
    return found


def _blocked_keys(store: Store, search: Search, *, with_shares: bool) -> list[BlockedKey]:
    now, found = server.now(store), []
    for wait_list in limits.wait_lists(store, with_shares=with_shares):
        key = to_text(wait_list.limit)
        if wait_list.queue is not None:
            age = _age(wait_list.first_queued_at, now)
            found.append(BlockedKey(key, to_text(wait_list.queue), wait_list.length, age))
            continue
        counts, oldest = Counter[str](), {}
        for job in search.filter(Query(blocked_by=key)).jobs():
            counts[job.queue] += 1
            oldest[job.queue] = job
        found += (BlockedKey(key, q, n, _age(oldest[q].job.at, now)) for q, n in counts.items())
    return found


def _age(since: float | None, now: float) -> float | None:
    return None if since is None else max(now - since, 0)
