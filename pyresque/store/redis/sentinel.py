"""Finding the master by way of the Sentinels."""

import contextlib
import time
from typing import Any

import redis
from msgspec import Struct
from redis.exceptions import AuthenticationError, NoPermissionError

from pyresque.errors import AccessDenied, RedisUnavailable
from pyresque.store.redis import handshake
from pyresque.store.redis.handshake import ask
from pyresque.wire.dsn import Address, Backend

_LONGEST_WAIT_FOR_SENTINEL = 1
_ASK_AGAIN_AFTER = 0.05


class FailoverUnderWay(RedisUnavailable):
    pass


class Master(Struct, frozen=True):
    address: Address
    replication_id: str
    """Redis's name for this master's stream of writes. An offset counts the stream's bytes."""
    previous_id: str
    """The stream that it received as a replica."""
    previous_offset: int
    """How much of that stream it had received when it was promoted."""
    replicas: frozenset[Address]
    lacks_replicas: bool
    """Whether it has none, or fewer than Sentinel believes to be up."""


def open_master(
    backend: Backend, namespace: bytes, timeout: float, known_replicas: frozenset[Address]
) -> tuple[Any, Master]:
    """During a failover, this waits for the Sentinels to name the new master.

    `known_replicas` are those that the caller has seen, which a Sentinel learns of seconds later.
    """
    deadline = time.monotonic() + timeout
    while True:
        sentinel, address, replicas = _ask_sentinels(backend, timeout)
        # This Sentinel may be out of date, so it stays the first choice only if it proves right.
        following = backend.addresses.index(sentinel) + 1
        handshake.try_first(backend, backend.addresses[following % len(backend.addresses)])
        with contextlib.ExitStack() as cleanup:
            connection = handshake.open_server(backend, address, namespace, timeout)
            cleanup.callback(connection.disconnect)
            master = _describe(backend, connection, address, len(replicas))
            if master and not any(
                _has_taken_over(backend, replica, master, namespace, timeout)
                for replica in (replicas | known_replicas) - master.replicas - {address}
            ):
                cleanup.pop_all()
                handshake.try_first(backend, sentinel)
                return connection, master
        if time.monotonic() >= deadline:
            raise FailoverUnderWay(f"The Sentinels at {backend} have not finished a failover.")
        time.sleep(_ASK_AGAIN_AFTER)


def replica_offsets(role: list[Any]) -> dict[Address, int]:
    """From a master's reply to ROLE: each replica that is online, and what it has acknowledged."""
    return {(host.decode(), int(port)): int(offset) for host, port, offset in role[2]}


def _ask_sentinels(backend: Backend, timeout: float) -> tuple[Address, Address, set[Address]]:
    """Returns the Sentinel that answered, the master, and the replicas that it takes to be up."""
    problem, refusals = "", 0
    for sentinel, wait in handshake.in_turn(backend, min(timeout, _LONGEST_WAIT_FOR_SENTINEL)):
        connection = handshake.unopened(backend, sentinel, wait)
        try:
            if backend.sentinel_password:
                handshake.authenticate(connection, None, backend.sentinel_password)
            # In this order, a failover in between cannot leave the new master out of both.
            replicas = _live_replicas(connection, backend)
            if found := ask(connection, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", backend.master):
                master = found[0].decode(), int(found[1])
                return sentinel, master, replicas - {master}
        except redis.RedisError as error:
            problem = "none knows that master" if "No such master" in str(error) else str(error)
            refusals += isinstance(error, AuthenticationError)
        finally:
            connection.disconnect()
    if refusals == len(backend.addresses):
        raise AccessDenied(
            f"The Sentinels at {backend} refused access. Check sentinel-password= in REDIS_BACKEND."
        )
    raise RedisUnavailable(f"No Sentinel at {backend} named the master: {problem}")


def _live_replicas(sentinel: Any, backend: Backend) -> set[Address]:
    rows = ask(sentinel, "SENTINEL", "REPLICAS", backend.master)
    return {
        (replica[b"ip"].decode(), int(replica[b"port"]))
        for replica in (dict(zip(row[::2], row[1::2], strict=True)) for row in rows)
        if b"s_down" not in replica[b"flags"]
    }


def _describe(backend: Backend, connection: Any, address: Address, expected: int) -> Master | None:
    """None if the server is not a master."""
    try:
        role, facts = ask(connection, "ROLE"), _replication(connection)
        if role[0] != b"master":
            return None
        ask(connection, "WAIT", 0, 1)  # so that a refusal comes now, and not after a write
    except NoPermissionError:
        raise AccessDenied(
            f"Redis at {backend} refused access. With Sentinel, the user's ACL needs "
            "+role +info +wait."
        ) from None
    replicas = frozenset(replica_offsets(role))
    return Master(
        address,
        facts["master_replid"],
        facts["master_replid2"],
        int(facts["second_repl_offset"]) - 1,
        replicas,
        lacks_replicas=len(replicas) < max(expected, 1),
    )


def _has_taken_over(
    backend: Backend, replica: Address, master: Master, namespace: bytes, timeout: float
) -> bool:
    """Only the replica can tell at once. The old master goes on as if it had merely lost one,
    and for a second or more the Sentinels still name the old master."""
    try:
        with contextlib.ExitStack() as cleanup:
            connection = handshake.open_server(backend, replica, namespace, timeout)
            cleanup.callback(connection.disconnect)
            facts = _replication(connection)
    except redis.RedisError:  # it is down, or still loading its data
        return False
    return facts["master_replid2"] == master.replication_id


def _replication(connection: Any) -> dict[str, str]:
    return handshake.parse_info(ask(connection, "INFO", "replication"))
