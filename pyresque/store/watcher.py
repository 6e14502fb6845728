"""Waiting for a job without taking it."""

import selectors
import time
from collections.abc import Callable, Sequence

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.store import best_effort
from pyresque.store.base import Store
from pyresque.store.redis.connection import Connection
from pyresque.timing import Delays

_MOST_WATCHED = 16
_BLOCK_AGAIN_AFTER = 5
_POLL_WITH_SENTINEL_EVERY = 1


class Watcher:
    """`BLMOVE q q LEFT LEFT` returns once `q` has a job, and leaves it there.

    That takes a connection for each queue. Where it cannot serve, the caller is told to poll.
    """

    def __init__(
        self,
        store: Store,
        wakeup_fd: int | None = None,
        key_of: Callable[[bytes], bytes] | None = None,
    ) -> None:
        """With `key_of`, the names are of other lists than queues."""
        self._store = store
        self._key_of = key_of or store.keys.queue
        self._connections: dict[bytes, Connection] = {}
        self._watched: dict[bytes, int] = {}
        self._selector = selectors.DefaultSelector()
        if wakeup_fd is not None:
            self._selector.register(wakeup_fd, selectors.EVENT_READ)
        self._polls_until = 0.0
        self._poll_delays = Delays(0.002, 0.1, factor=1.5)

    def fileno(self) -> int:
        """Readable when `wait` would return at once."""
        return self._selector.fileno()

    def unconnected(self, queues: Sequence[bytes]) -> list[bytes]:
        """Those for which `watch` would first have to connect, which may block."""
        if not self._may_watch(queues):
            return []
        return [queue for queue in queues if queue not in self._connections]

    def connect(self, queues: Sequence[bytes]) -> None:
        """Safe on another thread than `wait`, as it only adds connections."""
        try:
            for queue in self.unconnected(queues):
                (connection := self._store.connection(confirms=False)).open()
                self._connections[queue] = connection
        except StoreError as error:
            self._poll_for_a_while(error)

    def watch(self, queues: Sequence[bytes], was_busy: bool) -> float | None:
        """Watch `queues`. Returns the seconds until the next poll, if they must be polled."""
        self.connect(queues)
        if self._may_watch(queues) and not self.unconnected(queues):
            try:
                for queue in queues:
                    if queue not in self._watched:
                        self._block_on(queue)
                if len(self._connections) > len(queues):
                    for queue in self._connections.keys() - queues:
                        self._forget(queue)
                # After a failover, the watches are on a master that no job will reach.
                return _POLL_WITH_SENTINEL_EVERY if self._store.backend.master else None
            except StoreError as error:
                self._fall_back(error)
        if was_busy:
            self._poll_delays.reset()
        return self._poll_delays.next()

    def wait(self, timeout: float) -> bool:
        """Returns whether `wakeup_fd` is readable."""
        is_woken = False
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                is_woken = True
            elif key.data in self._watched:
                self._selector.unregister(self._watched.pop(key.data))
                try:
                    if self._connections[key.data].receive() == [None]:
                        self._fall_back()  # fakeredis does not block
                except StoreError as error:
                    self._fall_back(error)
        return is_woken

    def close(self) -> None:
        for queue in list(self._connections):
            self._forget(queue)

    def _may_watch(self, queues: Sequence[bytes]) -> bool:
        return len(queues) <= _MOST_WATCHED and time.monotonic() >= self._polls_until

    def _block_on(self, queue: bytes) -> None:
        connection, key = self._connections[queue], self._key_of(queue)
        connection.send((b"BLMOVE", key, key, b"LEFT", b"LEFT", b"0"))
        self._watched[queue] = connection.fileno()
        self._selector.register(connection.fileno(), selectors.EVENT_READ, queue)

    def _forget(self, queue: bytes) -> None:
        if queue in self._watched:
            self._selector.unregister(self._watched.pop(queue))
        self._connections.pop(queue).close()

    def _fall_back(self, error: StoreError | None = None) -> None:
        self.close()
        self._poll_for_a_while(error)

    def _poll_for_a_while(self, error: StoreError | None) -> None:
        """An outage is logged by the next request, and Redis before 6.2 has no BLMOVE."""
        is_outage = isinstance(error, RedisUnavailable | OutcomeUnknown)
        if error and not is_outage and "unknown command" not in str(error):
            best_effort.warn("wait without polling", error)
        self._polls_until = time.monotonic() + _BLOCK_AGAIN_AFTER
