"""The work that falls due in Redis with time, and that any pyresque process may do."""

from msgspec import Struct

from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire.records import to_text

_SURVEY = Script("survey")
_RELEASE = Script("release")
_SWEEP = Script("sweep")
_TEND = Script("tend")


class Survey(Struct, frozen=True):
    """Times are seconds by Redis's clock."""

    now: float
    next_release: float
    next_gate: float
    has_notes: bool
    silent: dict[str, float]
    """The tokens whose lease has run out, each with the length of that lease."""


def survey(store: Store) -> Survey:
    now, release, gate, notes, silent = store.run(_SURVEY)
    leases = {to_text(token): float(lease) / 1000 for token, lease in silent}
    return Survey(now / 1000, float(release) / 1000, float(gate) / 1000, bool(notes), leases)


def release(store: Store) -> bytes | None:
    """Returns a warning, if there is one."""
    return store.run(_RELEASE)  # type: ignore[no-any-return]


def tend_gates(store: Store) -> bytes | None:
    return store.run(_TEND)  # type: ignore[no-any-return]


def sweep(store: Store, *, is_last: bool = False) -> bool:
    """Returns whether there is more to sweep right now."""
    return bool(store.run(_SWEEP, int(is_last)))
