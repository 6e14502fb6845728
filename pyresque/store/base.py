"""The store: a namespace on one Redis, safe to share between threads and across forks."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypedDict, TypeVar

from pyresque.errors import StoreError
from pyresque.settings import Settings
from pyresque.store.keys import Keys
from pyresque.store.redis import probe
from pyresque.store.redis.connection import Connection
from pyresque.store.redis.replication import MasterChanged
from pyresque.store.redis.scripts import Argument, Script
from pyresque.wire.records import to_bytes

T = TypeVar("T")

WRITES = re.compile(
    r"'[A-Z]*(SET|ADD|DEL|REM|PUSH|POP|MOVE|INCR|TRIM|EXPIRE|APPEND|UNLINK|RENAME|PERSIST)[A-Z]*'"
)
"""Finds a command that writes, in a script or in the `repr` of its name. A test keeps it true."""


class Stretch(TypedDict):
    """The entries of a list that matched, and the indexes between which they were."""

    first: int
    last: int
    entries: list[bytes]


class Store:
    is_read_only: ClassVar[bool] = False
    """Set by `pyresque run` for all stores, as its job may make clients of its own."""

    def __init__(
        self, settings: Settings, timeout: float = 10, *, is_checked: bool = False
    ) -> None:
        """`is_checked` if another process has just passed `check_server`."""
        self.backend = settings.backend
        self.namespace = to_bytes(settings.namespace)
        self.keys = Keys(self.namespace)
        self._timeout = timeout
        self._idle: list[Connection] = []
        self._pid = os.getpid()
        self._is_checked = is_checked

    def connection(self, *, confirms: bool = True) -> Connection:
        """A connection for the caller alone. With Sentinel, it `confirms` each request."""
        return Connection(self.backend, self.namespace, self._timeout, confirms)

    def call(self, *command: Argument) -> Any:
        if self.is_read_only:
            _refuse_writes(repr(command[0]))
        return self._on_connection(Connection.call, *command)

    def run(self, script: Script, /, **args: Any) -> Any:
        if self.is_read_only:
            _refuse_writes(script.source.decode())
        elif not self._is_checked:
            self.check_server()
        return script.parse_reply(self._on_connection(Connection.run, *script.request(**args)))

    def check_server(self) -> None:
        """Raises ConfigurationError if our scripts cannot work on it."""
        self._on_connection(probe.check, self.backend, self.keys)
        self._is_checked = True

    def pipeline(self, commands: Sequence[tuple[Argument, ...]]) -> list[Any]:
        if self.is_read_only:
            _refuse_writes(repr([command[0] for command in commands]))
        return self._on_connection(Connection.pipeline, commands)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _on_connection(self, use: Callable[..., T], *args: object) -> T:
        if self._pid != os.getpid():
            self.close()
            self._pid = os.getpid()
        try:
            connection = self._idle.pop()
            connection.close_if_stale()
        except IndexError:
            connection = self.connection()
        try:
            try:
                reply = use(connection, *args)
            except MasterChanged:  # the new master never got the request, so it is safe to repeat
                reply = use(connection, *args)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return reply


def _refuse_writes(code: str) -> None:
    if WRITES.search(code):
        raise StoreError("This call writes to Redis, in which `pyresque run` changes nothing.")


def pair(first: bytes, second: bytes) -> bytes:
    """Joins any bytes so that `unpair` can part them again, here or in Lua."""
    return b"%d:%b%b" % (len(first), first, second)


def unpair(both: bytes) -> tuple[bytes, bytes]:
    length, _, rest = both.partition(b":")
    return rest[: int(length)], rest[int(length) :]


def as_dict(reply: Sequence[Any]) -> dict[bytes, Any]:
    """For a reply in which names and values take turns, as in that of HGETALL."""
    return dict(zip(reply[::2], reply[1::2], strict=True))


def count_of(value: bytes | None) -> int:
    """A counter that is missing or damaged reads 0."""
    return int(value) if value and value.isdigit() else 0
