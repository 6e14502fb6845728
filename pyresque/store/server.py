"""Redis as a whole: its clock, its totals, what it says of itself, and what else it holds."""

import copy
import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.store.base import Store, count_of
from pyresque.store.keys import Keys
from pyresque.store.redis.handshake import parse_info
from pyresque.store.redis.scripts import Argument
from pyresque.wire.records import to_text

KEYS_PER_STEP = 1000


class Totals(Struct, frozen=True):
    processed: int
    failed: int
    failures: int
    delayed_seconds: int
    scheduled: int


def now(store: Store) -> float:
    seconds, microseconds = store.call("TIME")
    return int(seconds) + int(microseconds) / 1e6


def totals(store: Store) -> Totals:
    keys = store.keys
    counters, *sizes = store.pipeline(
        [
            ("MGET", keys.processed_count, keys.failed_count),
            ("LLEN", keys.failed),
            ("ZCARD", keys.delayed_seconds),
            ("ZCARD", keys.scheduled),
        ]
    )
    return Totals(*map(count_of, counters), *sizes)


def count_blocked(store: Store) -> int:
    return sum(map(count_of, store.call("HVALS", store.keys.blocked_counts)))


def info(store: Store) -> dict[str, str]:
    """INFO, and the `save` setting. Managed servers may withhold either."""
    facts = parse_info(_if_allowed(store, "INFO")[0])
    if len(save := _if_allowed(store, "CONFIG", "GET", "save")) == 2:
        facts["save"] = to_text(save[1])
    return facts


def runs_scripts(store: Store) -> bool:
    return _if_allowed(store, "EVAL", "return 'yes'", 1, store.namespace) == [b"yes"]


def key_patterns(store: Store) -> Keys:
    """The table of keys for SCAN, in which a `*` in the namespace matches only itself."""
    return Keys(literal(store.namespace))


def literal(text: bytes) -> bytes:
    """`text` as part of a pattern."""
    return re.sub(rb"[][*?\\]", rb"\\\g<0>", text)


def scan(store: Store, pattern: bytes) -> Iterator[list[bytes]]:
    """The matches of each step, which are often none."""
    cursor = b"0"
    while True:
        cursor, keys = store.call("SCAN", cursor, "MATCH", pattern, "COUNT", KEYS_PER_STEP)
        yield keys
        if cursor == b"0":
            return


def elsewhere(store: Store, database: int, namespace: bytes) -> Store:
    """Another database or namespace of the same server. The caller closes it."""
    store.close()  # or the copy would share its connections
    other = copy.deepcopy(store)
    other.backend, other.namespace = replace(store.backend, database=database), namespace
    other.keys = Keys(namespace)
    return other


def first_due(store: Store) -> tuple[float | None, float | None]:
    """When the first delayed job is due, and the first of those that keep their id."""
    keys = (store.keys.delayed_seconds, store.keys.scheduled)
    plain, own = store.pipeline([("ZRANGE", key, 0, 0, "WITHSCORES") for key in keys])
    return float(plain[1]) if plain else None, float(own[1]) / 1000 if own else None


def _if_allowed(store: Store, *command: Argument) -> list[bytes]:
    try:
        reply = store.call(*command)
    except (RedisUnavailable, OutcomeUnknown):
        raise
    except StoreError:
        return [b""]
    return reply if isinstance(reply, list) else [reply]
