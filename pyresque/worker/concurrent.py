"""`CONCURRENCY=N`: async jobs as tasks and plain ones on threads, fed by one exchange."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.performer import cancelled
from pyresque.store.exchange import GivenUp, Reply
from pyresque.wire.claims import Claim, Outcome
from pyresque.worker.board import CANCELLED
from pyresque.worker.shift import CANCEL_GRACE, Shift

T = TypeVar("T")

_PULSE = 0.5
_PATIENCE = 5


class Dispatcher:
    def __init__(self, shift: Shift, loop: asyncio.AbstractEventLoop) -> None:
        self._shift = shift
        self._trader = shift.trader
        self._performer = shift.performer
        self._loop = loop
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._threads = ThreadPoolExecutor(shift.settings.concurrency, "pyresque-job")
        # Whatever may block on Redis runs here, where no job can crowd it out.
        self._errands = ThreadPoolExecutor(1, "pyresque-redis")
        self._stirred = asyncio.Event()
        self._should_look = True

    async def serve(self) -> None:
        shift = self._shift
        self._loop.add_reader(shift.watcher.fileno(), self._on_watcher)
        self._beat()
        try:
            while True:
                self._stirred.clear()
                if time.time() >= shift.journal_due:
                    self._errands.submit(shift.take_journal().flush, shift.store)
                if self._trader.outcomes or (self._should_look and shift.want()):
                    await self._trade()
                elif shift.is_over():
                    return
                else:
                    await self._rest()
        except GivenUp:
            await asyncio.sleep(0.2)  # after a freeze, other jobs are about to finish too
            raise
        finally:
            self._loop.remove_reader(shift.watcher.fileno())
            self._errands.shutdown()

    async def _trade(self) -> None:
        self._should_look = False
        self._trader.prepare()
        reply = await self._exchange_directly() or await self._errand(
            lambda: self._trader.insist(self._shift.want)
        )
        claims = self._trader.accept(reply)
        self._should_look |= not self._trader.is_drained
        if claims:
            await self._start_all(claims)

    async def _exchange_directly(self) -> Reply | None:
        """The usual way, with no thread. At any trouble `insist` repeats the same exchange."""
        link = self._trader.link
        if not self._trader.is_ready:
            return None
        with contextlib.suppress(StoreError):
            self._trader.send(self._shift.want())
            if await self._readable(link.fileno()):
                return self._trader.receive()
            link.close()
        return None

    async def _readable(self, descriptor: int) -> bool:
        answer: asyncio.Future[bool] = self._loop.create_future()

        def give(is_readable: bool) -> None:
            if not answer.done():
                answer.set_result(is_readable)

        timer = self._loop.call_later(_PATIENCE, give, False)
        self._loop.add_reader(descriptor, give, True)
        try:
            return await answer
        finally:
            timer.cancel()
            self._loop.remove_reader(descriptor)

    async def _rest(self) -> None:
        timer = self._loop.call_later(self._shift.begin_rest(), self._look)
        await self._stirred.wait()
        timer.cancel()

    async def _start_all(self, claims: Sequence[Claim]) -> None:
        self._shift.show(claims[0], time.time())
        gated = []
        for claim in claims:
            definition, job = self._performer.open(claim)
            if definition.limits:
                gated.append((definition, job))
            else:
                self._start(definition, job)
        if gated:
            await self._admit(gated)

    async def _admit(self, gated: Sequence[tuple[Definition, JobRun]]) -> None:
        admit = self._shift.gatekeeper.admit
        admissions = await self._errand(lambda: [admit(*one) for one in gated])
        for (definition, job), admission in zip(gated, admissions, strict=True):
            if admission is True:
                self._start(definition, job)
            elif admission is False:
                self._trader.forget(job.claim)
                self._should_look = True
            else:
                self._finish(definition, job, self._performer.conclude(job, admission), time.time())
        if admissions[-1] is False:
            await self._errand(lambda: self._shift.gatekeeper.skim(gated[-1][1].claim))

    def _start(self, definition: Definition, job: JobRun) -> None:
        self._shift.set_alarm(definition, job)
        if definition.is_async:
            self._tasks[job.claim.number] = self._loop.create_task(self._as_task(definition, job))
        else:
            self._threads.submit(contextvars.copy_context().run, self._on_thread, definition, job)

    async def _as_task(self, definition: Definition, job: JobRun) -> None:
        started = time.time()
        outcome = await self._performer.run_async(definition, job)
        del self._tasks[job.claim.number]
        self._finish(definition, job, outcome, started)

    def _on_thread(self, definition: Definition, job: JobRun) -> None:
        started = time.time()
        outcome = self._performer.run(definition, job)
        self._loop.call_soon_threadsafe(self._finish, definition, job, outcome, started)

    def _finish(self, definition: Definition, job: JobRun, outcome: Outcome, start: float) -> None:
        self._shift.finish(definition, job, outcome, start)
        if definition.limits:
            self._errands.submit(self._shift.gatekeeper.release, job.claim)
        self._stirred.set()

    def _on_watcher(self) -> None:
        if self._shift.watcher.wait(0):
            for number in self._shift.answer_doorbell():
                self._cancel(number)
        self._look()

    def _cancel(self, number: int) -> None:
        """A thread cannot be cancelled, and a task may refuse: then the worker steps in."""
        finished = {outcome.claim.number for outcome in self._trader.outcomes}
        if number in self._trader.in_hand and number not in finished:
            task = self._tasks.get(number)
            grace = CANCEL_GRACE if task else 0
            self._shift.alarms.set(number, time.monotonic() + grace, CANCELLED)
            if task:
                self._loop.call_soon(task.cancel, cancelled())  # by then it has begun

    def _look(self) -> None:
        self._should_look = True
        self._stirred.set()

    def _beat(self) -> None:
        self._shift.board.pulse = time.monotonic()
        self._loop.call_later(_PULSE, self._beat)

    async def _errand(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._errands, work)
