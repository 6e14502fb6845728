"""`CONCURRENCY=N`: async jobs as tasks and plain ones on threads, fed by one connection."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Claim, Outcome
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.runner import Runner
from pyresque.runner.stop import GRACE, StopReason
from pyresque.runner.watched import EVERY_JOB
from pyresque.store.fetch import Fetched, SessionExpired

T = TypeVar("T")

_HEARTBEAT_EVERY = 0.25
_REPLY_TIMEOUT = 5


class ConcurrentLoop:
    def __init__(self, runner: Runner, event_loop: asyncio.AbstractEventLoop) -> None:
        self._runner = runner
        self._fetcher = runner.fetcher
        self._event_loop = event_loop
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._job_threads = ThreadPoolExecutor(runner.settings.concurrency, "pyresque-job")
        # Whatever may block on Redis runs here, where no job can crowd it out.
        self._io_thread = ThreadPoolExecutor(1, "pyresque-redis")
        self._redis_calls: set[asyncio.Future[Any]] = set()
        self._expects_admissions = False
        self._is_not_fetching = asyncio.Event()
        self._is_not_fetching.set()
        self._wakeup = asyncio.Event()
        self._should_fetch = True
        self._error: BaseException | None = None

    async def serve(self) -> None:
        runner = self._runner
        self._event_loop.add_reader(runner.idling.fileno(), self._on_wakeup)
        self._beat()
        try:
            while True:
                if self._expects_admissions:
                    await self._wait_for_admissions()
                self._wakeup.clear()
                if self._error:
                    raise self._error
                for batch in runner.batches.take_ready():
                    self._start(batch.run.claim.number, runner.process_batch(batch, self))
                if housekeeping := runner.housekeeping():
                    await self._on_io_thread(housekeeping)
                    self._should_fetch = True
                    self._wakeup.set()  # it may have made a batch ready
                runner.report_draining()
                if runner.slots.reports or (self._should_fetch and runner.want()):
                    await self._fetch_and_start()
                elif runner.is_done():
                    return
                elif runner.want() and (connecting := runner.idling.connecting()):
                    await self._on_io_thread(connecting)
                else:
                    timer = self._event_loop.call_later(runner.prepare_to_wait(), self._wake)
                    await self._wakeup.wait()
                    timer.cancel()
        except SessionExpired:
            await asyncio.sleep(0.2)  # after a freeze, other jobs are about to finish too
            runner.stopper.ask(EVERY_JOB, StopReason.LEASE_EXPIRED)
            runner.stopper.deliver(None)
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=GRACE)
            raise
        finally:
            self._event_loop.remove_reader(runner.idling.fileno())
            self._io_thread.shutdown()

    async def call_redis(self, request: Callable[[], T]) -> T:
        """For admitting a job. It may have to reconnect, so never during a fetch."""
        self._expects_admissions = True
        await self._is_not_fetching.wait()
        self._redis_calls.add(future := self._on_io_thread(request))
        return await future

    def perform(self, definition: Definition, job: JobRun) -> Awaitable[Outcome]:
        performer = self._runner.performer
        if definition.is_async:
            return performer.run_async(definition, job)
        run = contextvars.copy_context().run
        return self._event_loop.run_in_executor(
            self._job_threads, run, performer.run, definition, job
        )

    def perform_batch(self, batch: BatchPerformer) -> Awaitable[list[tuple[JobRun, Outcome]]]:
        if batch.is_async:
            return batch.run_async()
        run = contextvars.copy_context().run
        return self._event_loop.run_in_executor(self._job_threads, run, batch.run)

    def _on_io_thread(self, request: Callable[[], T]) -> asyncio.Future[T]:
        return self._event_loop.run_in_executor(self._io_thread, request)

    async def _wait_for_admissions(self) -> None:
        """Jobs are admitted, blocked or left before more are fetched, to keep their order."""
        await asyncio.sleep(0)
        calls, self._redis_calls = self._redis_calls, set()
        self._expects_admissions = bool(calls)
        if calls:
            await asyncio.wait(calls)

    async def _fetch_and_start(self) -> None:
        self._should_fetch = False
        self._fetcher.prepare()
        self._is_not_fetching.clear()
        try:
            claims = self._runner.accept(
                await self._fetch()
                or await self._on_io_thread(
                    lambda: self._fetcher.fetch_with_retry(self._runner.want)
                )
            )
        finally:
            self._is_not_fetching.set()
        self._should_fetch |= not self._fetcher.is_drained
        if not claims:
            return
        self._expects_admissions |= bool(self._runner.batches.open)  # to know how full each is
        if self._expects_admissions:
            self._start_jobs(claims)
        else:  # once the next fetch is on its way, so that Redis need not wait for this
            self._event_loop.call_soon(self._start_jobs, claims)

    def _start_jobs(self, claims: Sequence[Claim]) -> None:
        self._runner.title.show(claims[0])
        for claim in claims:
            self._start(claim.number, self._runner.process(claim, self))

    def _start(self, number: int, work: Awaitable[None]) -> None:
        self._tasks[number] = asyncio.Task(self._see_through(number, work), loop=self._event_loop)

    async def _see_through(self, number: int, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:  # not the job's, which are all caught: it ends the runner
            self._error = error
        del self._tasks[number]
        self._should_fetch = True
        self._wakeup.set()

    async def _fetch(self) -> Fetched | None:
        """The usual way, with no thread. At any trouble, `fetch_with_retry` repeats the fetch."""
        connection = self._fetcher.connection
        if not self._fetcher.is_connected:
            return None
        with contextlib.suppress(StoreError):
            self._fetcher.send(self._runner.want())
            if await self._becomes_readable(connection.fileno()):
                return self._fetcher.receive()
            connection.close()
        return None

    async def _becomes_readable(self, descriptor: int) -> bool:
        answer: asyncio.Future[bool] = self._event_loop.create_future()

        def give(is_readable: bool) -> None:
            if not answer.done():
                answer.set_result(is_readable)

        timer = self._event_loop.call_later(_REPLY_TIMEOUT, give, False)
        self._event_loop.add_reader(descriptor, give, True)
        try:
            return await answer
        finally:
            timer.cancel()
            self._event_loop.remove_reader(descriptor)

    def _on_wakeup(self) -> None:
        self._runner.idling.wait(0)
        self._wake()

    def _wake(self) -> None:
        self._should_fetch = True
        self._wakeup.set()

    def _beat(self) -> None:
        self._runner.state.loop_heartbeat = time.monotonic()
        self._event_loop.call_later(_HEARTBEAT_EVERY, self._beat)
