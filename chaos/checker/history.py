"""Sorting the evidence by job."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from chaos.evidence import CANCEL, DEQUEUE, PHP_DEQUEUE, RETRY, Evidence, Operation, Record
from chaos.ledger import DEFERRED, Run
from chaos.plan import DEBOUNCED, FLOW, FLOW_STEPS, HELD, PAGED, PLAIN, Order

DIRTY_EXIT = "Resque_Job_DirtyExitException"


@dataclass(slots=True)
class Series:
    """The attempts of one job, or of one step of a flow. An operator's retry begins a new one."""

    step: int
    runs: Sequence[Run]
    failures: Sequence[Record]
    is_revived: bool = False

    @property
    def has_returned(self) -> bool:
        return any(run.has_returned for run in self.runs)

    @property
    def attempts(self) -> int:
        by_records = (retries_of(failure) + 1 for failure in self.failures)
        return max((0, *(run.attempt for run in self.runs), *by_records))


@dataclass(slots=True)
class History:
    n: int
    order: Order
    runs: Sequence[Run]
    failures: Sequence[Record]
    """Those that are still in `failed`."""
    operation: Operation | None
    is_cancelled: bool

    def __str__(self) -> str:
        operation = self.operation
        after = f", after a {operation.name} that gave {operation.answer}" if operation else ""
        return f"job {self.n} ({self.order.kind.name} in {self.order.queue}{after})"

    @property
    def was_retried(self) -> bool:
        if not (operation := self.operation) or operation.name != RETRY:
            return False
        if operation.answer is not None:
            return operation.answer > 0
        step = step_of(operation.failure)
        times = [run.queued_at for run in self.runs if run.step == step]
        times += [one["payload"]["queue_time"] for one in self.failures if step_of(one) == step]
        return max(times, default=0) >= operation.start

    @property
    def may_be_dequeued(self) -> bool:
        operation = self.operation
        return bool(
            operation and operation.name in (DEQUEUE, PHP_DEQUEUE) and operation.answer != 0
        )

    def series(self) -> list[Series]:
        if self.order.kind is not FLOW:
            return self._split(Series(0, self.runs, self.failures))
        return [
            part
            for steps in FLOW_STEPS
            for step in steps
            for part in self._split(
                Series(
                    step,
                    [run for run in self.runs if run.step == step],
                    [failure for failure in self.failures if step_of(failure) == step],
                )
            )
        ]

    def deferrals(self) -> list[tuple[Run, Run]]:
        """Each run whose `Retry` is known to have reached Redis, with the run that shows so."""
        pairs = itertools.pairwise(sorted(self.runs, key=lambda run: (run.attempt, run.start)))
        return [
            (a, b)
            for a, b in pairs
            if a.ending == DEFERRED and a.attempt == b.attempt and not self.was_retried
        ]

    def processed(self) -> tuple[int, int]:
        """The fewest and the most that it can have added to `stat:processed`."""
        fewest, most = self._attempts()
        if self.order.kind is HELD:
            return fewest + len(self.deferrals()), most + sum(
                run.ending == DEFERRED for run in self.runs
            )
        return fewest, most

    def _attempts(self) -> tuple[int, int]:
        known, kind, operation = sum(one.attempts for one in self.series()), self.order.kind, None
        if kind is DEBOUNCED and self.is_cancelled and not self.runs:
            return known, known + 1  # a worker counts one that it finds superseded
        if not (self.is_cancelled or self.may_be_dequeued) or not (operation := self.operation):
            return known, known
        if kind is FLOW:  # each job of its group may have been in a worker's hands
            return known, known + len(FLOW_STEPS[2]) * (kind.retries + 1)
        known = max(known, operation.retries)
        if self.failures or (kind is PLAIN and not operation.was_running):
            return known, known
        # It may have been claimed and never started, which the ledger cannot show. And a run that
        # stopped at a checkpoint spent no attempt.
        is_unseen = kind.retries > 0 or (
            operation.name == CANCEL and (operation.was_running or kind.is_held_unstarted)
        )
        return known - (kind is PAGED and known > 0), known + is_unseen

    def _split(self, whole: Series) -> list[Series]:
        """A retried job is told from its former self by its new `queue_time`."""
        if not self.was_retried or step_of(self.operation.failure) != whole.step:
            return [whole]
        since = self.operation.start
        before = Series(whole.step, [], [self.operation.failure])
        after = Series(whole.step, [], [], is_revived=True)
        for run in whole.runs:
            (after if run.queued_at >= since else before).runs.append(run)
        for failure in whole.failures:
            (after if failure["payload"]["queue_time"] >= since else before).failures.append(
                failure
            )
        return [before, after]


def histories(evidence: Evidence) -> list[History]:
    runs: defaultdict[int, list[Run]] = defaultdict(list)
    for run in evidence.runs:
        runs[run.n].append(run)
    failures: defaultdict[int, list[Record]] = defaultdict(list)
    for failure in evidence.failures:
        failures[failure["payload"]["args"][0]["n"]].append(failure)
    operations, cancelled = evidence.operations, evidence.cancelled
    return [
        History(n, order, runs.get(n, ()), failures.get(n, ()), operations.get(n), n in cancelled)
        for n, order in enumerate(evidence.orders)
    ]


def step_of(failure: Record) -> int:
    return failure["payload"]["args"][0].get("step", 0)


def retries_of(failure: Record) -> int:
    return failure["payload"].get("pyresque", {}).get("retries", 0)
