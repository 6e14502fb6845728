"""`CONCURRENCY=1`: one job at a time, on the runner's main thread."""

import asyncio
import contextvars
from collections.abc import Callable
from typing import TypeVar

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Outcome
from pyresque.runner import quick_claims
from pyresque.runner.batch_performer import BatchPerformer
from pyresque.runner.fetcher import LONG_STREAK
from pyresque.runner.lifespan import run_on_loop
from pyresque.runner.runner import Runner
from pyresque.store.claims import Fetched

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
        self._may_claim_quickly = not (
            runner.settings.forward_unknown or runner.store.backend.master
        )
        self._ending: quick_claims.QuickEnding | None = None
        """Set if a quick fetch can report the last job."""
        self._quick_streak = 0

    def serve(self) -> None:
        # Nothing here ever suspends, so one step runs the coroutine to its end. A plain job then
        # runs outside any event loop, and may start one of its own.
        for _ in self._serve().__await__():
            raise RuntimeError("The serial loop cannot wait for an event loop.")

    async def call_redis(self, request: Callable[[], T]) -> T:
        return request()

    async def perform(self, definition: Definition, job: JobRun) -> Outcome:
        performer, self._has_run_a_job = self._runner.performer, True
        self._runner.report_draining()  # after its last job, the next runner must be ready
        if definition.is_async:
            outcome = run_on_loop(self._event_loop(), performer.run_async(definition, job))
        else:
            outcome = contextvars.copy_context().run(performer.run, definition, job)
        self._ending = quick_claims.ending_of(definition, job, outcome)
        self._quick_streak = 0 if self._ending is None else self._quick_streak + 1
        return outcome

    async def perform_batch(self, batch: BatchPerformer) -> list[tuple[JobRun, Outcome]]:
        self._has_run_a_job = True
        self._runner.report_draining()
        self._quick_streak = 0
        if batch.is_async:
            return run_on_loop(self._event_loop(), batch.run_async())
        return contextvars.copy_context().run(batch.run)

    async def _serve(self) -> None:
        runner, fetcher = self._runner, self._runner.fetcher
        while True:
            if housekeeping := runner.housekeeping():
                self._clean_up()
                housekeeping()
            fetcher.prepare()
            if self._quick_streak >= LONG_STREAK and self._can_claim_quickly():
                runner.accept(self._fetch(lambda: 0))
                await self._serve_quickly()
                continue
            claims = runner.accept(self._fetch(runner.want))
            for claim in claims:
                runner.set_title(claim)
                await runner.process(claim, self)
            # A job that is held through a batch's call would share its fate if the runner died.
            if runner.batches.open and not fetcher.outcomes:
                for batch in runner.batches.take_ready():
                    await runner.process_batch(batch, self)
            if claims or fetcher.outcomes:
                continue
            runner.report_draining()
            if runner.is_done():
                return
            if (fetcher.is_drained or not runner.want()) and runner.watcher.wait(
                runner.prepare_to_wait()
            ):
                runner.read_wakeups()

    def _can_claim_quickly(self) -> bool:
        runner = self._runner
        return self._may_claim_quickly and runner.fetcher.has_short_jobs and not runner.batches.open

    async def _serve_quickly(self) -> None:
        """Begins with no job in hand, and goes on until anything needs an ordinary fetch."""
        runner, fetcher, shared = self._runner, self._runner.fetcher, self._runner.shared
        self._ending = quick_claims.NO_JOB
        while self._ending is not None and shared.slots > 0 and not shared.should_drain:
            if housekeeping := runner.housekeeping():
                self._clean_up()
                housekeeping()
            if not (claim := fetcher.fetch_quickly(self._ending, self._clean_up)):
                break
            self._ending = None  # until `perform` finds that this job can end quickly too
            runner.set_title(claim)
            await runner.process(claim, self)
        self._quick_streak = 0

    def _fetch(self, want: Callable[[], int]) -> Fetched:
        """At any trouble, `fetch_with_retry` repeats the same fetch."""
        fetcher = self._runner.fetcher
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
