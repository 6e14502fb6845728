"""A TCP proxy on loopback that does to Redis's connections what a bad network would."""

import contextlib
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

_CHUNK = 1 << 16


@dataclass
class Trap:
    """Waits for the next request that contains `marker`."""

    marker: bytes
    is_holding: bool
    sprung: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class _Connection:
    client: socket.socket
    server: socket.socket
    trap: Trap | None = None
    is_dead: bool = False


class Proxy:
    def __init__(self, port: int) -> None:
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._connections: set[_Connection] = set()
        self._traps: list[Trap] = []
        self._lock = threading.Lock()
        self._flowing = threading.Event()
        self._flowing.set()
        self._is_closed = False
        _in_background(self._accept)

    def cut(self) -> int:
        """Returns how many connections there were."""
        connections = self._connections.copy()
        for connection in connections:
            _hang_up(connection.client, connection.server)
        return len(connections)

    def stall(self) -> None:
        """Hold all traffic until `resume`, with the sockets open."""
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def blackhole(self) -> None:
        """The open connections stay open and never carry anything again. New ones work."""
        for connection in self._connections.copy():
            connection.is_dead = True

    def lose_reply(self, marker: bytes = b"EVALSHA") -> Trap:
        """Redis runs the request, and its sender is cut off before it hears so."""
        self._traps.append(trap := Trap(marker, is_holding=False))
        return trap

    def hold_request(self, marker: bytes = b"EVALSHA") -> Trap:
        """Its sender is cut off at once, and Redis runs the request when `released` is set."""
        self._traps.append(trap := Trap(marker, is_holding=True))
        return trap

    def close(self) -> None:
        self._is_closed = True
        socket.create_connection(self._listener.getsockname()).close()  # wakes `accept`
        self.resume()
        self.cut()

    def _accept(self) -> None:
        with self._listener:
            while True:
                client = self._listener.accept()[0]
                if self._is_closed:
                    return client.close()
                _in_background(self._serve, client)

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(connection := _Connection(client, server))
            replies = _in_background(self._pass_replies, connection)
            self._pass_requests(connection)
            replies.join()
            self._connections.remove(connection)

    def _pass_requests(self, connection: _Connection) -> None:
        with contextlib.suppress(OSError):
            while data := connection.client.recv(_CHUNK):
                self._flowing.wait()
                if connection.is_dead:
                    continue
                connection.trap = connection.trap or self._spring(data)
                if connection.trap and connection.trap.is_holding:
                    _hang_up(connection.client)
                    connection.trap.released.wait()
                connection.server.sendall(data)
        with contextlib.suppress(OSError):
            connection.server.shutdown(socket.SHUT_WR)  # what was sent still runs

    def _pass_replies(self, connection: _Connection) -> None:
        with contextlib.suppress(OSError):
            while data := connection.server.recv(_CHUNK):
                self._flowing.wait()
                if connection.trap:
                    connection.trap.answered.set()
                    break
                if not connection.is_dead:
                    connection.client.sendall(data)
        _hang_up(connection.client, connection.server)

    def _spring(self, data: bytes) -> Trap | None:
        with self._lock:
            for trap in self._traps:
                if trap.marker in data:
                    self._traps.remove(trap)
                    trap.sprung.set()
                    return trap
        return None


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _in_background(work: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread
