"""A worker's life in Redis: its registration, its lease and the jobs that it holds.

A life goes by a random token, since containers repeat both host name and pid.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from msgspec import Struct

from pyresque.store.exchange import spelled
from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire.claims import Claim, Outcome
from pyresque.wire.records import to_bytes, to_text

_REGISTER = Script("register")
_RENEW = Script("renew")
_FENCE = Script("fence")
_SEIZE = Script("seize")
_RECOVER = Script("recover")
_RETIRE = Script("retire")
_PRUNE = Script("prune")


class Standing(Enum):
    ALIVE = b"alive"
    FORGOTTEN = b"forgotten"
    GIVEN_UP = b"given up"


class Life(Struct, frozen=True):
    token: str
    worker: str
    lease: float
    started: str


class Remains(Struct, frozen=True):
    worker: str
    policies: bytes
    claims: list[Claim]


class LifeRecord(Struct, frozen=True):
    token: str
    worker: str
    place: str
    state: str
    expires: float


def register(store: Store, life: Life, fields: Mapping[str, bytes | str]) -> None:
    store.run(_REGISTER, *_named(life), *(value for pair in fields.items() for value in pair))


def renew(store: Store, life: Life, state: str, orders_seen: int) -> tuple[Standing, list[str]]:
    standing, orders = store.run(_RENEW, *_named(life), state, orders_seen)
    return Standing(standing), list(map(to_text, orders))


def fence(store: Store, token: str, seq: int) -> list[Claim] | None:
    """Void exchanges up to `seq`, and list the held jobs. None if the life is not in force."""
    held = store.run(_FENCE, token, seq)
    return None if held is None else _claims(held)


def seize(store: Store, token: str, *, is_known_dead: bool) -> Remains | None:
    if reply := store.run(_SEIZE, token, int(is_known_dead)):
        (worker, policies), held = reply
        return Remains(to_text(worker or b""), policies or b"{}", _claims(held))
    return None


def recover(store: Store, token: str, worker: str, outcome: Outcome) -> bool:
    """Returns whether this call recorded the job. Another process may have been quicker."""
    return bool(store.run(_RECOVER, token, to_bytes(worker), *spelled(outcome)))


def retire(store: Store, token: str, worker: str) -> None:
    store.run(_RETIRE, token, to_bytes(worker))


def all_lives(store: Store) -> list[LifeRecord]:
    leases = store.call("ZRANGE", store.own_key("leases"), 0, -1, "WITHSCORES")
    tokens = list(map(to_text, leases[::2]))
    rows = store.pipeline(
        [("HMGET", store.own_key(f"life:{token}"), "worker", "place", "state") for token in tokens]
    )
    return [
        LifeRecord(
            token, to_text(worker or b""), to_text(place or b""), to_text(state or b""), expiry
        )
        for token, (worker, place, state), expiry in zip(
            tokens, rows, (float(score) / 1000 for score in leases[1::2]), strict=True
        )
    ]


def worker_ids(store: Store) -> list[str]:
    if store.call("TYPE", store.key("workers")) != b"set":  # which is no reason not to work
        return []
    return sorted(map(to_text, store.call("SMEMBERS", store.key("workers"))))


def shown_job(store: Store, worker: str) -> bytes:
    return bytes(store.call("MGET", store.key(f"worker:{worker}"))[0] or b"")


def job_pid(store: Store, job_id: str) -> int | None:
    pid = store.call("MGET", store.key(f"job:{job_id}:pid"))[0]
    return int(pid) if pid and pid.isdigit() else None


def prune(store: Store, worker: str, shown: bytes, payload: bytes, failure: bytes) -> bool:
    return bool(store.run(_PRUNE, to_bytes(worker), shown, payload, failure))


def _named(life: Life) -> tuple[str, bytes, int, str]:
    return life.token, to_bytes(life.worker), round(life.lease * 1000), life.started


def _claims(held: Sequence[Sequence[Any]]) -> list[Claim]:
    return sorted((Claim(*values) for values in held), key=lambda claim: claim.number)
