"""The phases of a run, its kinds of job, and what each is expected to do."""

from dataclasses import dataclass

QUEUES = HIGH, LOW, BULK, TENANTS = ("high", "low", "bulk", "tenants")
"""`bulk` gets long runs of short untracked jobs, and `tenants` the rushes."""
LEAST_WORKERS, MOST_WORKERS = 2, 16
"""Of the pool that serves `tenants`."""
LOCKS = 16
FLOW_STEPS = ((0,), (1,), (2, 3, 4), (5,))
"""A flow's jobs by their argument `step`. Step 0 returns a chain of a job, a group and a job."""
PAGES = 6
DEBOUNCE_WINDOW = 0.5
USES_OF_AN_ID = 3
API_IS_DOWN, HOLD_FOR = "api-is-down", 0.5
"""While there is a file of that name, `Held` jobs hold their class for so many seconds."""


@dataclass(frozen=True)
class Phase:
    """Each has its own Redis and its own fleet."""

    name: str
    share: float
    has_old_workers: bool = False
    has_sentinel: bool = False

    def admits(self, kind: "Kind") -> bool:
        return not (kind.is_new and self.has_old_workers)


PHASES = {
    phase.name: phase
    for phase in (
        Phase("direct", 0.55),
        Phase("upgrade", 0.25, has_old_workers=True),
        Phase("sentinel", 0.2, has_sentinel=True),
    )
}


@dataclass(frozen=True)
class Kind:
    name: str
    share: float
    """0 if only operators and deploys send it."""
    retries: int = 0
    raises: int = 0
    """How many of its first attempts raise."""
    raises_every: int = 1
    """Only every so many jobs of the kind do that."""
    is_locked: bool = False
    times_out: bool = False
    is_held_unstarted: bool = False
    """A worker may claim it and not start it: to gather a batch, debounce it, or leave it."""
    is_new: bool = False
    """0.2.0 cannot run it, or promises less for it, so the upgrade phase goes without it."""

    def raises_on(self, n: int, attempt: int) -> bool:
        return attempt <= self.raises and n % self.raises_every == 0

    def __reduce__(self) -> tuple[object, ...]:
        """So that kinds are still compared by identity in evidence that was saved."""
        return kind_named, (self.name,)


PLAIN = Kind("Plain", 50)
FLOW = Kind("Flow", 0.2, retries=2)
PAGED = Kind("Paged", 0.1, retries=2)
DEBOUNCED = Kind("Debounced", 1, is_held_unstarted=True)
LIMITED = Kind("Limited", 0.1)
ADDED = Kind("Added", 0, is_held_unstarted=True)
REPEATED = Kind("Repeated", 0.5, retries=2, raises=2, raises_every=3, is_new=True)
"""PHP sends a few in a row under one id. Those that raise end after the ones that follow them."""
LONG = (
    Kind("Long", 0, retries=2),
    Kind("LongAsync", 0),
    Kind("PhpLong", 0, retries=2, is_new=True),
)
POOLED = Kind("Pooled", 0.02, is_new=True)
LONG_POOLED = Kind("LongPooled", 0, retries=2, is_new=True)
OVERRUNS_POOLED = Kind("OverrunsPooled", 0, retries=2, times_out=True, is_new=True)
HELD = Kind("Held", 0, retries=2)
FAIR = Kind("Fair", 0)
FAIR_IN_LOW = Kind("FairInLow", 0.2, retries=2)
"""It has the other jobs of `low` wait in a share too, whenever there is a backlog."""
UNIQUE = Kind("Unique", 0, retries=2)
KINDS = {
    kind.name: kind
    for kind in (
        *(PLAIN, FLOW, PAGED, DEBOUNCED, LIMITED, ADDED, REPEATED, *LONG),
        *(POOLED, LONG_POOLED, OVERRUNS_POOLED, HELD, FAIR, FAIR_IN_LOW, UNIQUE),
        Kind("Async", 35),
        Kind("Retried", 8, retries=2),
        Kind("Slow", 0.2),
        Kind("SlowRetried", 0.2, retries=2),
        Kind("Fails", 0.2, raises=1),
        Kind("Flaky", 0.5, retries=2, raises=1),
        Kind("Doomed", 0.1, retries=2, raises=3),
        Kind("Crashes", 0.005, retries=2),
        Kind("Locked", 1, is_locked=True),
        Kind("Rated", 0.5),
        Kind("LockedRated", 0.3, retries=2, is_locked=True),
        Kind("Batched", 0.5, raises=1, raises_every=20, is_held_unstarted=True),
        Kind("BatchedAsync", 0.5, retries=2, raises=1, raises_every=10, is_held_unstarted=True),
        Kind("OverrunsThread", 0.03, times_out=True),
        Kind("OverrunsTask", 0.015, retries=2, times_out=True),
        Kind("PhpPlain", 0.3, is_new=True),
        Kind("PhpUnforked", 1, is_new=True),
        Kind("PhpFlaky", 0.1, retries=2, raises=1, is_new=True),
        Kind("PhpLocked", 0.1, is_locked=True, is_new=True),
        Kind("PhpCrashes", 0.01, retries=2, is_new=True),
        Kind("PhpOverruns", 0.01, retries=2, is_locked=True, times_out=True, is_new=True),
    )
}


def kind_named(class_name: str) -> Kind:
    """Each deploy adds a class of the kind `Added`, with its release as a suffix."""
    return KINDS[class_name.rstrip("0123456789")]


def is_broken_step(n: int, step: int) -> bool:
    """Such a job of a flow fails until an operator retries it."""
    return n % 8 == 0 and step == 1 + n // 8 % 5


def limit_of(release: int) -> int:
    """How many `Limited` jobs may run at once. Each deploy changes it."""
    return 1 if release % 2 else 3


@dataclass(slots=True)
class Order:
    """A job that a producer sent. Its place in the list of orders is its argument `n`."""

    kind: Kind
    queue: str = HIGH
    token: str | None = None
    """Set if it is tracked. Only jobs of the kind `Repeated` share one."""
    status_delay: float | None = 0
    """How long after the push its status was written, or None until it is."""
    is_sure: bool = True
    """False if the producer was told that the enqueue may not have happened."""
    due: float = 0
    """Set if PHP's handle sent it for later."""
    twin_token: str | None = None
    """What the handle gave when it was sent again as a unique job."""
