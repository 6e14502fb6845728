import asyncio
from collections.abc import Iterable

import orders
import uvloop
import work
from redis.asyncio import Redis
from saq.queue.redis import RedisQueue

asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
# Every slot blocks on a connection of its own.
queue = RedisQueue(Redis.from_url(work.URL, max_connections=work.SLOTS + 100, socket_timeout=None))


async def noop(_: object, n: int, pad: str = "") -> None:
    work.noop(n)


async def wait(_: object, n: int) -> None:
    await work.async_wait(n)


async def burn(_: object, n: int) -> None:
    work.burn(n)


settings = {
    "queue": queue,
    "functions": [(function.__name__, function) for function in (noop, wait, burn)],
    "concurrency": work.SLOTS,
}


async def enqueue_all(name: str, batch: Iterable[orders.Args]) -> None:
    # No timer around each job, and no record of it afterwards unless it is tracked.
    options = {"timeout": 0, "ttl": 600 if work.TRACK else -1}
    for args in batch:
        await queue.enqueue(name, kwargs=args, **options)


if __name__ == "__main__":
    with asyncio.Runner() as runner:
        orders.serve_batches(lambda name, batch: runner.run(enqueue_all(name, batch)))
