"""The loop of every Python producer. `benchmarks.producer` is the other end."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

Args = dict[str, Any]


def serve_batches(enqueue_all: Callable[[str, Iterable[Args]], object]) -> None:
    for line in sys.stdin:
        job, first, count, extra = json.loads(line)
        began = time.monotonic()
        enqueue_all(job, ({"n": n, **extra} for n in range(first, first + count)))
        print(began, time.monotonic(), flush=True)


def serve(enqueue: Callable[[str, Args], object]) -> None:
    def one_by_one(job: str, batch: Iterable[Args]) -> None:
        for args in batch:
            enqueue(job, args)

    serve_batches(one_by_one)
