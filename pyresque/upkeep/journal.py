"""Gathering the history of runs in memory, to be written about once a second."""

import contextlib
from collections import defaultdict, deque
from typing import Any

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.store import history
from pyresque.store.gateway import Store
from pyresque.wire.claims import Outcome
from pyresque.wire.history import KEPT_RUNS, Run, histogram


class Journal:
    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._runs: deque[tuple[Any, ...]] = deque(maxlen=KEPT_RUNS)
        self._durations: defaultdict[tuple[str, str], list[float]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, name: str, job: JobRun, outcome: Outcome, start: float, duration: float) -> None:
        """`name` is the handler's, so that payloads cannot make up classes without end."""
        payload, verdict = job.payload, outcome.verdict
        self._durations[name, verdict].append(duration)
        self._runs.append(
            (
                payload.fields.get("id"),
                payload.class_name,
                job.claim.queue,
                payload.retries,
                start,
                duration,
                verdict,
            )
        )

    def flush(self, store: Store) -> None:
        """Call once. History is not worth waiting for: what Redis cannot take now is dropped."""
        if not self._runs:
            return
        runs = [
            Run(
                None if job_id is None else str(job_id)[:200],
                class_name[:200],
                queue.decode(errors="replace"),
                self._worker,
                retries + 1,
                start,
                duration,
                verdict,
            )
            for job_id, class_name, queue, retries, start, duration, verdict in self._runs
        ]
        counters = [
            (name, {verdict: len(durations), **histogram(durations)})
            for (name, verdict), durations in self._durations.items()
        ]
        with contextlib.suppress(StoreError):
            history.record(store, runs, counters)
