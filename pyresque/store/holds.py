"""Holds, each a limit with the name `hold:KEY`. `lua/lib/holds.lua` describes them."""

from pyresque.store.base import Store, count_of
from pyresque.store.redis.scripts import Script

PREFIX = b"hold:"

_LIFT = Script("holds/lift")


def held_until(store: Store, hold: bytes) -> float:
    """When one job may go first, which may be in the past. 0 if it holds nothing back."""
    return count_of(store.call("HGET", store.keys.limit(hold), "until")) / 1000


def holding(store: Store) -> set[bytes]:
    """Those that have not been lifted."""
    names = list(store.call("SMEMBERS", store.keys.holds))
    ends = store.pipeline([("HGET", store.keys.limit(name), "until") for name in names])
    return {name for name, end in zip(names, ends, strict=True) if count_of(end)}


def lift(store: Store, hold: bytes) -> bool:
    return bool(store.run(_LIFT, hold=hold))
