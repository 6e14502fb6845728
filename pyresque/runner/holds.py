"""`Retry(hold=True)`: which hold a job belongs to, and what its outcome means for that."""

from collections.abc import Sequence

from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Claim
from pyresque.store.holds import PREFIX
from pyresque.store.limits import LimitSize
from pyresque.wire.records import to_bytes


def hold_of(definition: Definition, sizes: Sequence[LimitSize]) -> bytes:
    """That of its rate key, or else of its class."""
    rates = (size.name.partition(b":")[2] for size in sizes if size.period_ms)
    return PREFIX + next(rates, to_bytes(definition.name))


def may_be_held(definition: Definition, claim: Claim) -> bool:
    """Classes may share a rate key, so a job with a rate must ask while there is any hold."""
    if not (classes := claim.held_classes):
        return classes is None
    has_rate = any(limit.period for limit in definition.limits)
    return has_rate or b"\n%b\n" % to_bytes(definition.name) in classes
