"""The jobs that 0.1.0 can run too. Each returns its `n`."""

import asyncio
import os
import time
from typing import Self

import pyresque
from chaos import ledger
from chaos.plan import LONG, kind_named
from pyresque import current_job, job
from pyresque.jobs.context import JobRun

RETRY = (0, 0.3)
_IS_OLD = not hasattr(pyresque, "chain")
_UNREAD = 5  # `Tracking.UNREAD`, which 0.1.0 lacks
_ledger = ledger.Writer()


class Recorded:
    """Writes one run to the ledger, and raises at its end if the plan says so."""

    def __init__(self, n: int, step: int = 0, page: int = 0, run: JobRun | None = None) -> None:
        run = run or current_job()
        flags = ledger.BY_OLD_WORKER * _IS_OLD
        flags |= ledger.BY_QUICK_CLAIM * (run.claim.tracking == _UNREAD)
        self._should_raise = kind_named(run.class_name).raises_on(n, run.attempt)
        self._facts = n, step, run.attempt, flags, run.payload.fields["queue_time"]
        _ledger.note(ledger.STARTED, page, *self._facts)

    def progress(self, page: int = 0) -> None:
        _ledger.note(ledger.PROGRESSED, page, *self._facts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            _ledger.note(ledger.RAISED if error is ValueError else ledger.STOPPED, 0, *self._facts)
        elif self._should_raise:
            _ledger.note(ledger.RAISED, 0, *self._facts)
            raise ValueError("as planned")
        else:
            _ledger.note(ledger.RETURNED, 0, *self._facts)


def taking(seconds: float, times: int = 1):
    def perform(n: int, lock: int) -> int:
        with Recorded(n) as record:
            for _ in range(times if seconds else 0):
                time.sleep(seconds)
                record.progress()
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


@job("Crashes", retry=RETRY)
def crash(n: int, lock: int) -> None:
    with Recorded(n):
        os._exit(70)
