"""Which schedulers run, and how far each recurring job has been dealt with."""

from collections.abc import Mapping, Sequence
from enum import Enum

from msgspec import Struct

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import to_bytes, to_text

_ANNOUNCE = Script("announce")
_FIRE = Script("fire")


class Firing(Enum):
    FIRED = b"fired"
    TAKEN = b"taken"
    OVERLAPS = b"overlaps"


class Record(Struct, frozen=True):
    last_tick: int | None
    last_id: str | None
    is_removed: bool


def announce(store: Store, scheduler: str, entries: bytes, rhythms: Mapping[str, str]) -> list[int]:
    """Returns for each of `rhythms` the second up to which it owes no run."""
    pairs = (value for pair in rhythms.items() for value in pair)
    return list(store.run(_ANNOUNCE, to_bytes(scheduler), entries, *pairs))


def leave(store: Store, scheduler: str) -> None:
    store.call("ZREM", store.own_key("schedulers"), to_bytes(scheduler))
    store.call("DEL", store.own_key(f"scheduler:{scheduler}"))


def fire(store: Store, name: str, tick: int, may_overlap: bool, job: NewJob | None) -> Firing:
    """With no `job`, as when a hook cancelled it, the tick is only used up."""
    described = (job.queue, job.id, outgoing.payload(job)) if job else ("", "", "")
    return Firing(store.run(_FIRE, name, tick, int(may_overlap), *described))


def schedulers(store: Store) -> dict[str, bytes]:
    """The schedulers that are running, each with its entries as JSON."""
    names = list(map(to_text, store.call("ZRANGE", store.own_key("schedulers"), 0, -1)))
    entries = store.pipeline([("GET", store.own_key(f"scheduler:{name}")) for name in names])
    return {name: text for name, text in zip(names, entries, strict=True) if text}


def records(store: Store, names: Sequence[str]) -> list[Record]:
    rows = store.pipeline(
        [("HMGET", store.own_key(f"cron:{name}"), "last", "id", "removed") for name in names]
    )
    return [
        Record(last and int(last), job_id and job_id.decode(), bool(removed))
        for last, job_id, removed in rows
    ]


def set_removed(store: Store, name: str, is_removed: bool) -> None:
    key = store.own_key(f"cron:{name}")
    store.call(*(("HSET", key, "removed", 1) if is_removed else ("HDEL", key, "removed")))
