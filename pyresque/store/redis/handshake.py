"""Opening an authenticated connection to one server, and choosing which of several to try first."""

import os
import ssl
from collections.abc import Iterator
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ResponseError
from redis.retry import Retry

from pyresque.errors import AccessDenied
from pyresque.store.keys import Keys
from pyresque.wire.dsn import Address, Backend
from pyresque.wire.records import to_text

_SHORT_WAIT, _WAIT_FOR_FIRST_CHOICE = 0.3, 1.0

_first_choices: dict[tuple[Address, ...], Address] = {}


def in_turn(backend: Backend, timeout: float) -> Iterator[tuple[Address, float]]:
    """Each address with its timeout, which is short while there is another one left to try."""
    addresses = backend.addresses
    choice = _first_choices.get(addresses)
    first = addresses.index(choice or addresses[0])
    *others, last = addresses[first:] + addresses[:first]
    for address in others:
        # One that has answered before is more likely busy than gone, and the rest may be dead.
        wait = _WAIT_FOR_FIRST_CHOICE if address == choice else _SHORT_WAIT
        yield address, min(timeout, max(wait, backend.connect_timeout or 0))
    yield last, timeout


def try_first(backend: Backend, address: Address) -> None:
    """For the later connections of this process, and of those that it forks."""
    _first_choices[backend.addresses] = address


def open_server(backend: Backend, address: Address, namespace: bytes, timeout: float) -> Any:
    connection = unopened(backend, address, timeout)
    try:
        if backend.password:
            authenticate(connection, backend.user, backend.password)
        if backend.database:
            _select(connection, backend)
        keys = Keys(namespace)
        # Harmless on one server. A cluster answers with the node that owns the namespace.
        ask(connection, "EXISTS", keys.queues, keys.workers, keys.failed)
    except BaseException:
        connection.disconnect()
        raise
    return connection


def unopened(backend: Backend, address: Address, timeout: float) -> Any:
    options: dict[str, Any] = {
        "protocol": 2,  # Redis 5 has no other
        "retry": Retry(NoBackoff(), 0),  # a resent RPUSH is a second job
        "socket_timeout": timeout,
        "socket_connect_timeout": backend.connect_timeout or timeout,
    }
    kind: Any = redis.Connection
    if backend.socket:
        kind, options["path"] = redis.UnixDomainSocketConnection, backend.socket
    else:
        options |= {"host": address[0], "port": address[1], "socket_keepalive": True}
    if tls := backend.tls:
        for name, path in vars(tls).items():
            if path and not os.access(path, os.R_OK):
                raise AccessDenied(f"The file that {name}= names in REDIS_BACKEND cannot be read.")
        options |= {"ssl_ca_certs": tls.ca, "ssl_certfile": tls.cert, "ssl_keyfile": tls.key}
        # Python 3.13 turns both on. The strict rules refuse an authority without keyUsage, such as
        # Redis's own recipe makes. A partial chain lets `ca` be an intermediate authority.
        options["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
        options["ssl_include_verify_flags"] = [ssl.VERIFY_X509_PARTIAL_CHAIN]
        kind, options["ssl_check_hostname"] = redis.SSLConnection, True
    connection = kind(**options)
    # Or redis-py introduces itself before our AUTH, and takes the NOAUTH for a wrong password.
    # Its versions differ in which of these they read, and in how an argument would clear them.
    connection.driver_info = connection.lib_name = connection.lib_version = None
    return connection


def authenticate(connection: Any, user: str | None, password: bytes | str) -> None:
    """To PHP the user name is filler, but it may also be a real ACL user."""
    if user:
        try:
            ask(connection, "AUTH", user, password)
            return
        except (AuthenticationError, ResponseError):
            pass
    try:
        ask(connection, "AUTH", password)
    except (AuthenticationError, ResponseError):
        raise AuthenticationError("it did not accept the password") from None


def ask(connection: Any, *command: object) -> Any:
    connection.send_command(*command)
    return connection.read_response()


def parse_info(reply: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in to_text(reply).splitlines() if ":" in line)


def _select(connection: Any, backend: Backend) -> None:
    try:
        ask(connection, "SELECT", backend.database)
    except ResponseError as error:
        if "index" not in str(error) and "cluster" not in str(error):
            raise
        raise AccessDenied(f"Redis at {backend} has no such database ({error}).") from None
