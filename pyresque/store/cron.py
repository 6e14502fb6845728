"""Which schedulers run, and how far each recurring job has been dealt with."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from pyresque.store.base import Store, count_of
from pyresque.store.constants import TickResult
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import to_bytes, to_text

_ANNOUNCE = Script("cron/announce")
_FIRE = Script("cron/fire")
_RESTORE = Script("cron/restore")
_RUN_NOW = Script("cron/run_now")


class CronState(Struct, frozen=True):
    last_tick: int | None
    last_id: str | None
    is_removed: bool
    last_run: int | None
    skipped: int


def announce(
    store: Store, scheduler: str, entries_json: bytes, schedules: Mapping[str, str]
) -> list[int]:
    """Returns for each of `schedules` the second up to which it owes no run."""
    name, entries = to_bytes(scheduler), list(schedules.items())
    return list(store.run(_ANNOUNCE, scheduler=name, entries_json=entries_json, entries=entries))


def leave(store: Store, scheduler: str) -> None:
    store.call("ZREM", store.keys.schedulers, to_bytes(scheduler))
    store.call("DEL", store.keys.scheduler(scheduler))


def fire(store: Store, name: str, tick: int, may_overlap: bool, job: NewJob | None) -> TickResult:
    """With no `job`, as when a hook vetoed it, the tick is only used up."""
    queue, payload = (job.queue, outgoing.payload(job)) if job else ("", b"")
    args = {"may_overlap": may_overlap, "queue": queue, "payload": payload}
    return TickResult(store.run(_FIRE, name=name, tick=tick, **args).decode())


def run_now(store: Store, name: str, may_overlap: bool, job: NewJob) -> str | None:
    """Returns the id of the last run if that is unfinished, and so nothing was queued."""
    args = {"may_overlap": may_overlap, "queue": job.queue, "payload": outgoing.payload(job)}
    unfinished = store.run(_RUN_NOW, name=name, **args)
    return None if unfinished is None else to_text(unfinished)


def last_entries(store: Store) -> list[bytes]:
    """The entries of each of the last schedulers to run, as JSON."""
    return list(store.call("HVALS", store.keys.last_recurring))


def schedulers(store: Store) -> dict[str, bytes]:
    """The schedulers that are running, each with its entries as JSON."""
    names = list(map(to_text, store.call("ZRANGE", store.keys.schedulers, 0, -1)))
    entries = store.pipeline([("GET", store.keys.scheduler(name)) for name in names])
    return {name: text for name, text in zip(names, entries, strict=True) if text}


def states(store: Store, names: Sequence[str]) -> list[CronState]:
    fields = ("last", "id", "removed", "run", "skipped")
    rows = store.pipeline([("HMGET", store.keys.cron(name), *fields) for name in names])
    found = []
    for last, job_id, removed, run, skipped in rows:
        second, _, its_id = (run or b"").partition(b" ")
        last_run = int(second) if its_id == job_id else None  # 0.1.0 stores only the id
        last_tick, last_id = last and int(last), job_id and job_id.decode()
        found.append(CronState(last_tick, last_id, bool(removed), last_run, count_of(skipped)))
    return found


def remove(store: Store, name: str) -> bool:
    """Returns whether that is a change, as `restore` does."""
    return bool(store.call("HSET", store.keys.cron(name), "removed", 1))


def restore(store: Store, name: str) -> bool:
    return bool(store.run(_RESTORE, name=name))
