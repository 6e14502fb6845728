"""Opening what earlier releases stored. `lua/lib/upgrade.lua` has the steps that scripts take."""

from collections.abc import Sequence

from pyresque.lifecycle import Claim
from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_BRING_FORWARD = Script("upgrade/bring_forward")


def bring_forward(store: Store, policies: bytes) -> None:
    """A worker does this as it starts."""
    while store.run(_BRING_FORWARD, policies=policies):
        pass


def quick_claims(store: Store, sessions: Sequence[str]) -> dict[str, Claim]:
    """The job that a runner of 0.2.0 holds outside `held`, for a reader that may not write."""
    lists = store.pipeline([("LRANGE", store.keys.quick_claim(name), 0, -1) for name in sessions])
    return {
        name: Claim(int(fields[2]), fields[1], fields[0])
        for name, fields in zip(sessions, lists, strict=True)
        if fields
    }
