"""Waiting for a job without taking it."""

import contextlib
import selectors
import time
from collections.abc import Sequence

from pyresque.errors import StoreError
from pyresque.store.gateway import Store
from pyresque.store.link import Link

MOST_WATCHED = 16
_QUICKEST_POLL, _SLOWEST_POLL = 0.002, 0.1
_BLOCK_AGAIN_AFTER = 5


class Watcher:
    """`BLMOVE q q LEFT LEFT` returns once `q` has a job, and leaves it there.

    That takes a connection for each queue. Where it cannot serve, the caller is told to poll.
    """

    def __init__(self, store: Store, also: int) -> None:
        self._store = store
        self._links: dict[bytes, Link] = {}
        self._armed: dict[bytes, int] = {}
        self._selector = selectors.DefaultSelector()
        self._selector.register(also, selectors.EVENT_READ)
        self._polls_until = 0.0
        self._poll = _QUICKEST_POLL

    def fileno(self) -> int:
        """Readable when `wait` would return at once."""
        return self._selector.fileno()

    def arm(self, queues: Sequence[bytes], was_busy: bool) -> float | None:
        """Watch `queues`. Returns the seconds until the next poll, if they must be polled."""
        if len(queues) <= MOST_WATCHED and time.monotonic() >= self._polls_until:
            try:
                for queue in queues:
                    if queue not in self._armed:
                        self._block_on(queue)
                if len(self._links) > len(queues):
                    for queue in self._links.keys() - queues:
                        self._forget(queue)
                return None
            except StoreError:
                self._fall_back()
        self._poll = _QUICKEST_POLL if was_busy else min(self._poll * 1.5, _SLOWEST_POLL)
        return self._poll

    def wait(self, timeout: float) -> bool:
        """Returns whether the other descriptor is readable."""
        is_called = False
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                is_called = True
            elif key.data in self._armed:
                self._selector.unregister(self._armed.pop(key.data))
                with contextlib.suppress(StoreError):
                    if self._links[key.data].receive() is not None:
                        continue
                self._fall_back()  # an error, or fakeredis, which does not block
        return is_called

    def close(self) -> None:
        for queue in list(self._links):
            self._forget(queue)

    def _block_on(self, queue: bytes) -> None:
        link = self._links.get(queue) or self._links.setdefault(queue, self._store.link())
        key = self._store.key("queue:") + queue
        link.send((b"BLMOVE", key, key, b"LEFT", b"LEFT", b"0"))
        self._armed[queue] = link.fileno()
        self._selector.register(link.fileno(), selectors.EVENT_READ, queue)

    def _forget(self, queue: bytes) -> None:
        if queue in self._armed:
            self._selector.unregister(self._armed.pop(queue))
        self._links.pop(queue).close()

    def _fall_back(self) -> None:
        self.close()
        self._polls_until = time.monotonic() + _BLOCK_AGAIN_AFTER
