"""Connecting to the server that holds the namespace, and saying what is wrong if that fails."""

import contextlib
import os
import socket
import ssl
from typing import Any

import redis
from redis.exceptions import (
    AuthenticationError,
    ClusterCrossSlotError,
    ClusterDownError,
    MovedError,
)

from pyresque.errors import AccessDenied, ConfigurationError, RedisUnavailable
from pyresque.store.redis import handshake, sentinel
from pyresque.wire.dsn import Address, Backend

_MOST_REDIRECTS = 3


class Opened:
    """Takes the socket over from redis-py, whose own clean-up is slow in a fresh fork."""

    def __init__(self, connection: Any, master: sentinel.Master | None = None) -> None:
        self.socket: socket.socket = connection._sock
        self.master = master
        """Only with Sentinel."""
        self._pid = os.getpid()
        connection._sock = None

    def disconnect(self) -> None:
        if os.getpid() == self._pid:  # a fork must leave the connection to its parent
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


def connect(
    backend: Backend, namespace: bytes, timeout: float, replicas: frozenset[Address] = frozenset()
) -> Opened:
    try:
        if backend.master:
            return Opened(*sentinel.open_master(backend, namespace, timeout, replicas))
        return Opened(_open_any(backend, namespace, timeout))
    except ClusterCrossSlotError:
        raise ConfigurationError(
            f"Redis at {backend} is a cluster. Give PREFIX a hash tag, such as PREFIX={{resque}}, "
            "so that all keys live on one node."
        ) from None
    except redis.exceptions.NoPermissionError as error:
        raise AccessDenied(
            f"Redis at {backend} refused access ({error}). Check the user's ACL and PREFIX."
        ) from None
    except AuthenticationError as error:
        raise AccessDenied(
            f"Redis at {backend} refused access ({error}). Check the password in REDIS_BACKEND."
        ) from None
    except (redis.RedisError, OSError) as error:
        if isinstance(cause := error.__context__, ssl.SSLCertVerificationError):
            raise AccessDenied(
                f"The certificate of Redis at {backend} is not trusted ({cause.verify_message}). "
                "Check the host and ca= in REDIS_BACKEND."
            ) from None
        raise RedisUnavailable(f"Cannot use Redis at {backend}: {error}") from None


def _open_any(backend: Backend, namespace: bytes, timeout: float) -> Any:
    """Any node of a cluster that is up can name the owner."""
    *others, last = handshake.in_turn(backend, timeout)
    for address, wait in others:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError, ClusterDownError):
            return _open_owner(backend, address, wait, namespace, timeout)
    return _open_owner(backend, *last, namespace, timeout)


def _open_owner(
    backend: Backend, first: Address, wait: float, namespace: bytes, timeout: float
) -> Any:
    """`first` has `wait` seconds to answer, and a node that it names has `timeout`."""
    address = first
    for _ in range(_MOST_REDIRECTS):
        try:
            connection = handshake.open_server(backend, address, namespace, wait)
        except MovedError as moved:
            address, wait = (moved.host or address[0], moved.port), timeout
        else:
            handshake.try_first(backend, first)
            return connection
    raise RedisUnavailable(f"The cluster at {backend} has not settled who owns the keys.")
