"""`CONCURRENCY=1`: one job at a time, on the runner's main thread."""

import asyncio
import time
from collections.abc import Callable

from pyresque.errors import StoreError
from pyresque.store.exchange import Reply
from pyresque.wire.claims import Claim
from pyresque.worker.shift import Shift


def serve(shift: Shift, event_loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
    trader = shift.trader
    while True:
        if time.time() >= shift.journal_due:
            shift.take_journal().flush(shift.store)
        trader.prepare()
        if claims := trader.accept(_exchange_directly(shift) or trader.insist(shift.want)):
            _perform(shift, claims[0], event_loop)
        elif shift.is_over():
            return
        elif (trader.is_drained or not shift.want()) and shift.watcher.wait(shift.begin_rest()):
            shift.answer_doorbell()


def _exchange_directly(shift: Shift) -> Reply | None:
    """The usual way. At any trouble `insist` repeats the same exchange."""
    trader = shift.trader
    try:
        if trader.is_ready:
            trader.send(shift.want())
            return trader.receive()
    except StoreError:
        pass
    return None


def _perform(
    shift: Shift, claim: Claim, event_loop: Callable[[], asyncio.AbstractEventLoop]
) -> None:
    performer = shift.performer
    definition, job = performer.open(claim)
    admission = shift.gatekeeper.admit(definition, job) if definition.limits else True
    if admission is False:
        shift.trader.forget(claim)
        shift.gatekeeper.skim(claim)
        return

    started = time.time()
    shift.show(claim, started)
    shift.set_alarm(definition, job)
    if admission is not True:
        outcome = performer.conclude(job, admission)
    elif definition.is_async:
        outcome = event_loop().run_until_complete(performer.run_async(definition, job))
    else:
        outcome = performer.run(definition, job)
    shift.finish(definition, job, outcome, started)
    if definition.limits:
        shift.gatekeeper.release(claim)
