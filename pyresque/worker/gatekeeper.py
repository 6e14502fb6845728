"""Asking for a job's lock and rate limit before it starts."""

import contextlib

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.store import gates
from pyresque.store.gateway import Store
from pyresque.wire.claims import Claim
from pyresque.worker.trader import Trader


class Gatekeeper:
    def __init__(self, store: Store, token: str, trader: Trader) -> None:
        self._store = store
        self._token = token
        self._trader = trader
        self.locks: dict[int, str] = {}

    def admit(self, definition: Definition, job: JobRun) -> bool | Exception:
        """False if the job now waits in a line, or the error if its arguments make no key."""
        try:
            arguments = definition.named(job.args)
            limits = [limit.applied_to(arguments) for limit in definition.limits]
        except Exception as error:
            return error
        wanted = [(limit.key, limit.count, limit.period) for limit in limits]
        if not self._trader.persist(
            lambda: gates.admit(self._store, self._token, job.claim, wanted)
        ):
            return False
        if not limits[0].period:
            self.locks[job.claim.number] = limits[0].key
        return True

    def release(self, claim: Claim) -> None:
        """Only for promptness: the lock lapses anyway once the job is no longer held."""
        if (key := self.locks.pop(claim.number, None)) is not None:
            with contextlib.suppress(StoreError):
                gates.unlock(self._store, self._token, claim, key)
