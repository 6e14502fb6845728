"""The app that the workers run. Each job returns its `n`."""

import asyncio
import os
import time
from pathlib import Path
from typing import Self

from chaos import ledger, shared
from chaos.plan import (
    API_IS_DOWN,
    DEBOUNCE_WINDOW,
    FLOW_STEPS,
    HOLD_FOR,
    LONG,
    PAGES,
    is_broken_step,
    kind_named,
    limit_of,
)
from pyresque import Call, Retry, chain, current_batch, current_job, group, job
from pyresque.jobs.context import JobRun

RETRY = (0, 0.3)
_RELEASE = int(os.environ["CHAOS_RELEASE"])
_ENDINGS = {ValueError: ledger.RAISED, Retry: ledger.DEFERRED}
_QUICK = 5  # the `tracking` of a quick claim, both of which only 0.2.0 has
_IS_OLD = "CHAOS_OLD" in os.environ
_FAIR, _HOLD = ({}, {}) if _IS_OLD else ({"fair": "{lock}"}, {"hold": True})
_ledger = ledger.Writer()


class Recorded:
    """Writes one run to the ledger, and raises at its end if the plan says so."""

    def __init__(self, n: int, step: int = 0, page: int = 0, run: JobRun | None = None) -> None:
        run = run or current_job()
        tracking = getattr(run.claim, "tracking", None)
        flags = ledger.BY_OLD_WORKER * (tracking is not None)
        flags |= ledger.BY_QUICK_CLAIM * (tracking == _QUICK)
        self._should_raise = kind_named(run.class_name).raises_on(n, run.attempt)
        who, queued_at = (os.getpid(), os.getppid()), run.payload.fields["queue_time"]
        self._facts = ledger.Facts(step, run.attempt, flags, n, *who, queued_at)
        _ledger.note(ledger.STARTED, page, self._facts)

    def progress(self, page: int = 0) -> None:
        _ledger.note(ledger.PROGRESSED, page, self._facts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            _ledger.note(_ENDINGS.get(error, ledger.STOPPED), 0, self._facts)
        elif self._should_raise:
            _ledger.note(ledger.RAISED, 0, self._facts)
            raise ValueError("as planned")
        else:
            _ledger.note(ledger.RETURNED, 0, self._facts)


def work(record: Recorded, seconds: float, times: int) -> None:
    for _ in range(times):
        time.sleep(seconds)
        record.progress()


def taking(seconds: float, times: int = 1):
    def perform(n: int, lock: int | str) -> int:
        with Recorded(n) as record:
            work(record, seconds, times if seconds else 0)
        return n

    return perform


def pooling(seconds: float, times: int = 1):
    """A pool does the work, in pieces that go on for a while after the job has been stopped."""

    def perform(n: int, lock: int) -> int:
        with Recorded(n) as record:
            try:
                for _ in range(times):
                    shared.in_pool(n, work, record, seconds / 10, 10)
            finally:
                shared.log.info("Leaving")
        return n

    return perform


def awaiting(seconds: float, times: int = 1):
    async def perform(n: int, lock: int) -> int:
        with Recorded(n) as record:
            for _ in range(times):
                await asyncio.sleep(seconds)
                if seconds:
                    record.progress()
        return n

    return perform


job("Plain")(taking(0))
job("Async")(awaiting(0))
job("Retried", retry=RETRY)(taking(0))
job("Slow")(taking(0.1))
job("SlowRetried", retry=RETRY)(awaiting(0.1))
job("Fails")(taking(0))
job("Flaky", retry=RETRY)(awaiting(0))
job("Doomed", retry=RETRY)(taking(0))
job("Locked", lock="{lock}")(taking(0.005))
job("Rated", rate="30/s")(awaiting(0))
job("LockedRated", lock="{lock}", rate="20/s", retry=RETRY)(awaiting(0.005))
job(LONG[0].name, retry=RETRY)(taking(0.02, times=100))
job(LONG[1].name)(awaiting(0.02, times=100))
job("LongPooled", retry=RETRY)(pooling(2))
job("Pooled")(pooling(0.1, times=8))
job("OverrunsPooled", timeout=0.1, retry=RETRY)(pooling(1, times=3))
job("Fair", **_FAIR)(taking(0.2))
job("FairInLow", retry=RETRY, **_FAIR)(taking(0))
job("Unique", retry=RETRY)(taking(0))
job("Repeated", retry=RETRY)(taking(0.01))
job("OverrunsThread", timeout=0.1)(taking(0.02, times=150))
job("OverrunsTask", timeout=0.1, retry=RETRY)(awaiting(0.02, times=150))
job("Debounced", debounce=DEBOUNCE_WINDOW, debounce_key="{lock}")(taking(0))
job("Limited", lock="shared", limit=limit_of(_RELEASE))(taking(0.01))
for _number in range(1, _RELEASE + 1):
    job(f"Added{_number}")(taking(0))


@job("Crashes", retry=RETRY)
def crash(n: int, lock: int) -> None:
    with Recorded(n):
        os._exit(70)


@job("Held", retry=RETRY)
def call_api(n: int, lock: int) -> int:
    with Recorded(n):
        if Path(API_IS_DOWN).exists():
            raise Retry(after=HOLD_FOR, **_HOLD)
    return n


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
