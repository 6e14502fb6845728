"""The socket to one process of `host.php`."""

import asyncio
import contextlib
import select
import socket
import tempfile
from collections.abc import Callable
from typing import Any, Self

import msgspec
from msgspec import Struct

_LOOK_EVERY = 0.05


class Thrown(Struct):
    name: str
    parents: list[str]
    message: str
    backtrace: str


class Reply(Struct):
    exit_code: int | None = None
    """The negative of a signal's number for a death by that. None if the socket closed first."""
    pid: int | None = None
    result: str = "null"
    """JSON."""
    json_error: str = ""
    thrown: Thrown | None = None
    last_error: str = ""
    listener_error: str = ""
    stays: bool = False
    """The process that performed the job is waiting for another."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._socket.setblocking(False)
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._unfinished_line = bytearray()
        self._said: dict[str, Any] = {}
        self._is_closed = False

    @classmethod
    def accept(cls, invite: Callable[[str], object], is_coming: Callable[[], bool]) -> Self | None:
        """`invite` gets the path to connect to. Plain PHP cannot be handed a socket."""
        with (
            tempfile.TemporaryDirectory(prefix="pyresque-") as folder,
            socket.socket(socket.AF_UNIX) as listener,
        ):
            listener.bind(path := f"{folder}/php")
            listener.listen()
            listener.settimeout(_LOOK_EVERY)
            invite(path)
            while True:
                is_last_look = not is_coming()
                with contextlib.suppress(TimeoutError):
                    return cls(listener.accept()[0])
                if is_last_look:
                    return None

    @property
    def pid(self) -> int | None:
        """What the reply so far gives as its process."""
        return self._said.get("pid")

    def is_readable(self, within: float | None = 0) -> bool:
        return bool(self._poll.poll(None if within is None else within * 1000))

    def send(self, **request: object) -> None:
        """For a request that is too short to block. Its reply shows if the other end has gone."""
        self._said = {}
        with contextlib.suppress(ConnectionError):
            self._socket.send(msgspec.json.encode(request) + b"\n")

    async def send_async(self, request: bytes) -> None:
        self._said = {}
        with contextlib.suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self._socket, request)

    def receive(self, patience: float | None = None) -> Reply | None:
        """None if PHP is silent for `patience` seconds. A later call goes on from there."""
        while self._is_reply_open and self.is_readable(patience):
            self._take(self._read())
        return None if self._is_reply_open else msgspec.convert(self._said, Reply)

    async def receive_async(self) -> Reply:
        while (reply := self.receive(0)) is None:
            await self._becomes_readable()
        return reply

    def close(self) -> None:
        self._socket.close()

    @property
    def _is_reply_open(self) -> bool:
        return not (self._is_closed or "exit_code" in self._said)

    async def _becomes_readable(self) -> None:
        loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor := self._socket.fileno(), is_readable.set)
        try:
            await is_readable.wait()
        finally:
            loop.remove_reader(descriptor)

    def _read(self) -> bytes:
        try:
            return self._socket.recv(65536)
        except ConnectionError:
            return b""

    def _take(self, data: bytes) -> None:
        self._is_closed = not data
        self._unfinished_line += data
        if b"\n" in data:
            *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
            for line in lines:
                try:
                    self._said |= msgspec.json.decode(line)
                except msgspec.DecodeError:
                    continue  # its writer was killed halfway through
