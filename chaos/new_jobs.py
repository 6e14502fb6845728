"""The jobs that need more than 0.1.0, and those that differ from one deploy to the next."""

import asyncio
import os
import time

from chaos.jobs import RETRY, Recorded, awaiting, taking
from chaos.plan import DEBOUNCE_WINDOW, FLOW_STEPS, PAGES, is_broken_step, limit_of
from pyresque import Call, chain, current_batch, current_job, group, job

_RELEASE = int(os.environ["CHAOS_RELEASE"])

job("OverrunsThread", timeout=0.1)(taking(0.02, times=150))
job("OverrunsTask", timeout=0.1, retry=RETRY)(awaiting(0.02, times=150))
job("Debounced", debounce=DEBOUNCE_WINDOW, debounce_key="{lock}")(taking(0))
job("Limited", lock="shared", limit=limit_of(_RELEASE))(taking(0.01))
for _number in range(1, _RELEASE + 1):
    job(f"Added{_number}")(taking(0))


@job("Flow", retry=RETRY)
def flow(n: int, lock: int = 0, step: int = 0):
    run = current_job()
    with Recorded(n, step):
        time.sleep(0.005)
        if is_broken_step(n, step) and not run.payload.retry_state.is_revived:
            raise ValueError("as planned")
    if step:
        # The last step takes the result of the flow from what the group has passed on.
        return run.previous["results"][-1] if step in FLOW_STEPS[-1] else n

    def prepare(step: int):
        """A `Call` might be run by PHP, and so its status is watched as well."""
        if n % 3:
            return flow.using(queue=run.queue).prepare(n=n, step=step)
        return Call(run.queue, "Flow", {"n": n, "step": step})

    first, members, last = (map(prepare, steps) for steps in FLOW_STEPS[1:])
    return chain(*first, group(members, collect=True), *last)


@job("Paged", retry=RETRY)
def paged(n: int, lock: int) -> int:
    run = current_job()
    first = run.last_checkpoint or 0
    with Recorded(n, page=first) as record:
        for page in range(first + 1, PAGES + 1):
            time.sleep(0.02)
            run.checkpoint(page)
            record.progress(page)
            if run.attempt == 1 and page == PAGES // 2 and n % 2:
                raise ValueError("as planned")
    return n


def _begin(items: list[dict]) -> list[tuple[int, Recorded]]:
    pairs = zip(items, current_batch(), strict=True)
    return [(item["n"], Recorded(item["n"], run=run)) for item, run in pairs]


def _result(n: int, record: Recorded) -> int | ValueError:
    try:
        with record:
            return n
    except ValueError as error:
        return error


@job("Batched", batch=16)
def batched(items: list[dict]) -> list[int | ValueError]:
    begun = _begin(items)
    time.sleep(0.002)
    return [_result(*one) for one in begun]


@job("BatchedAsync", batch=16, linger=0.05, retry=RETRY)
async def batched_async(items: list[dict]) -> list[int | ValueError]:
    begun = _begin(items)
    await asyncio.sleep(0.002)
    return [_result(*one) for one in begun]
