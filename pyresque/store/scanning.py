"""Finding the few queues that have jobs among thousands that have none."""

import math
from collections.abc import Container, Sequence

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_WITH_JOBS = Script("scanning/with_jobs")

_SMALLEST_GROUP, _LARGEST_GROUP = 16, 1000


class Scanner:
    """An empty list has no key, so one EXISTS rules out a whole group of queues."""

    def __init__(self, store: Store, queues: Sequence[bytes]) -> None:
        self.rank = {queue: at for at, queue in enumerate(queues)}
        self._store = store
        size = min(max(math.isqrt(len(queues)), _SMALLEST_GROUP), _LARGEST_GROUP)
        self._groups = [queues[at : at + size] for at in range(0, len(queues), size)]
        self._commands = [(b"EXISTS", *map(store.keys.queue, group)) for group in self._groups]

    def with_jobs(self, skipped: Container[bytes], enough: int | None) -> list[bytes]:
        """In their order, without the paused ones. It may stop once it has found `enough`."""
        found: list[bytes] = []
        for group, count in zip(self._groups, self._store.pipeline(self._commands), strict=True):
            if count and len(found) < (enough or math.inf):
                wanted = [queue for queue in group if queue not in skipped]
                found += self._store.run(_WITH_JOBS, queues=wanted)
        return found
