"""What a running job can ask of its runner."""

from pyresque.errors import StoreError
from pyresque.jobs.context import JobRun
from pyresque.lifecycle import Claim
from pyresque.runner.session import Session
from pyresque.runner.shared import RunnerConfig
from pyresque.runner.stop import StopReason
from pyresque.runner.stopper import Stopper
from pyresque.store import claims
from pyresque.store.best_effort import best_effort, warn
from pyresque.wire.payload import Payload
from pyresque.wire.retry import next_delay


class RunnerHost:
    def __init__(self, config: RunnerConfig, session: Session, stopper: Stopper) -> None:
        self._stopper = stopper
        self._config = config
        self._session = session
        self._has_checkpoint_failed = False

    @property
    def stopping(self) -> bool:
        return self._config.orders.stopping

    def report_progress(self, claim: Claim, value: bytes) -> None:
        """Progress that cannot be written is no reason to fail the job."""
        if claim.status_key and not self._session.outage.delay:
            with best_effort("write a job's progress"):
                claims.report_progress(self._session.store, self._session.name, claim, value)

    def save_checkpoint(self, job: JobRun) -> None:
        """One that cannot be written now still goes with the job's own outcome."""
        if self._has_checkpoint_failed and self._session.outage.delay:
            return  # each further try would hold the job up
        try:
            claims.save_checkpoint(self._session.store, self._session.name, job.claim)
        except StoreError as error:
            self._has_checkpoint_failed = True
            warn("save a job's checkpoint", error)
            return
        self._has_checkpoint_failed = False
        if self.stopping:
            self._stopper.stop_here(job, StopReason.SHUTDOWN)

    def has_retries_left(self, payload: Payload) -> bool:
        return next_delay(self._config.policies.schedule(payload)[0], payload.retries) is not None
