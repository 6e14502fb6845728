"""With Sentinel, a reply counts only once a failover can no longer undo its request.

Sentinel promotes a replica without telling the old master, which takes writes for some ten seconds
more and then forgets them. So each request is sent as

    ROLE, the request, ROLE, a write, WAIT, ROLE

WAIT tells whether the replicas have it, and the last ROLE whether they are still the same replicas.
The first two give the request's place in the master's stream of writes, which shows after a
failover whether the new master got it.

From Redis 7.2 on, WAIT covers only its connection's writes. But a request may only read what
another has written, as a repeated fetch does. Hence the write that follows it.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.store import best_effort
from pyresque.store.redis.scripts import Argument
from pyresque.store.redis.sentinel import FailoverUnderWay, Master, replica_offsets
from pyresque.wire.dsn import Address

Command = tuple[Argument, ...]

_ROLE: Command = (b"ROLE",)
# It leaves nothing behind, and the first DEL lets it through on a full Redis.
_WRITE_NOTHING = b"""
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])
"""
_WAIT_MS = 50
_WAIT_FOR_LATE_REPLICA = 2
# A replica that we do not wait for can be promoted unnoticed, so the Sentinels are asked as well.
_CHECK_EVERY, _CHECK_WHILE_LACKING_EVERY = 10, 1


class MasterChanged(RedisUnavailable):
    def __init__(self) -> None:
        super().__init__("Sentinel has made another server the master.")


class WouldBlock(StoreError):
    """It takes time to confirm this request. The caller repeats it where it may wait."""


class Confirmer:
    """The requests of one connection to a master."""

    def __init__(
        self,
        master: Master,
        unused_key: bytes,
        write: Callable[[Sequence[Command]], None],
        read: Callable[[], Any],
        close: Callable[[], None],
        find_master: Callable[[frozenset[Address]], Master],
    ) -> None:
        self._write, self._read, self._close, self._find_master = write, read, close, find_master
        self._own_write: Command = (b"EVAL", _WRITE_NOTHING, 1, unused_key)
        self._late: dict[Address, int] = {}
        """Replicas that are not waited for, each until it reaches this offset."""
        self._offsets: dict[Address, int] = {}
        """What each replica had acknowledged when last seen."""
        self._start = self._end = 0
        """The offsets before and after the last request."""
        self._follow(master)

    def send(self, commands: Sequence[Command]) -> None:
        """With `receive`, for a caller that cannot wait, and whose request is safe to repeat."""
        if time.monotonic() >= self._check_at:
            raise WouldBlock
        self._send(commands)

    def receive(self, count: int) -> list[Any]:
        replies = self._read_replies(count)
        if not self._read_confirmation():
            raise WouldBlock
        return replies

    def call(self, commands: Sequence[Command]) -> list[Any]:
        if time.monotonic() >= self._check_at:
            self._check_master()
        self._send(commands)
        replies = self._read_replies(len(commands))
        if not self._read_confirmation():
            self._wait_until_safe()
        return replies

    def _wait_until_safe(self) -> None:
        """A replica is slow, or it has left: either because it is down, or to become the master."""
        deadline = time.monotonic() + _WAIT_FOR_LATE_REPLICA
        while True:
            is_overdue = time.monotonic() >= deadline
            if is_overdue or not self._replicas <= self._offsets.keys():
                try:
                    master = self._find_master(self._replicas)
                except StoreError as error:
                    raise self._unconfirmed(error) from None
                if master.address != self._master.address:
                    return self._confirm_with(master)
                if is_overdue:  # the work must go on without them
                    behind = (one for one, offset in self._offsets.items() if offset < self._end)
                    self._late = dict.fromkeys(behind, self._end)
                    return self._follow(master)
                self._follow(master)
            self._write(self._confirmation())
            if self._read_confirmation():
                return None

    def _send(self, commands: Sequence[Command]) -> None:
        self._write([_ROLE, *commands, _ROLE, self._own_write, *self._confirmation()])

    def _confirmation(self) -> list[Command]:
        return [(b"WAIT", len(self._replicas), _WAIT_MS), _ROLE]

    def _read_replies(self, count: int) -> list[Any]:
        before, *replies, after, _own_write = [self._read() for _ in range(count + 3)]
        if not _is_master(before):  # a replica refuses every write
            self._close()
            raise MasterChanged
        if not _is_master(after):
            raise self._unconfirmed("The master has become a replica.")
        self._start, self._end = before[1], after[1]
        return replies

    def _read_confirmation(self) -> bool:
        acknowledged, role = self._read(), self._read()
        if type(acknowledged) is not int or not _is_master(role):
            raise self._unconfirmed("The master has become a replica.")
        self._offsets = replica_offsets(role)
        if self._late or len(self._offsets) != len(self._replicas):
            self._add_replicas()
        return acknowledged >= len(self._replicas) and self._replicas <= self._offsets.keys()

    def _add_replicas(self) -> None:
        """Those that are new, and those that have caught up."""
        for replica, offset in self._offsets.items():
            if offset >= self._late.get(replica, 0):
                self._late.pop(replica, None)
                self._replicas |= {replica}

    def _follow(self, master: Master) -> None:
        self._master = master
        self._late = {one: offset for one, offset in self._late.items() if one in master.replicas}
        self._replicas = master.replicas.difference(self._late)
        self._check_later()

    def _check_later(self) -> None:
        is_lacking = self._master.lacks_replicas or self._late
        interval = _CHECK_WHILE_LACKING_EVERY if is_lacking else _CHECK_EVERY
        self._check_at = time.monotonic() + interval

    def _check_master(self) -> None:
        try:
            master = self._find_master(self._replicas)
        except FailoverUnderWay:
            self._close()
            raise
        except StoreError as error:
            best_effort.warn("ask the Sentinels", error)
            self._check_later()  # without the Sentinels, the replicas still confirm each request
            return
        if master.address != self._master.address:
            self._close()
            raise MasterChanged
        self._follow(master)

    def _confirm_with(self, successor: Master) -> None:
        """Returns if the new master has the last request."""
        self._close()
        if self._start == self._end:  # it only read, and what it read may be out of date
            raise MasterChanged
        if successor.previous_id == self._master.replication_id:
            if successor.previous_offset >= self._end:
                return
            if successor.previous_offset <= self._start:
                raise MasterChanged
        raise self._unconfirmed(MasterChanged())

    def _unconfirmed(self, reason: object) -> OutcomeUnknown:
        self._close()
        return OutcomeUnknown(
            f"Redis could not confirm the operation, so it may or may not have happened. {reason}"
        )


def _is_master(role: Any) -> bool:
    return type(role) is list and role[0] == b"master"
