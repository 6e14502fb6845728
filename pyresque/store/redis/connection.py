"""One connection to Redis, on which no command is ever sent twice behind the caller's back."""

import mmap
import select
import socket
import ssl
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import hiredis

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.store.keys import Keys
from pyresque.store.redis.bundling import MOST_ARGUMENTS, bundled, pack
from pyresque.store.redis.connecting import Opened, connect
from pyresque.store.redis.replication import Command, Confirmer
from pyresque.store.redis.scripts import Argument, Request, Script
from pyresque.store.redis.sentinel import Master
from pyresque.wire.dsn import Address, Backend

_INCOMPLETE = object()
_BUFFER_SIZE = 256 * 1024


class ScriptMissing(RedisUnavailable):
    pass


class KeysMoved(RedisUnavailable):
    pass


class RequestTooLarge(StoreError):
    """Redis would not even read the request, and never will."""


class Connection:
    """redis-py only opens it. Its own sending and reading would take a tenth of each job's time."""

    _socket: socket.socket
    _reader: hiredis.Reader
    _opened: Opened

    def __init__(self, backend: Backend, namespace: bytes, timeout: float, confirms: bool) -> None:
        self.is_open = False
        self.is_hot = False
        """Leave timeouts to the kernel, which is faster. Each signal then starts them anew."""
        self._backend = backend
        self._namespace = namespace
        self._timeout = timeout
        self._confirms = confirms
        self._confirmer: Confirmer | None = None
        self._unanswered = 0
        # Unlike a bytearray, this takes memory only as it is used.
        self._buffer: Any = mmap.mmap(-1, _BUFFER_SIZE, mmap.MAP_PRIVATE)

    def open(self) -> None:
        self._opened = connect(self._backend, self._namespace, self._timeout)
        self._socket, self.is_open = self._opened.socket, True
        self._reader = hiredis.Reader(notEnoughData=_INCOMPLETE)
        self._socket.settimeout(self._timeout)  # it may have been opened with a shorter one
        if self.is_hot and type(self._socket) is socket.socket:
            _leave_timeout_to_kernel(self._socket, self._timeout)
        self._confirmer = None
        if (master := self._opened.master) and self._confirms:
            self._confirmer = Confirmer(
                master,
                Keys(self._namespace).none,
                self._write,
                self._read,
                self.close,
                self._find_master,
            )

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._opened.disconnect()

    def close_if_stale(self) -> None:
        """Notice that Redis hung up before sending, when it is still safe to start again."""
        if self.is_open:
            poller = select.poll()
            poller.register(self._socket, select.POLLIN)
            if poller.poll(0):
                self.close()

    def send(self, *commands: Command) -> None:
        """With `receive`, for requests that are safe to repeat. Neither waits for a failover."""
        if not self.is_open:
            self.open()
        self._unanswered = len(commands)
        if self._confirmer:
            self._confirmer.send(commands)
        else:
            self._write(commands)

    def send_scripts(self, requests: Iterable[Request]) -> None:
        commands = []
        for script, args in requests:
            code, args = (script, args) if len(args) <= MOST_ARGUMENTS else bundled(script, args)
            commands.append((b"EVALSHA", code.sha, b"1", self._namespace, *args))
        self.send(*commands)

    def receive(self) -> list[Any]:
        """A reply for each command of the last `send`."""
        if self._confirmer:
            return self._checked(self._confirmer.receive(self._unanswered))
        return self._checked([self._read() for _ in range(self._unanswered)])

    def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        if not self.is_open:
            self.open()
        if self._confirmer:
            return self._checked(self._confirmer.call(commands))
        self.send(*commands)
        return self.receive()

    def call(self, *command: Argument) -> Any:
        try:
            return self.pipeline([command])[0]
        except KeysMoved:  # it did not run, and a new connection finds the new owner
            return self.pipeline([command])[0]

    def run(self, script: Script, args: Sequence[Argument]) -> Any:
        code, args = (script, args) if len(args) <= MOST_ARGUMENTS else bundled(script, args)
        try:
            return self.call(b"EVALSHA", code.sha, b"1", self._namespace, *args)
        except ScriptMissing:
            return self.call(b"EVAL", code.source, b"1", self._namespace, *args)

    def _checked(self, replies: list[Any]) -> list[Any]:
        for reply in replies:
            if type(reply) is hiredis.ReplyError:
                raise self._after_refusal(str(reply))
        return replies

    def _find_master(self, known_replicas: frozenset[Address]) -> Master:
        opened = connect(self._backend, self._namespace, self._timeout, known_replicas)
        opened.disconnect()
        assert opened.master
        return opened.master

    def _write(self, commands: Sequence[Command]) -> None:
        packed = b"".join(map(pack, commands))
        try:
            self._socket.sendall(packed)
        except (ConnectionError, ssl.SSLEOFError):
            while True:  # Redis may have said why it hung up. Either way, this ends by raising.
                self._read()
        except BaseException as error:
            raise self._after_lost_reply(error) from None

    def _read(self) -> Any:
        try:
            while (reply := self._reader.gets()) is _INCOMPLETE:
                if not (size := self._socket.recv_into(self._buffer)):
                    raise ConnectionResetError("Connection closed by server.")
                self._reader.feed(self._buffer, 0, size)
        except BaseException as error:
            raise self._after_lost_reply(error) from None
        if type(reply) is hiredis.ReplyError and str(reply).startswith("ERR Protocol error"):
            self.close()
            raise RequestTooLarge(
                f"Redis at {self._backend} refused a request as too large ({str(reply)[4:]})."
            )
        return reply

    def _after_lost_reply(self, error: BaseException) -> BaseException:
        self.close()  # the reply may still be on its way
        if not isinstance(error, OSError | hiredis.ProtocolError):
            return error
        return OutcomeUnknown(
            f"Redis at {self._backend} did not answer, so the operation may or may not have "
            f"happened: {error}"
        )

    def _after_refusal(self, message: str) -> StoreError:
        code, where = message.partition(" ")[0], f"Redis at {self._backend}"
        if code == "NOSCRIPT":
            return ScriptMissing("Redis has lost a script.")
        self.close()  # after a failover, a new connection leads to the right server
        if code == "MOVED":
            return KeysMoved(f"{where} no longer owns the keys.")
        if code in ("ASK", "TRYAGAIN"):
            return RedisUnavailable(f"{where} is moving the keys to another node.")
        if code in ("LOADING", "READONLY", "CLUSTERDOWN", "MASTERDOWN"):
            return RedisUnavailable(f"{where} cannot serve now: {message}")
        reason = message.removeprefix("ERR ").split(" script: ")[0]
        return StoreError(f"{where} answered with an error: {reason}")


def _leave_timeout_to_kernel(sock: socket.socket, timeout: float) -> None:
    """Python's own timeout costs a second system call for each send and each receive."""
    timeval = struct.pack("ll", *divmod(round(timeout * 1e6), 10**6))
    sock.settimeout(None)
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        sock.setsockopt(socket.SOL_SOCKET, option, timeval)
