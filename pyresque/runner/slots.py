"""A runner's bookkeeping: the claims in hand, the free slots and the unreported outcomes."""

import time
from collections import deque
from collections.abc import Sequence

from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.shared import Orders, RunnerState
from pyresque.store.fetch import Report

# For one fetch, as Redis serves nobody else while it runs.
MOST_CLAIMED, MOST_BYTES = 250, 1_000_000
_BYTES_OF_ANY_OUTCOME = 1000
_NO_REPORT = Report()


class Slots:
    """A job is `running` from its claim, then in a report until Redis has answered that."""

    def __init__(self, orders: Orders, state: RunnerState, concurrency: int, max_jobs: int) -> None:
        self.running: dict[int, tuple[Claim, float]] = {}
        """By number, oldest first, each with the time of its claim."""
        self.reports: deque[Report] = deque()
        """The outcomes that wait for a fetch, in as many parts as they need fetches."""
        self.reporting = _NO_REPORT
        """Those that go with the fetch that is under way."""
        self.is_closed = False
        """Set when the runner has its own reason to take no more jobs."""
        self.left = 0
        """How many of `running` were stopped, and are left to end with the runner."""
        self._orders, self._state = orders, state
        self._max_jobs = max_jobs
        # Half of the slots at a time, so that Redis works on one half while the other runs.
        self._most_at_once = min((concurrency + 1) // 2, MOST_CLAIMED)
        self._most_for_their_size = 10

    @property
    def may_claim(self) -> bool:
        return not (self.is_closed or self._orders.should_drain)

    def want(self) -> int:
        """How many jobs to claim. Those that are being reported leave room for them."""
        if not self.may_claim:
            return 0
        state, report = self._state, self.reporting
        used = state.held - state.sharing_a_slot - len(report.completed) - len(report.others)
        free = min(self._orders.slots - used, self._most_at_once, self._most_for_their_size)
        return max(min(free, self._max_jobs - state.claimed) if self._max_jobs else free, 0)

    def begin_fetch(self) -> None:
        if self.reports:
            self.reporting = self.reports.popleft()

    def end_fetch(self, claims: Sequence[Claim]) -> None:
        state, report, self.reporting = self._state, self.reporting, _NO_REPORT
        reported = len(report.completed) + len(report.others)
        state.held += len(claims) - reported
        state.unreported -= reported
        if claims:
            now = time.time()
            for claim in claims:
                self.running[claim.number] = claim, now
            state.claimed += len(claims)
            state.last_claim = claim.number
            # The next payloads are probably as large as the last.
            self._most_for_their_size = MOST_BYTES // (len(claim.raw) + 1) + 1

    def end(self, outcome: Outcome, is_plain: bool = False) -> None:
        """`is_plain` for a completion that needs no more than a count and a status."""
        if not self.reports or self.reports[-1].size >= MOST_BYTES:
            self.reports.append(Report())
        report = self.reports[-1]
        (report.completed if is_plain else report.others).append(outcome)
        report.size += len(outcome.data) + _BYTES_OF_ANY_OUTCOME
        del self.running[outcome.claim.number]
        self._state.unreported += 1

    def give_back(self, claim: Claim) -> None:
        """It returns to the head of its queue, and does not count for `MAX_JOBS`."""
        self.end(Outcome(claim, Verdict.REQUEUE, b""))
        self._state.claimed -= 1

    def drop(self, claim: Claim) -> None:
        """For a job that Redis has taken back without its having run."""
        del self.running[claim.number]
        self._state.held -= 1

    def join_batch(self) -> None:
        """For each job of a batch but its first. They take one slot, and count as one job."""
        self._state.sharing_a_slot += 1
        self._state.claimed -= 1

    def leave_batch(self) -> None:
        """For a job that ends before the call, while others stay in its batch."""
        self._state.sharing_a_slot -= 1

    def end_batch(self, size: int, left: int = 0) -> None:
        """Those of its jobs that are `left` go on sharing a slot."""
        self._state.sharing_a_slot -= size - max(left, 1)

    def unreported(self) -> list[Outcome]:
        reports = (self.reporting, *self.reports)
        return [outcome for report in reports for outcome in (*report.completed, *report.others)]

    def in_hand(self) -> list[Claim]:
        """Safe on another thread: a job that ends meanwhile is in a report before it has left."""
        running = [claim for claim, _ in list(self.running.values())]
        return running + [outcome.claim for outcome in self.unreported()]
