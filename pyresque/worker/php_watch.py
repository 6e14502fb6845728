"""Recording the job of a PHP worker that dies beside us, which php-resque never does."""

import time

from pyresque.process import identity, php_processes
from pyresque.store import sessions
from pyresque.store.base import Store
from pyresque.worker import recovery

_LIST_EVERY = 5


class PhpWatch:
    """It prunes only those that it has seen alive: containers can share a host name but no pids."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pids: dict[str, int] = {}
        self._count = 0
        self._list_at = 0.0

    def step(self, count: int) -> None:
        """`count` is that of all registered workers."""
        if count != self._count or time.monotonic() >= self._list_at:
            self._count, self._list_at = count, time.monotonic() + _LIST_EVERY
            self._list_workers()
        for worker, pid in self._pids.items():
            if not identity.is_running(pid):
                recovery.prune_php_worker(self._store, worker)

    def _list_workers(self) -> None:
        local = list(filter(php_processes.is_local, sessions.worker_ids(self._store)))
        seen, self._pids = self._pids, {}
        for worker, keys in zip(local, sessions.worker_keys(self._store, local), strict=True):
            if worker in seen:
                self._pids[worker] = seen[worker]
            elif not keys.session and (process := php_processes.find(worker)):
                self._pids[worker] = process.pid
