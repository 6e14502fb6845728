"""Workers and runners as Redis knows them: registrations, leases, commands and held jobs.

A session goes by a random name, since containers repeat both host name and pid.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from pyresque.lifecycle import Claim
from pyresque.store import upgrade
from pyresque.store.base import Store, as_dict, count_of, unpair
from pyresque.store.claims import parse_claims
from pyresque.store.constants import Format, LeaseState
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_REGISTER = Script("sessions/register")
OPEN_RUNNER = Script("sessions/open_runner")
_RENEW = Script("sessions/renew")
_NOTE_ERROR = Script("sessions/note_error")
_CLOSE = Script("sessions/close")
_EXPIRE = Script("sessions/expire")
_UNREGISTER = Script("sessions/unregister")
_SEND_COMMAND = Script("sessions/send_command")
_PRUNE_PHP_WORKER = Script("sessions/prune_php_worker")

_PAGE = 100


class Registration(Struct, frozen=True):
    session: str
    worker: str
    lease: float
    started: str


class SessionInfo(Struct, frozen=True):
    name: str
    worker: str
    parent: str | None
    """For a runner's session, that of its worker."""
    place: str
    state: str
    expires: float
    since: float | None
    """When it came to be in that state."""
    error: str | None
    """Why a worker's last runner could not start."""
    runs_php: bool


class OrphanedJobs(Struct, frozen=True):
    worker: str
    is_runner: bool
    policies: bytes
    claims: list[Claim]


class HeldJob(Struct, frozen=True):
    session: str
    number: int
    queue: bytes
    raw: bytes


class WorkerKeys(Struct, frozen=True):
    """php-resque's keys for one worker of either language."""

    working: bytes
    started: str
    processed: int
    failed: int
    session: str | None
    """Only a Python worker has one."""


def register(store: Store, worker: Registration, fields: Mapping[str, bytes | str]) -> None:
    store.run(_REGISTER, session=worker.session, fields=list(fields.items()), **_describe(worker))


def open_runner(store: Store, parent: str, session: str, serial: int, *, is_new: bool) -> bool:
    return bool(
        store.run(OPEN_RUNNER, parent=parent, session=session, serial=serial, is_new=is_new)
    )


def renew(
    store: Store, worker: Registration, state: str, run_at: str, commands_seen: Mapping[str, int]
) -> dict[str, tuple[LeaseState, list[str]]]:
    """`commands_seen` has the sessions to renew. Returns the state and new commands of each."""
    sessions = list(commands_seen.items())
    replies = store.run(_RENEW, state=state, run_at=run_at, sessions=sessions, **_describe(worker))
    return {
        session: (LeaseState(lease.decode()), list(map(to_text, commands)))
        for session, (lease, commands) in zip(commands_seen, replies, strict=True)
    }


def note_error(store: Store, session: str, error: str) -> None:
    store.run(_NOTE_ERROR, session=session, error=to_bytes(error))


def close(store: Store, session: str) -> list[Claim]:
    """Void any fetch that is still on its way, and list the jobs that the session holds."""
    return parse_claims(store.run(_CLOSE, session=session))


def expire(store: Store, session: str, *, is_known_dead: bool) -> OrphanedJobs | None:
    reply = store.run(_EXPIRE, session=session, is_known_dead=is_known_dead)
    if reply.worker is None:
        return None
    claims = parse_claims(reply.claims)
    return OrphanedJobs(to_text(reply.worker), bool(reply.parent), reply.policies or b"{}", claims)


def may_still_run(store: Store, session: str) -> bool:
    """Whether its jobs were taken because of its silence alone, without its being known dead."""
    return bool(store.call("TTL", store.keys.expired(session)) > Format.KEEP_MARK_OF_THE_DEAD)


def unregister(store: Store, session: str, worker: str) -> None:
    store.run(_UNREGISTER, session=session, worker=to_bytes(worker))


def send_command(store: Store, session: str, command: str) -> float | None:
    """Returns when the session's present lease ends, or None if there is no such session."""
    lease = store.run(_SEND_COMMAND, session=session, command=command)
    return None if lease is None else float(lease) / 1000


def leases(store: Store) -> dict[str, float]:
    """When each session's lease ends."""
    reply = store.call("ZRANGE", store.keys.leases, 0, -1, "WITHSCORES")
    return {to_text(name): float(ends) / 1000 for name, ends in as_dict(reply).items()}


def all_sessions(store: Store) -> list[SessionInfo]:
    expiries = leases(store)
    fields = ("worker", "parent", "place", "state", "since", "error", "php")
    rows = store.pipeline([("HMGET", store.keys.session(name), *fields) for name in expiries])
    found = []
    for (name, expires), row in zip(expiries.items(), rows, strict=True):
        worker, parent, place, state, since, error, php = (to_text(value or b"") for value in row)
        began = int(since) / 1000 if since else None
        found.append(
            SessionInfo(
                name, worker, parent or None, place, state, expires, began, error or None, bool(php)
            )
        )
    return found


def classes(store: Store, session: str) -> frozenset[str] | None:
    """Those that a worker has handlers for. None if it does not say."""
    names = store.call("HGET", store.keys.session(session), "classes")
    return None if names is None else frozenset(to_text(names).split("\n"))


def starts(store: Store, session: str) -> tuple[dict[int, float], float]:
    """When a heartbeat first saw each claim of a runner, and when one last saw any."""
    first, last = store.call("HMGET", store.keys.session(session), "starts", "seen")
    by_number = json.loads(first or "{}") or {}
    return {int(number): ms / 1000 for number, ms in by_number.items()}, count_of(last) / 1000


def count_held(store: Store, session: str) -> int:
    return count_held_by_each(store, [session])[session]


def count_held_by_each(store: Store, names: Sequence[str]) -> dict[str, int]:
    quick = upgrade.quick_claims(store, names)
    lengths = store.pipeline([("HLEN", store.keys.held(name)) for name in names])
    rows = zip(names, lengths, strict=True)
    return {name: max(length - 1, int(name in quick)) for name, length in rows}  # one is `seq`


def held_jobs(store: Store, session: str) -> Iterator[HeldJob]:
    """Oldest first."""
    if claim := upgrade.quick_claims(store, [session]).get(session):
        yield HeldJob(session, claim.number, claim.queue, claim.raw)
        return
    key = store.keys.held(session)
    numbers = sorted(int(field) for field in store.call("HKEYS", key) if field.isdigit())
    for at in range(0, len(numbers), _PAGE):
        page = numbers[at : at + _PAGE]
        for number, entry in zip(page, store.call("HMGET", key, *page), strict=True):
            if entry:
                yield HeldJob(session, number, *unpair(entry))


def worker_ids(store: Store) -> list[str]:
    if store.call("TYPE", store.keys.workers) != b"set":  # a damaged key must not stop a worker
        return []
    return sorted(map(to_text, store.call("SMEMBERS", store.keys.workers)))


def worker_keys(store: Store, workers: Sequence[str]) -> list[WorkerKeys]:
    if not workers:
        return []
    keys = store.keys
    families = (
        *(keys.working, keys.worker_started),
        *(keys.worker_processed_count, keys.worker_failed_count),
    )
    owners = store.pipeline([("HGET", keys.owners, to_bytes(worker)) for worker in workers])
    rows = store.pipeline([("MGET", *[key(worker) for key in families]) for worker in workers])
    return [
        WorkerKeys(
            working or b"",
            to_text(started or b""),
            count_of(processed),
            count_of(failed),
            owner and owner.decode(),
        )
        for owner, (working, started, processed, failed) in zip(owners, rows, strict=True)
    ]


def job_pid(store: Store, job_id: str) -> int | None:
    """Unlike GET, MGET reads a key of the wrong type as missing."""
    return count_of(store.call("MGET", store.keys.pid(job_id))[0]) or None


def prune_php_worker(
    store: Store, worker: str, working: bytes, payload: bytes, record: bytes
) -> bool:
    args = {"working": working, "payload": payload, "record": record}
    return bool(store.run(_PRUNE_PHP_WORKER, worker=to_bytes(worker), **args))


def _describe(worker: Registration) -> dict[str, Any]:
    lease = round(worker.lease * 1000)
    return {"worker": to_bytes(worker.worker), "lease": lease, "started": worker.started}
