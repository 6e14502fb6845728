"""`CONCURRENCY=1`: one job at a time, on the runner's main thread."""

import asyncio
import contextvars
from collections.abc import Callable
from typing import TypeVar

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun, sole
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Outcome
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.lifespan import run_on_loop
from pyresque.runner.runner import Runner
from pyresque.store.fetch import Fetched

T = TypeVar("T")


class SerialLoop:
    def __init__(
        self,
        runner: Runner,
        event_loop: Callable[[], asyncio.AbstractEventLoop],
        restore_process: Callable[[], None],
    ) -> None:
        self._runner = runner
        self._event_loop = event_loop
        self._restore_process = restore_process
        self._has_run_a_job = False

    def serve(self) -> None:
        # Nothing here ever suspends, so one step runs the coroutine to its end. A plain job then
        # runs outside any event loop, and may start one of its own.
        for _ in self._serve().__await__():
            raise RuntimeError("The serial loop cannot wait for an event loop.")

    async def call_redis(self, request: Callable[[], T]) -> T:
        return request()

    async def perform(self, definition: Definition, job: JobRun) -> Outcome:
        performer, self._has_run_a_job, sole.job = self._runner.performer, True, job
        self._runner.report_draining()  # after its last job, the next runner must be ready
        if definition.is_async:
            return run_on_loop(self._event_loop(), performer.run_async(definition, job))
        return contextvars.copy_context().run(performer.run, definition, job)

    async def perform_batch(self, batch: BatchPerformer) -> list[tuple[JobRun, Outcome]]:
        self._has_run_a_job, sole.job = True, batch.batch
        self._runner.report_draining()
        if batch.is_async:
            return run_on_loop(self._event_loop(), batch.run_async())
        return contextvars.copy_context().run(batch.run)

    async def _serve(self) -> None:
        runner, slots = self._runner, self._runner.slots
        while True:
            if housekeeping := runner.housekeeping():
                self._clean_up()
                housekeeping()
            claims = runner.accept(self._fetch())
            for claim in claims:
                runner.title.show(claim)
                await runner.process(claim, self)
            # A job that is held through a batch's call would share its fate if the runner died.
            if runner.batches.open and not slots.reports:
                for batch in runner.batches.take_ready():
                    await runner.process_batch(batch, self)
            if (claims and not slots.left) or slots.reports:
                continue
            runner.report_draining()
            if runner.is_done():
                return
            if runner.fetcher.is_drained or not runner.want():
                runner.idling.wait(runner.prepare_to_wait())

    def _fetch(self) -> Fetched:
        """At any trouble, `fetch_with_retry` repeats the same fetch."""
        fetcher, want = self._runner.fetcher, self._runner.want
        fetcher.prepare()
        try:
            if fetcher.is_connected:
                fetcher.send(want())
                self._clean_up()  # Redis is at work meanwhile
                return fetcher.receive()
        except StoreError:
            pass
        self._clean_up()
        return fetcher.fetch_with_retry(want)

    def _clean_up(self) -> None:
        if self._has_run_a_job:
            self._has_run_a_job = False
            self._restore_process()
