from collections.abc import Iterable

import orders
import work
from redis import Redis
from rq import Queue

REDIS_URL = work.URL  # read by `rq worker --config`
queue = Queue(connection=Redis.from_url(REDIS_URL))


def enqueue_all(name: str, batch: Iterable[orders.Args]) -> None:
    # No alarm around each job, and its result always kept, as RQ is slower at discarding it.
    options = {"timeout": -1, "result_ttl": 600, "description": name}
    queue.enqueue_many(
        [Queue.prepare_data(work.JOBS[name], kwargs=args, **options) for args in batch]
    )


if __name__ == "__main__":
    orders.serve_batches(enqueue_all)
