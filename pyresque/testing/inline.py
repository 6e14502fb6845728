"""The real runner's loop, in the calling process."""

import contextlib
import os

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.policies import Policies
from pyresque.settings import Settings
from pyresque.store.gateway import Store
from pyresque.wire.claims import Claim, Outcome
from pyresque.worker import serial
from pyresque.worker.board import Alarms, Board
from pyresque.worker.foreground import in_lifespan
from pyresque.worker.membership import Membership
from pyresque.worker.shift import Brief, Shift


class _InlineShift(Shift):
    finished: list[tuple[JobRun, Outcome]]

    def finish(self, definition: Definition, job: JobRun, outcome: Outcome, started: float) -> None:
        self.performer.failures_in_a_row = 0  # there is no other runner to take over
        self.finished.append((job, outcome))
        super().finish(definition, job, outcome, started)

    def show(self, claim: Claim | None, now: float) -> None:
        """The process's title is not ours to change."""


def work_off(settings: Settings, policies: Policies, store: Store) -> list[tuple[JobRun, Outcome]]:
    """`settings` must have `burst`."""
    membership, board = Membership(settings, policies, store), Board.shared()
    membership.renew("ready")
    board.seq = membership.settle(None)
    with contextlib.ExitStack() as stack:
        stack.callback(membership.retire)
        doorbell, bell = os.pipe()
        stack.callback(os.close, doorbell)
        stack.callback(os.close, bell)
        with in_lifespan() as loop:
            brief = Brief(settings, policies, membership.life, board, Alarms(board, 1), doorbell)
            shift = _InlineShift(brief)
            shift.finished = []
            serial.serve(shift, loop)
    shift.take_journal().flush(store)
    return shift.finished
