"""What becomes of a job that did not complete."""

from msgspec import Struct

from pyresque.errors import ArgumentError, InvalidPayload, JobCancelled, Retry
from pyresque.wire import records
from pyresque.wire.claims import Claim, Outcome, Verdict
from pyresque.wire.payload import Ledger, Payload, amend, class_key
from pyresque.wire.retry import Schedule, next_delay

MAX_DEFERRALS = 1000


class Policy(Struct, frozen=True, omit_defaults=True):
    """One job's own choices. Exceptions go by name, so that a process without the app can judge."""

    retry: Schedule | None = None
    retry_on: tuple[str, ...] = ()
    no_retry_on: tuple[str, ...] = ()
    requeue_on_shutdown: bool = False

    def covers(self, error: BaseException) -> bool:
        kinds = set(map(records.exception_name, type(error).__mro__))
        wanted = not self.retry_on or not kinds.isdisjoint(self.retry_on)
        return wanted and kinds.isdisjoint(self.no_retry_on)


class RetryTable(Struct, frozen=True, omit_defaults=True):
    default: Schedule | None = None
    classes: dict[str, Schedule] = {}


class Policies(Struct, frozen=True, omit_defaults=True):
    """Stored with each worker, so that whoever recovers its jobs applies them too."""

    jobs: dict[str, Policy] = {}
    table: RetryTable = RetryTable()

    def of(self, payload: Payload) -> Policy:
        return self.jobs.get(class_key(payload.class_name)) or Policy()

    def schedule(self, payload: Payload) -> tuple[Schedule, str]:
        """The schedule in force, and where it comes from."""
        for plan, source in (
            (payload.ledger.retry, "enqueue"),
            (self.of(payload).retry, "@job"),
            (self.table.classes.get(class_key(payload.class_name)), "table"),
            (self.table.default, "table default"),
        ):
            if plan is not None:
                return plan, source
        return payload.strategy, "payload"

    def judge(
        self, claim: Claim, payload: Payload | None, error: BaseException, worker: str
    ) -> Outcome:
        if payload is not None and (again := self._next_run(payload, error)):
            ledger, delay = again
            return Outcome(claim, Verdict.RETRY, amend(claim.raw, ledger, delay), delay)
        if isinstance(error, Retry):
            error.args = (f"The job asked to be put back more than {MAX_DEFERRALS} times.",)
        return Outcome(
            claim, Verdict.FAILED, records.failure(claim.raw, error, worker, claim.queue)
        )

    def _next_run(self, payload: Payload, error: BaseException) -> tuple[Ledger, float] | None:
        ledger, retries = payload.ledger, payload.retries
        if isinstance(error, Retry):
            if ledger.deferrals >= MAX_DEFERRALS:
                return None
            return Ledger(retries, ledger.deferrals + 1, ledger.retry), max(error.after, 0)
        if isinstance(error, InvalidPayload | ArgumentError | JobCancelled):
            return None
        delay = next_delay(self.schedule(payload)[0], retries)
        if delay is None or not self.of(payload).covers(error):
            return None
        return Ledger(retries + 1, ledger.deferrals, ledger.retry), delay
