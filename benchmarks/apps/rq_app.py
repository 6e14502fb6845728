from collections.abc import Iterable

import orders
import work
from redis import Redis
from rq import Queue
from rq.queue import EnqueueData

REDIS_URL = work.URL  # read by `rq worker --config`
queue = Queue(connection=Redis.from_url(REDIS_URL))


def prepare(name: str, args: orders.Args) -> EnqueueData:
    return Queue.prepare_data(
        work.JOBS[name],
        kwargs=args,
        description=name,
        timeout=-1,  # no alarm around each job
        result_ttl=0 if "pad" in args else 600,  # a small job is faster to keep than to discard
    )


def enqueue_all(name: str, batch: Iterable[orders.Args]) -> None:
    queue.enqueue_many([prepare(name, args) for args in batch])


if __name__ == "__main__":
    orders.serve_batches(enqueue_all)
