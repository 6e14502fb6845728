"""The latest runs of all workers."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_ADD = Script("history/add_runs")

KEPT = 1000
LONGEST_NAME = 200
"""Of an id, a class or a queue, the history keeps so many characters."""


class Run(Struct, frozen=True, array_like=True, gc=False):
    id: str | None
    class_name: str
    queue: str
    worker: str
    attempt: int
    started: float
    duration: float
    outcome: str
    """A `Verdict`."""


def add(store: Store, runs: Sequence[Run]) -> None:
    store.run(_ADD, most=KEPT, runs=list(map(msgspec.json.encode, runs)))


def recent(store: Store) -> list[Run]:
    """Newest first."""
    entries = store.call("LRANGE", store.keys.history, 0, -1)
    return [msgspec.json.decode(entry, type=Run) for entry in entries]


def forget(store: Store, runs: Sequence[Run]) -> int:
    key = store.keys.history
    return sum(store.pipeline([("LREM", key, -1, msgspec.json.encode(run)) for run in runs]))
