"""Recent runs, and the counts and timings of each class."""

from collections.abc import Mapping, Sequence

import msgspec

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire.history import KEPT_RUNS, Run

_RECORD = Script("record")


def record(
    store: Store, runs: Sequence[Run], counters: Sequence[tuple[str, Mapping[str, int]]]
) -> None:
    amounts = [
        value
        for class_name, counts in counters
        for counter, amount in counts.items()
        for value in (class_name, str(counter), amount)
    ]
    store.run(_RECORD, KEPT_RUNS, len(runs), *map(msgspec.json.encode, runs), *amounts)
