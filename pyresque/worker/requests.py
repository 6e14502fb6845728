"""Serving PHP's requests in short steps, between a worker's or a scheduler's other duties."""

import logging
import math
import time
from collections.abc import Iterator

from msgspec import Struct

from pyresque.client.cancel import TIMEOUT, Cancel
from pyresque.client.requests import carry_out
from pyresque.errors import OutcomeUnknown, RedisUnavailable
from pyresque.store import requests
from pyresque.store.base import Store
from pyresque.store.maintenance import DueWork
from pyresque.store.requests import Doorbell, RequestedCancel
from pyresque.wire import records

log = logging.getLogger("pyresque")

_LONGEST_STEP = 0.01
_MOST_CANCELS = 100


class _OpenCancel(Struct):
    cancel: Cancel
    steps: Iterator[float]
    due: float = 0


class RequestServer:
    def __init__(self, store: Store) -> None:
        self.doorbell = Doorbell(store)
        self.has_caught_up = False
        """With the requests that were waiting at the start, of which any may cancel a job."""
        self._store = store
        self._carrying_out: Iterator[None] | None = None
        self._cancels: dict[RequestedCancel, _OpenCancel] = {}

    def step(self, due: DueWork) -> float:
        """Returns the seconds until the next step."""
        if due.has_requests:
            self._carry_out_some()
        else:
            self.has_caught_up, self._carrying_out = True, None
        wait = self._advance_cancels() if due.has_requested_cancels or self._cancels else math.inf
        return 0 if due.has_requests else wait

    def _carry_out_some(self) -> None:
        deadline = time.monotonic() + _LONGEST_STEP
        steps, self._carrying_out = self._carrying_out or carry_out(self._store), None
        for _ in steps:
            if time.monotonic() > deadline:
                self._carrying_out = steps
                return
        self.has_caught_up = True

    def _advance_cancels(self) -> float:
        cancels = self._cancels
        for taken in requests.take_cancels(self._store, cancels, _MOST_CANCELS - len(cancels)):
            cancel = Cancel(self._store, taken.job_id, TIMEOUT)
            cancels[taken] = _OpenCancel(cancel, cancel.steps())
        deadline = time.monotonic() + _LONGEST_STEP
        while cancels:
            next_due = min(cancels, key=lambda one: cancels[one].due)
            if not cancels[next_due].due <= (now := time.monotonic()) <= deadline:
                return max(cancels[next_due].due - now, 0)
            self._advance(next_due)
        return math.inf

    def _advance(self, requested: RequestedCancel) -> None:
        one, problem = self._cancels.pop(requested), ""
        try:
            if (wait := next(one.steps, None)) is not None:
                one.due = time.monotonic() + wait
                self._cancels[requested] = one
                return
        except (RedisUnavailable, OutcomeUnknown):
            raise  # it will be handed out again
        except Exception as error:
            problem = records.message(error) or type(error).__name__
            log.warning("Could not confirm PHP's cancel of job %r: %s", requested.job_id, problem)
        one.cancel.end()
        requests.answer_cancel(self._store, requested, problem)
