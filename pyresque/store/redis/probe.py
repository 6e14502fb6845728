"""Finding out whether the server can run our scripts, which declare only the namespace as a key.

A proxy in front of shards sends such a script to one shard. What it writes there is lost to every
plain command, PHP's too, for which the proxy chooses the shard by the key.
"""

import secrets
from typing import Any

from pyresque.errors import ConfigurationError, OutcomeUnknown, RedisUnavailable
from pyresque.store.keys import Keys
from pyresque.store.redis.connection import Connection
from pyresque.store.redis.scripts import Script
from pyresque.wire.dsn import Backend

_WRITE = Script("probe/write")
_DELETE = Script("probe/delete")

_KEY_COUNT = 32  # so many that they cannot all fall on the script's shard by chance

_passed: set[tuple[Backend, bytes]] = set()


def check(connection: Connection, backend: Backend, keys: Keys) -> None:
    """Raises ConfigurationError if it cannot. A process and its forks ask only once."""
    if (backend, keys.namespace) in _passed:
        return
    token = secrets.token_hex(8)
    names = [keys.probe(f"{token}:{number}") for number in range(_KEY_COUNT)]

    def run(script: Script) -> Any:
        _, argv = script.request(names=names)
        return connection.call(b"EVAL", script.source, 1, keys.namespace, *argv)

    try:
        refusal = run(_WRITE)
        # A key can also go missing by eviction, but then the script does not find it either.
        is_split = not refusal and connection.call(b"DEL", *names) < len(names) and run(_DELETE)
    except OutcomeUnknown:  # of the probe; the caller's own request has not been sent
        raise RedisUnavailable(f"Redis at {backend} did not answer.") from None
    if refusal and b"undeclared key" in refusal:
        raise ConfigurationError(
            f"Redis at {backend} refuses keys that a script has not declared. "
            "pyresque needs Redis or Valkey, and does not support Dragonfly."
        )
    if is_split:
        raise ConfigurationError(
            f"Redis at {backend} spreads the keys over several shards. Give PREFIX a hash tag, "
            "such as PREFIX={resque}, so that all keys live on one."
        )
    _passed.add((backend, keys.namespace))
