"""Puts Redis 1 ms away: `python proxy.py LISTEN_PORT REDIS_PORT`.

Requests are held in a queue, not slept on, so commands in flight overlap as on a real network.
The proxy in chaos/ has threads, whose wake-ups would blur so short a delay.
"""

import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress

DELAY = 0.00085  # the two extra hops and the timer's slack make up the rest


def serve(port: int, redis_port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))
    other_end: dict[socket.socket, socket.socket] = {}
    clients: set[socket.socket] = set()
    held: deque[tuple[float, socket.socket, bytes]] = deque()

    def accept() -> None:
        client, _ = listener.accept()
        server = socket.create_connection(("127.0.0.1", redis_port))
        clients.add(client)
        for end, other in ((client, server), (server, client)):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            other_end[end] = other

    def relay(source: socket.socket) -> None:
        data = b""
        with suppress(OSError):
            data = source.recv(65536)
        if not data:
            for end in (source, other_end[source]):
                clients.discard(end)
                del other_end[end]
                end.close()
        elif source in clients:
            held.append((time.monotonic() + DELAY, other_end[source], data))
        else:
            send(other_end[source], data)

    while True:
        # select, because epoll rounds its timeout up to a whole millisecond.
        timeout = max(0.0, held[0][0] - time.monotonic()) if held else None
        for ready in select.select([listener, *other_end], [], [], timeout)[0]:
            if ready is listener:
                accept()
            elif ready in other_end:
                relay(ready)
        while held and held[0][0] <= time.monotonic():
            send(*held.popleft()[1:])


def send(destination: socket.socket, data: bytes) -> None:
    with suppress(OSError):  # it hung up meanwhile
        destination.sendall(data)


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
