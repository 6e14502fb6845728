"""The app that the workers of a chaos run load. Each job returns its `n`."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator

from chaos import ledger
from chaos.plan import KINDS
from pyresque import current_job, job

RETRY = (0, 0.3)
_ledger = ledger.Writer()


@contextlib.contextmanager
def _recorded(n: int) -> Iterator[None]:
    run = current_job()
    _ledger.note(ledger.STARTED, n, run.attempt)
    yield
    if run.attempt <= KINDS[run.class_name].raises:
        _ledger.note(ledger.RAISED, n, run.attempt)
        raise ValueError("as planned")
    _ledger.note(ledger.RETURNED, n, run.attempt)


def _taking(seconds: float):
    def perform(n: int, lock: int) -> int:
        with _recorded(n):
            if seconds:
                time.sleep(seconds)
        return n

    return perform


def _awaiting(seconds: float):
    async def perform(n: int, lock: int) -> int:
        with _recorded(n):
            await asyncio.sleep(seconds)
        return n

    return perform


job("Plain")(_taking(0))
job("Async")(_awaiting(0))
job("Retried", retry=RETRY)(_taking(0))
job("Slow")(_taking(0.1))
job("SlowRetried", retry=RETRY)(_awaiting(0.1))
job("Fails")(_taking(0))
job("Flaky", retry=RETRY)(_awaiting(0))
job("Doomed", retry=RETRY)(_taking(0))
job("Locked", lock="{lock}")(_taking(0.005))
job("Rated", rate="60/s")(_awaiting(0))
job("LockedRated", lock="{lock}", rate="30/s", retry=RETRY)(_awaiting(0.005))


@job("Crashes", retry=RETRY)
def crash(n: int) -> None:
    with _recorded(n):
        os._exit(70)
