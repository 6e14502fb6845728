import os
import sys
import time

import orders
import work

from pyresque import Resque, job

_concurrent = "CONCURRENCY" in os.environ
job("noop")(work.async_noop if _concurrent else work.noop)
job("wait")(work.async_wait)
job("burn")(work.burn)
job("answer")(work.answer)


def export(n: int, tenant: str) -> None:
    work.noop(n)
    time.sleep(0.02)


job("export")(export)
job("fair_export", fair="{tenant}")(export)


@job("model", batch=32, linger=0.005)
def model(numbers: list[int]) -> None:
    for number in numbers:
        work.noop(number)
    time.sleep(0.02)


if __name__ == "__main__":
    resque = Resque()
    if "--many" in sys.argv:
        orders.serve_batches(lambda name, batch: resque.enqueue_many("bench", name, batch))
    else:
        orders.serve(lambda name, args: resque.enqueue("bench", name, args))
