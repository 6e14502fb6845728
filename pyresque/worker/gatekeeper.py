"""Asking for a job's lock and rate limit before it starts."""

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import Limit
from pyresque.jobs.registry import registry
from pyresque.store import gates, queues
from pyresque.store.gateway import Store
from pyresque.wire.claims import Claim
from pyresque.wire.payload import Payload, parse
from pyresque.wire.records import to_text
from pyresque.worker.trader import Trader

_MOST_SKIMMED, _MOST_BYTES = 250, 1_000_000


class Gatekeeper:
    def __init__(self, store: Store, token: str, trader: Trader, max_payload: int) -> None:
        self._store = store
        self._token = token
        self._trader = trader
        self._max_payload = max_payload
        self._locks: dict[int, str] = {}
        self._skim_size = 2
        self._serials = itertools.count(time.monotonic_ns() // 1000)  # past the last runner's

    def admit(self, definition: Definition, job: JobRun) -> bool | Exception:
        """False if the job now waits in a line, or the error if its arguments make no key."""
        try:
            limits = _limits(definition, job.payload)
        except Exception as error:
            return error
        wanted = [(limit.key, limit.count, limit.period) for limit in limits]
        if not self._trader.persist(
            lambda: gates.admit(self._store, self._token, job.claim, wanted, next(self._serials))
        ):
            return False
        if not limits[0].period:
            self._locks[job.claim.number] = limits[0].key
        return True

    def skim(self, blocked: Claim) -> None:
        """More are likely behind a blocked job, and claiming each would hold up the rest."""
        most = min(self._skim_size, _MOST_BYTES // len(blocked.raw) + 1)
        with contextlib.suppress(StoreError):
            heads = queues.items(self._store, to_text(blocked.queue), 0, most - 1)
            moved = gates.skim(self._store, blocked.queue, self._gated(heads))
            self._skim_size = min(2 * moved + 2, _MOST_SKIMMED)

    def release(self, claim: Claim) -> None:
        """Only for promptness: the lock lapses anyway once the job is no longer held."""
        if (key := self._locks.pop(claim.number, None)) is not None:
            with contextlib.suppress(StoreError):
                gates.unlock(self._store, self._token, claim, key)

    def _gated(self, payloads: Iterable[bytes]) -> Iterator[tuple[bytes, str, int]]:
        """Up to the first that has no limit, or that is to fail when it is claimed."""
        for raw in payloads:
            try:
                payload = parse(raw) if len(raw) <= self._max_payload else None
                definition = payload and registry.find(payload.class_name)
                if not (payload and definition and definition.limits):
                    return
                first = _limits(definition, payload)[0]
            except Exception:
                return
            yield raw, first.key, first.period


def _limits(definition: Definition, payload: Payload) -> list[Limit]:
    arguments = definition.named(payload.args)
    return [limit.applied_to(arguments) for limit in definition.limits]
