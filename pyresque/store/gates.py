"""Locks and rate limits. `lua/parts/gates.lua` describes their keys."""

from collections.abc import Iterable

from pyresque.store.exchange import Forgotten
from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire.claims import Claim
from pyresque.wire.records import digest, to_bytes

_ADMIT = Script("admit")
_SKIM = Script("skim")
_UNLOCK = Script("unlock")


def admit(
    store: Store, token: str, claim: Claim, limits: Iterable[tuple[str, int, int]], serial: int
) -> bool:
    """Each limit is a key, a count and a period, the lock first. False: the job is now in line.

    `serial` must grow with each request of a worker's life.
    """
    gates = [v for key, count, period in limits for v in (_name(key, period), count, period * 1000)]
    answer = store.run(_ADMIT, token, claim.number, serial, *gates)
    if answer < 0:
        raise Forgotten("Redis has forgotten this worker.")
    return bool(answer)


def skim(store: Store, queue: bytes, jobs: Iterable[tuple[bytes, str, int]]) -> int:
    """Each of `jobs`, from the queue's head on, is a payload with its first key and period."""
    heads = [v for raw, key, period in jobs for v in (digest(raw), _name(key, period))]
    return int(store.run(_SKIM, queue, *heads)) if heads else 0


def unlock(store: Store, token: str, claim: Claim, key: str) -> None:
    store.run(_UNLOCK, token, claim.number, _name(key, 0))


def _name(key: str, period: int) -> bytes:
    return to_bytes(f"rate:{key}" if period else f"lock:{key}")
