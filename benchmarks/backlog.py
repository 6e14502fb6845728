"""Filling Redis with what php-resque 1.3.6 would have written, much faster than PHP does."""

import json
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from redis import Redis

from benchmarks.ledger import check_each_once

QUEUE_KEY = "resque:queue:bench"


def _batches(items: Iterable[str], size: int = 500) -> Iterator[list[str]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def push(redis: Redis, job: str, count: int, *, age: float, track: bool, **extra: str) -> None:
    pushed = time.time() - age
    more = "".join(f',"{name}":"{value}"' for name, value in extra.items())
    if track:
        status = f'{{"status":1,"updated":{pushed:.0f},"started":{pushed:.0f},"result":null}}'
        for keys in _batches(f"resque:job:{n:032x}:status" for n in range(count)):
            redis.mset(dict.fromkeys(keys, status))
    redis.sadd("resque:queues", "bench")
    for payloads in _batches(
        f'{{"class":"{job}","args":[{{"n":{n}{more}}}],"id":"{n:032x}","prefix":"",'
        f'"queue_time":{pushed:.6f}}}'
        for n in range(count)
    ):
        redis.rpush(QUEUE_KEY, *payloads)


def delay(redis: Redis, due: dict[int, range]) -> None:
    """Schedule the jobs of each range of numbers for its second."""
    with redis.pipeline(transaction=False) as pipeline:
        for second, numbers in due.items():
            for items in _batches(
                f'{{"class":"noop","args":[{{"n":{n}}}],"queue":"bench"}}' for n in numbers
            ):
                pipeline.rpush(f"resque:delayed:{second}", *items)
        pipeline.zadd("resque:delayed_queue_schedule", {str(second): second for second in due})
        pipeline.execute()


def check_queued(redis: Redis, count: int) -> None:
    payloads = json.loads(b"[%b]" % b",".join(redis.lrange(QUEUE_KEY, 0, -1)))
    check_each_once([payload["args"][0]["n"] for payload in payloads], count)
