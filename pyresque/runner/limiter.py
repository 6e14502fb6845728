"""Applying this app's locks and rate limits, to the jobs that it claims and to blocked ones."""

import contextlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import structs

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import key_for
from pyresque.jobs.registry import ANY_CLASS, registry
from pyresque.lifecycle import Claim, Outcome
from pyresque.runner.holds import hold_of
from pyresque.runner.session import Session
from pyresque.settings import Settings
from pyresque.store import holds, limits, queues, turns
from pyresque.store.best_effort import best_effort
from pyresque.store.constants import Admission
from pyresque.store.limits import BlockedJob, LimitSize
from pyresque.wire.payload import Payload, parse
from pyresque.wire.queue_names import matches
from pyresque.wire.records import digest, to_bytes, to_text

log = logging.getLogger("pyresque")

_MOST_BLOCKED_AT_ONCE, _MOST_BYTES = 250, 1_000_000


def limits_of(definition: Definition, payload: Payload) -> list[LimitSize]:
    """Its lock comes first. Raises an error if the arguments make no key."""
    arguments = definition.named(definition.arguments(payload)) if definition.limits else {}
    return [
        LimitSize(
            to_bytes(f"{'rate' if limit.period else 'lock'}:{key_for(limit.key, arguments)}"),
            limit.count,
            round(limit.period * 1000),
        )
        for limit in definition.limits
    ]


def with_hold(definition: Definition, payload: Payload) -> list[LimitSize]:
    """Every limit that the job can wait for. Its hold comes last."""
    sizes = limits_of(definition, payload)
    return [*sizes, LimitSize(hold_of(definition, sizes), 1, 0)]


def naming_its_hold(definition: Definition, outcome: Outcome) -> Outcome:
    payload = parse(outcome.claim.raw)  # anew, as the job may have changed its arguments
    hold = hold_of(definition, limits_of(definition, payload))
    return structs.replace(outcome, hold=(hold, to_bytes(definition.name)))


def has_lock(definition: Definition) -> bool:
    return any(not limit.period for limit in definition.limits)


class Limiter:
    def __init__(self, settings: Settings, session: Session) -> None:
        self.last_blocked: Claim | None = None
        """Set while the last job to ask for admission is one that was blocked."""
        self._settings = settings
        self._session, self._store = session, session.store
        self._serials = itertools.count(1)
        self._batch_size = 2

    @cached_property
    def _rules(self) -> str:
        rules = sorted((definition.name, repr(definition.limits)) for definition in registry)
        if registry.source:
            rules.append((ANY_CLASS, registry.source.rules))
        return digest(ascii(rules).encode())[:12]

    def admit(self, claim: Claim, sizes: list[LimitSize], hold: bytes) -> Admission:
        """`TAKEN_BACK`, which is false, if the job is now blocked or cancelled."""
        session = self._session.name
        admission = self._session.retrying(
            lambda: limits.admit(
                self._store, session, claim, next(self._serials), self._rules, sizes, hold
            )
        )
        self.last_blocked = None if admission or not (sizes or hold) else claim
        return admission

    def is_superseded(self, key: bytes, asked_at: float) -> bool:
        return self._session.retrying(lambda: limits.is_superseded(self._store, key, asked_at))

    def restart_rates(self, definition: Definition, jobs: Sequence[JobRun]) -> None:
        """For a batch that has lingered, as a rate counts when the call starts."""
        rates = [(job.claim.number, limits_of(definition, job.payload)[-1].name) for job in jobs]
        self._session.retrying(lambda: limits.restart_rates(self._store, self._session.name, rates))

    def held_among(self, definition: Definition, jobs: Sequence[JobRun]) -> set[int]:
        """The claims of a batch whose hold has begun while it lingered."""
        if not (holding := self._session.retrying(lambda: holds.holding(self._store))):
            return set()
        return {
            job.claim.number
            for job in jobs
            if not job.goes_first and with_hold(definition, job.payload)[-1].name in holding
        }

    def block_next_in_queue(self) -> None:
        """More are likely behind a blocked job, and claiming each would hold up other jobs."""
        blocked, self.last_blocked = self.last_blocked, None
        if blocked:
            most = min(self._batch_size, _MOST_BYTES // len(blocked.raw) + 1)
            with best_effort("block the next jobs in bulk"):
                heads = queues.items(self._store, to_text(blocked.queue), 0, most - 1)
                jobs = self._with_first_limit(heads, bool(blocked.held_classes))
                count = limits.block_many(self._store, blocked.queue, self._rules, jobs)
                self._batch_size = min(2 * count + 2, _MOST_BLOCKED_AT_ONCE)

    def check_wait_lists(self) -> None:
        """Jobs that an earlier deploy blocked must follow this app's rules."""
        with best_effort("check the wait lists"):
            for queue in filter(self._serves, turns.counts(self._store)):
                turns.deal(self._store, queue, 0)  # in case PHP or an operator has emptied its list
            for wait_list in limits.wait_lists(self._store, self._rules, with_shares=False):
                if not wait_list.fits_rules and (
                    not wait_list.queue or self._serves(wait_list.queue)
                ):
                    self._check_wait_list(wait_list.limit)

    def _check_wait_list(self, limit: bytes) -> None:
        size = None

        def queue_if_freed(job: BlockedJob) -> bytes | None:
            nonlocal size
            if not self._serves(job.queue) or (sizes := self._limits_of(job.raw)) is None:
                return None
            same = next((one for one in sizes if one.name == limit), None)
            size = same or size
            return None if same else job.queue

        limits.begin_check(self._store, limit, self._rules)
        if count := sum(limits.unblock(self._store, limit, queue_if_freed)):
            log.info("Queued %d job(s) that %s no longer applies to", count, to_text(limit))
        limits.confirm_rules(self._store, limit, self._rules, size)

    def _with_first_limit(self, payloads: list[bytes], is_any_held: bool) -> Iterator[list[bytes]]:
        for raw in payloads:
            if (found := self._limits_of(raw)) is None:
                return
            *sizes, hold = found
            if not (sizes or is_any_held):
                return
            yield [raw, sizes[0].name if sizes else b"", hold.name if is_any_held else b""]

    def _limits_of(self, raw: bytes) -> list[LimitSize] | None:
        """None for a job that this app cannot run. It fails when it is claimed, and not here."""
        with contextlib.suppress(Exception):
            if len(raw) <= self._settings.max_payload:
                payload = parse(raw)
                if definition := registry.glance(payload.class_name):
                    return with_hold(definition, payload)
        return None

    def _serves(self, queue: bytes) -> bool:
        return any(matches(pattern, to_text(queue)) for pattern in self._settings.queue)
