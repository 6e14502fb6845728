"""A runner's session in Redis: waiting out an outage, and catching up after one."""

import logging
import os
import time
from collections.abc import Callable
from typing import TypeVar

from msgspec import structs

from pyresque.errors import InvalidResult, OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.flows.staging import is_result_used
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Verdict
from pyresque.process.outage import Outage
from pyresque.runner.shared import RunnerConfig
from pyresque.runner.slots import Slots
from pyresque.store import claims
from pyresque.store.base import Store
from pyresque.store.claims import UnknownSession
from pyresque.store.fetch import FetchScripts, Forwarding
from pyresque.store.redis.connection import RequestTooLarge
from pyresque.wire import records
from pyresque.wire.payload import parse

log = logging.getLogger("pyresque")

T = TypeVar("T")


class NothingToReport(Exception):
    """The runner is stopping during an outage, and need not wait for Redis to come back."""


class Session:
    def __init__(self, config: RunnerConfig, slots: Slots) -> None:
        self.name = config.session
        self.store = Store(config.settings, timeout=5, is_checked=True)
        # Redis can forward by itself only if it knows every class that this app has.
        template = "" if registry.source else config.settings.forward_unknown
        forwarding = Forwarding(config.worker_session, template) if template else None
        self.scripts = FetchScripts(self.store, self.name, config.worker, os.getpid(), forwarding)
        self.outage = Outage(has_connected=True)
        self.may_have_lost_data = False
        self.reconnections = 0
        self._config = config
        self._slots = slots

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Try an operation that is safe to repeat until Redis carries it out."""
        while True:
            try:
                if self.may_have_lost_data:
                    self._restore()
                answer = attempt()
            except RequestTooLarge as error:
                self._drop_largest_result(error)
            except StoreError as error:
                self.may_have_lost_data = True
                if self._config.orders.stopping and not self._config.state.held:
                    raise NothingToReport from None
                self._config.state.waited_for_redis_at = time.monotonic()
                # The worker has the same trouble, and logs it for both of us.
                is_shared = isinstance(error, RedisUnavailable | OutcomeUnknown | UnknownSession)
                time.sleep(self.outage.failed(error, quietly=is_shared))
            else:
                if self.outage.delay:
                    self.outage.succeeded()
                return answer

    def undo_recovery(self) -> None:
        """The runner was taken for dead, but some of its jobs have completed after all."""
        self.retrying(lambda: claims.undo_recovery(self.store, self.name, self._slots.unreported()))

    def _restore(self) -> None:
        self.store.close()  # its idle connections may be dead too, or lead to an old master
        orphans = self.scripts.restore(self._slots.in_hand())
        self._config.record_orphans(self.store, orphans)
        self.may_have_lost_data = False
        self.reconnections += 1

    def _drop_largest_result(self, error: RequestTooLarge) -> None:
        """If a result is not the cause, the runner ends, and its worker records the jobs."""
        report = self._slots.reporting
        done = [one for one in (*report.completed, *report.others) if one.verdict is Verdict.DONE]
        largest = max(done, key=lambda one: len(one.data), default=None)
        if largest is None or len(largest.data) <= len(b"null"):
            raise error
        log.warning("A job's result was dropped. %s", error)
        (report.completed if largest in report.completed else report.others).remove(largest)
        claim, dropped = largest.claim, InvalidResult("Its result is too large for Redis.")
        outcome = structs.replace(largest, data=b"null", error=str(dropped))
        if is_result_used(parse(claim.raw).id):
            record = records.failure(claim.raw, dropped, self._config.worker, claim.queue)
            outcome = structs.replace(outcome, verdict=Verdict.FAILED, data=record)
        report.others.append(outcome)
