"""Gathering runs in memory, and writing them to the history."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter, sub
from typing import Any

from pyresque.lifecycle import Outcome, Verdict
from pyresque.store.base import Store
from pyresque.store.best_effort import best_effort
from pyresque.store.history import attempts, runs, timings, trends
from pyresque.store.history.attempts import Attempt
from pyresque.store.history.runs import LONGEST_NAME, Run
from pyresque.store.history.trends import Tally
from pyresque.wire.payload import Payload

_FLUSH_EVERY, _FLUSH_ATTEMPTS_EVERY = 1, 0.05
_SHORT_RUN = 0.25
_LONGEST_WAIT = 365 * 86400
"""A queue time that is further off is no Unix time in seconds."""

_DONE = Verdict.DONE
_Group = tuple[str, bytes, Verdict, int]
"""A handler's name, a queue, a verdict, and the number of jobs that shared each call."""
_COLUMNS = 6
_START, _DURATION, _QUEUE_TIME, _ID, _CLASS, _ATTEMPT = range(_COLUMNS)
"""A group's runs stand one after the other in a flat list. A tuple for each would cost double."""


class HistoryBuffer:
    """Gathers runs in memory, so that the history costs a few round trips a second."""

    def __init__(self, worker: str) -> None:
        self.due = time.time() + _FLUSH_EVERY
        """When to flush."""
        self.short_classes: set[str] = set()
        """The handlers whose latest runs were short. Any other could keep the buffer waiting."""
        self._worker = worker
        self._attempts_due = 0.0
        self._groups: defaultdict[_Group, list[Any]] = defaultdict(list)
        self._attempts: list[tuple[str, Attempt]] = []

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(
        self,
        handler: str,
        payload: Payload,
        outcome: Outcome,
        started: float,
        duration: float,
        batch_size: int = 1,
    ) -> None:
        """Counts go by the handler's name, so that payloads cannot add classes without end.

        In the figures, the jobs of a batch share its `duration`.
        """
        fields, verdict, number = payload.fields, outcome.verdict, 1
        if verdict is not _DONE or payload.bundle is not None or "pyresque" in fields:
            if verdict is Verdict.FAILED and not outcome.data:
                return  # whoever expired our lease has recorded it
            verdict = _DONE if verdict is Verdict.FLOW else verdict
            number = payload.retries + 1
            attempt = Attempt(number, started, duration, verdict, self._worker, outcome.error)
            self._add_attempt(payload, attempt)
        queued, job_id = fields.get("queue_time"), fields.get("id")
        values = self._groups[handler, outcome.claim.queue, verdict, batch_size]
        values += (started, duration, queued, job_id, payload.class_name, number)

    def take(self, store: Store) -> Callable[[], None]:
        """Empties the buffer, and returns what writes its runs. That may run on another thread."""
        write = partial(self._write, store, self._groups, self._attempts)
        now = time.time()
        self._groups, self._attempts = defaultdict(list), []
        self.due, self._attempts_due = now + _FLUSH_EVERY, now + _FLUSH_ATTEMPTS_EVERY
        return write

    def flush(self, store: Store) -> None:
        self.take(store)()

    def _add_attempt(self, payload: Payload, attempt: Attempt) -> None:
        is_first_success = attempt.outcome is _DONE and not (
            payload.has_run or payload.retry_state.is_revived
        )
        if payload.id is not None and not is_first_success:
            self._attempts.append((payload.id[:LONGEST_NAME], attempt))
            self.due = min(self.due, self._attempts_due)

    def _write(
        self, store: Store, groups: dict[_Group, list[Any]], ended: list[tuple[str, Attempt]]
    ) -> None:
        """History is not worth waiting for: what Redis cannot take now is dropped."""
        if not groups:
            return
        durations: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        tallies, slow = defaultdict[tuple[str, str], Tally](Tally), set()
        for (handler, queue, verdict, batch_size), values in groups.items():
            lengths = sorted(values[_DURATION::_COLUMNS])
            if lengths[-1] > _SHORT_RUN:
                slow.add(handler)
            if batch_size > 1:
                lengths = [length / batch_size for length in lengths]
            durations[handler, verdict] += lengths
            tally = Tally.of(verdict, lengths, _sorted_waits(values))
            tallies[queue.decode(errors="replace"), handler].add(tally)
        self.short_classes = self.short_classes.union(name for _, name in tallies) - slow
        with best_effort("write the history"):
            attempts.add(store, ended)
            runs.add(store, list(self._latest(groups)))
            timings.add(store, durations)
            trends.add(store, tallies)

    def _latest(self, groups: dict[_Group, list[Any]]) -> Iterator[Run]:
        """Oldest first."""
        endings = [
            (values[at + _START] + values[at + _DURATION], group, values, at)
            for group, values in groups.items()
            for at in range(0, len(values), _COLUMNS)[-runs.KEPT :]
        ]
        endings.sort(key=itemgetter(0))
        for _, (_, queue, verdict, _), values, at in endings[-runs.KEPT :]:
            job_id = values[at + _ID]
            yield Run(
                None if job_id is None else str(job_id)[:LONGEST_NAME],
                values[at + _CLASS][:LONGEST_NAME],
                queue.decode(errors="replace"),
                self._worker,
                values[at + _ATTEMPT],
                values[at + _START],
                values[at + _DURATION],
                verdict,
            )


def _sorted_waits(values: list[Any]) -> list[float]:
    """For the runs whose payload says when it was queued. A producer's clock may be ahead."""
    starts, queue_times = values[_START::_COLUMNS], values[_QUEUE_TIME::_COLUMNS]
    with contextlib.suppress(TypeError, OverflowError):  # the usual case, in bulk
        waits = sorted(map(sub, starts, queue_times))
        if waits[0] >= 0 and waits[-1] < _LONGEST_WAIT:
            return waits
    return sorted(
        max(started - since, 0)
        for started, since in zip(starts, queue_times, strict=True)
        if type(since) in (int, float) and abs(since - int(started)) < _LONGEST_WAIT
    )
