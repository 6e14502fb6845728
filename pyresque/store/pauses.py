"""The queues that Python workers take no jobs from."""

from pyresque.store.base import Store, as_dict, count_of
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_PAUSE = Script("pauses/pause")


def paused(store: Store) -> dict[str, int]:
    """Each paused queue, with the second at which it was paused."""
    fields = as_dict(store.call("HGETALL", store.keys.paused_queues))
    return {to_text(queue): count_of(second) for queue, second in fields.items()}


def pause(store: Store, queue: str) -> bool:
    return bool(store.run(_PAUSE, queue=to_bytes(queue)))


def resume(store: Store, queue: str) -> bool:
    return bool(store.call("HDEL", store.keys.paused_queues, to_bytes(queue)))
