"""What a phase hands to the checker. Times are those of `time.time()`."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from chaos.ledger import Run
from chaos.plan import Order

Record = dict[str, Any]
CANCEL, DEQUEUE, PHP_DEQUEUE, RETRY = "cancel", "dequeue", "PHP's dequeue", "retry"


@dataclass(frozen=True)
class Absence:
    """A time in which a worker, or every worker, was frozen or may not have reached Redis."""

    worker: int | None
    start: float
    end: float

    def touches(self, run: Run) -> bool:
        is_same = self.worker in (None, run.worker)
        return is_same and self.start <= run.last_seen and run.start <= self.end


@dataclass
class Operation:
    """What an operator did to one job. No job meets more than one."""

    name: str
    start: float
    end: float = math.inf
    answer: int | None = None
    """How many jobs it said it had cancelled, removed or retried. None if it raised."""
    retries: int = 0
    """Those that the job had made when the operator chose it."""
    was_running: bool = False
    failure: Record | None = None
    """The record that was to be retried."""


@dataclass(frozen=True)
class Pause:
    queue: str
    start: float
    end: float


@dataclass(frozen=True)
class Deploy:
    release: int
    start: float
    end: float
    """When the last worker of the release before had gone."""


@dataclass(frozen=True)
class ApiOutage:
    start: float
    """When Redis showed the hold."""
    end: float


@dataclass
class Rush:
    """Jobs by their numbers, and the sizes of the pool unless a fault has ended it."""

    backlog: Sequence[int]
    small_tenant: Sequence[int] = ()
    front: Sequence[int] = ()
    most_workers: int = 0
    last_workers: int = 0


@dataclass(frozen=True)
class Reading:
    """What `state()` said in PHP."""

    n: int
    state: str | None
    at: float
    is_after_cancel: bool = False


@dataclass
class Evidence:
    orders: Sequence[Order]
    runs: Sequence[Run]
    failures: Sequence[Record]
    statuses: Mapping[str, Record]
    processed: int
    failed: int
    other_keys: Sequence[str] = ()
    """What else Redis holds once every process has stopped, and will not expire."""
    cancelled: Set[int] = frozenset()
    """The jobs of which Redis says that they were cancelled."""
    operations: Mapping[int, Operation] = field(default_factory=dict)
    pauses: Sequence[Pause] = ()
    deploys: Sequence[Deploy] = ()
    absences: Sequence[Absence] = ()
    """Only those that were longer than a lease, which may thus have expired."""
    outages: Sequence[Absence] = ()
    """Those of any length."""
    api_outages: Sequence[ApiOutage] = ()
    rushes: Sequence[Rush] = ()
    readings: Sequence[Reading] = ()
    has_old_workers: bool = False

    def may_have_lost_lease(self, run: Run) -> bool:
        return any(absence.touches(run) for absence in self.absences)
