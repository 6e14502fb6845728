"""Recent runs, and the counts and timings of each class."""

from collections.abc import Mapping, Sequence

import msgspec

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire.history import KEPT_RUNS, Run

_RECORD = Script("record")


def record(
    store: Store, runs: Sequence[Run], counted: Sequence[tuple[str, Mapping[str, int]]]
) -> None:
    amounts = [
        value
        for class_name, counts in counted
        for counter, amount in counts.items()
        for value in (class_name, str(counter), amount)
    ]
    store.run(_RECORD, KEPT_RUNS, len(runs), *map(msgspec.json.encode, runs), *amounts)


def recent(store: Store) -> list[Run]:
    """Newest first."""
    entries = store.call("LRANGE", store.own_key("history"), 0, -1)
    return [msgspec.json.decode(entry, type=Run) for entry in entries]


def counters(store: Store) -> dict[str, dict[str, int]]:
    names = list(map(bytes.decode, store.call("ZRANGE", store.own_key("classes"), 0, -1)))
    rows = store.pipeline([("HGETALL", store.own_key(f"timings:{name}")) for name in names])
    return {
        name: dict(zip(map(bytes.decode, row[::2]), map(int, row[1::2]), strict=True))
        for name, row in zip(names, rows, strict=True)
    }


def forget(store: Store, runs: Sequence[Run]) -> int:
    key = store.own_key("history")
    return sum(store.pipeline([("LREM", key, -1, msgspec.json.encode(run)) for run in runs]))
