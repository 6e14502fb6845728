"""Which schedulers run, and how far each recurring job has been dealt with."""

from collections.abc import Mapping
from enum import Enum

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import to_bytes

_ANNOUNCE = Script("announce")
_FIRE = Script("fire")


class Firing(Enum):
    FIRED = b"fired"
    TAKEN = b"taken"
    OVERLAPS = b"overlaps"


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
