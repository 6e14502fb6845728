"""php-resque-scheduler's keys."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from pyresque.store.gateway import Store
from pyresque.store.link import Argument
from pyresque.store.producing import status_key
from pyresque.store.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import digest

_DUE = Script("due")
_PROMOTE = Script("promote")
_REMOVE = Script("remove_delayed")


class Due(Struct, frozen=True):
    now: float
    warning: bytes | None
    lists: list[tuple[bytes, list[bytes]]]
    """A timestamp and the first of its items, oldest first."""


class WrongType(Exception):
    def __init__(self, key: str) -> None:
        self.key = key


def due(store: Store) -> Due:
    now, warning, lists = store.run(_DUE)
    return Due(now / 1000, warning, lists)


def promote(
    store: Store, second: bytes, items: Sequence[bytes], made: Iterable[NewJob | bytes]
) -> bool:
    """Swap `items` for the jobs and failure records `made` of them, if they are still there."""
    runs: list[Argument] = []
    for queue, group in groupby(made, lambda one: one.queue if isinstance(one, NewJob) else None):
        run = list(group)
        values = [outgoing.payload(one) if isinstance(one, NewJob) else one for one in run]
        tracked = [status_key(store, one) for one in run if isinstance(one, NewJob) and one.track]
        runs += [f"queue:{queue}" if queue else "failed", len(run), *values, len(tracked), *tracked]
    is_done, *unusable = store.run(_PROMOTE, second, len(items), digest(b"\n".join(items)), *runs)
    if unusable:
        raise WrongType(unusable[0].decode())
    return bool(is_done)


def remove(store: Store, spellings: Sequence[bytes], second: int | None) -> int:
    if second is not None:
        return int(store.run(_REMOVE, len(spellings), *spellings, second))
    removed, after = 0, b"-inf"
    schedule = store.key("delayed_queue_schedule")
    while page := store.call(
        "ZRANGEBYSCORE", schedule, after, "+inf", "WITHSCORES", "LIMIT", 0, 100
    ):
        removed += store.run(_REMOVE, len(spellings), *spellings, *page[::2])
        after = b"(" + page[-1]
    return removed
