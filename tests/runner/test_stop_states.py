"""The states of a stop, and what the worker does in each. No process is involved."""

import itertools
import time
from types import SimpleNamespace

import pytest

from pyresque.process.watchdog import HUNG_AFTER
from pyresque.runner.shared import Phase, RunnerState
from pyresque.runner.stop import GRACE, Stop, StopReason, StopState
from pyresque.runner.watched import EVERY_JOB
from pyresque.worker.enforcer import Enforcer

_, ASKED, UNWINDING, RECORDING, LEFT = STATES = list(StopState)
TIMEOUT, CANCEL = StopReason.TIMEOUT, StopReason.CANCEL


def stop_in(state):
    (stop := Stop()).begin(TIMEOUT).advance(state)
    return stop


@pytest.mark.parametrize(("first", "second"), list(itertools.product(STATES[1:], repeat=2)))
def test_a_stop_moves_only_forward_and_each_move_starts_a_deadline(first, second):
    stop = stop_in(first)
    stop.since = 0
    stop.advance(second)
    assert (stop.state, stop.since > 0) == (max(first, second), second > first)


def test_the_first_reason_stands():
    stop = Stop().begin(TIMEOUT, 5).begin(CANCEL)
    assert (stop.state, stop.reason, stop.timeout) == (ASKED, TIMEOUT, 5)


@pytest.mark.parametrize(
    ("state", "stuck", "hung"),
    [
        (ASKED, [False, True, True], [False] * 3),
        (UNWINDING, [False, True, True], [False] * 3),
        (RECORDING, [False] * 3, [False, False, True]),
        (LEFT, [True] * 3, [False] * 3),
    ],
)
def test_each_state_has_its_deadline(state, stuck, hung):
    stop = stop_in(state)
    times = [stop.since + after for after in (0, GRACE + 0.1, HUNG_AFTER + 0.1)]
    assert [stop.is_stuck(now) for now in times] == stuck
    assert [stop.is_hung(now, 0) for now in times] == hung


class Pair:
    """A worker's enforcer, and the shared memory of a runner that holds `held` jobs."""

    def __init__(self, concurrency, held=1):
        self.state = RunnerState(phase=Phase.SERVING, held=held, last_claim=held)
        settings, self.sent = SimpleNamespace(concurrency=concurrency), []
        config = SimpleNamespace(state=self.state, settings=settings)
        self.enforcer = Enforcer(config, lambda *request: not self.sent.append(request))
        self.job = self.enforcer.watched.add(1)

    def stop(self, state):
        self.job.stop.begin(TIMEOUT).advance(state)
        return self

    def is_killed(self, after=0, has_lease=True):
        now = time.monotonic() + after
        self.enforcer.read()
        self.enforcer.ask_what_is_due(now, stop_locked=not has_lease)
        return bool(self.enforcer.reason_to_kill(now, kill_locked=not has_lease))


def test_a_timeout_is_asked_for_once_and_a_runner_that_does_not_answer_is_killed():
    pair = Pair(1)
    pair.job.due = time.monotonic() + 1
    assert (pair.is_killed(), pair.sent) == (False, [])
    pair.job.due = 1
    assert [pair.is_killed(after) for after in (0, 1, GRACE + 1)] == [False, False, True]
    assert (pair.sent, pair.enforcer.stop_of(1).reason) == ([(1, TIMEOUT)], TIMEOUT)


def test_a_late_cancel_does_not_kill_the_next_job():
    pair = Pair(1)
    pair.state.last_claim = 2
    pair.enforcer.ask(1, CANCEL)
    assert not pair.is_killed(GRACE + 1)


@pytest.mark.parametrize("state", [ASKED, UNWINDING])
def test_a_stuck_job_ends_with_the_runner_once_its_neighbours_have(state):
    pair = Pair(4, held=2).stop(state)
    assert (pair.is_killed(3600), pair.enforcer.has_stuck_job) == (False, True)
    pair.state.held, pair.state.is_draining = 1, True
    assert pair.is_killed(3600)


def test_a_job_that_has_unwound_leaves_lifespan_its_grace(monkeypatch):
    pair, later = Pair(1).stop(LEFT), time.monotonic() + GRACE + 1
    assert not pair.is_killed()
    monkeypatch.setattr("pyresque.worker.timers.time", SimpleNamespace(monotonic=lambda: later))
    assert pair.is_killed()


def test_recording_may_take_long_only_while_redis_is_away():
    pair = Pair(4, held=3).stop(RECORDING)
    pair.state.waited_for_redis_at = time.monotonic() + 60
    assert [pair.is_killed(60 + after) for after in (0, HUNG_AFTER + 1)] == [False, True]


@pytest.mark.parametrize("blocks", [False, True])
def test_neighbours_are_killed_only_with_a_job_that_blocks_their_event_loop(blocks):
    pair = Pair(4, held=3).stop(UNWINDING)
    pair.job.blocks_event_loop, pair.state.loop_heartbeat = blocks, time.monotonic()
    assert [pair.is_killed(after) for after in (GRACE + 1, HUNG_AFTER + 1)] == [False, blocks]


@pytest.mark.parametrize("has_lock", [False, True])
def test_a_job_with_a_lock_does_not_outlive_the_lease(has_lock):
    pair = Pair(4, held=3).stop(UNWINDING)
    pair.job.has_lock = has_lock
    assert pair.is_killed(has_lease=False) == has_lock


def test_a_cancelled_job_of_a_batch_has_no_deadline_but_keeps_its_verdict():
    pair = Pair(1)
    pair.job.batch = pair.enforcer.watched.add(-1).number
    pair.job.stop.begin(CANCEL)
    pair.enforcer.ask(EVERY_JOB, StopReason.SHUTDOWN)
    assert not pair.is_killed(3600)
    reasons = [pair.enforcer.stop_of(number).reason for number in (1, 2)]
    assert reasons == [CANCEL, StopReason.SHUTDOWN]
