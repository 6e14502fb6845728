"""Counting things, and reading what workers of either language show."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from pyresque.store import server
from pyresque.store.gateway import Store
from pyresque.store.pending import unpair
from pyresque.store.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_QUEUE_FACTS = Script("queue_facts")
_ORDER = Script("order")
_EXPIRE_STATUSES = Script("expire_statuses")

_PAGE = 500


class Totals(Struct, frozen=True):
    now: float
    processed: int
    failed: int
    failures: int
    timestamps: int
    waiting: int


class WorkerKeys(Struct, frozen=True):
    shown: bytes
    started: str
    processed: int
    failed: int
    token: str | None
    """Only a Python worker has one."""


def totals(store: Store) -> Totals:
    (seconds, micros), counters, *sizes = store.pipeline(
        [
            ("TIME",),
            ("MGET", store.key("stat:processed"), store.key("stat:failed")),
            ("LLEN", store.key("failed")),
            ("ZCARD", store.key("delayed_queue_schedule")),
            ("ZCARD", store.own_key("waiting")),
        ]
    )
    return Totals(int(seconds) + int(micros) / 1e6, *map(_count, counters), *sizes)


def queue_facts(store: Store, names: Sequence[str]) -> Iterator[tuple[int, int, float | None]]:
    """For each queue, its size, its blocked jobs, and how long its first job has waited."""
    for at in range(0, len(names), _PAGE):
        for size, blocked, age in store.run(_QUEUE_FACTS, *map(to_bytes, names[at : at + _PAGE])):
            yield size, blocked, None if age is None else age / 1000


def worker_keys(store: Store, workers: Sequence[str]) -> list[WorkerKeys]:
    if not workers:
        return []
    forms = ("worker:{}", "worker:{}:started", "stat:processed:{}", "stat:failed:{}")
    tokens = store.call("HMGET", store.own_key("owners"), *map(to_bytes, workers))
    rows = store.pipeline(
        [("MGET", *[store.key(form.format(one)) for form in forms]) for one in workers]
    )
    return [
        WorkerKeys(
            shown or b"",
            to_text(since or b""),
            _count(done),
            _count(failed),
            token and token.decode(),
        )
        for token, (shown, since, done, failed) in zip(tokens, rows, strict=True)
    ]


def held(store: Store, token: str, most: int) -> tuple[int, list[tuple[int, bytes, bytes]]]:
    """How many jobs a worker holds, and the number, queue and payload of the `most` oldest."""
    key = store.own_key(f"held:{token}")
    numbers = sorted(int(field) for field in store.call("HKEYS", key) if field.isdigit())
    oldest = numbers[:most]
    entries = store.call("HMGET", key, *oldest) if oldest else []
    jobs = [(n, *unpair(entry)) for n, entry in zip(oldest, entries, strict=True) if entry]
    return len(numbers), jobs


def order(store: Store, token: str, words: str) -> bool:
    return bool(store.run(_ORDER, token, words))


def expire_statuses(store: Store, before: float) -> int:
    pages = server.scan(store, server.literal(store.namespace) + b"job:*:status")
    return sum(store.run(_EXPIRE_STATUSES, int(before), *keys) for keys in pages if keys)


def _count(value: bytes | None) -> int:
    return int(value) if value and value.isdigit() else 0
