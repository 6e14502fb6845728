"""Whether Redis will keep the jobs, and whether they are where pyresque looks."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal

from msgspec import Struct

from pyresque.display import counted
from pyresque.errors import StoreError
from pyresque.store import queues, server
from pyresque.store.base import Store
from pyresque.wire.records import to_text

_MOST_STEPS = 500
_MOST_NAMESPACES = 20


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "problem"]
    """With a problem, jobs are not being run, or may be lost in normal operation."""
    subject: str
    text: str


def health(store: Store, facts: Mapping[str, str]) -> Iterator[Finding]:
    yield Finding("ok", "connection", f"{store.backend}, prefix {to_text(store.namespace)}")
    if "redis_version" not in facts:
        text = (
            "Redis withholds INFO, so its version, role, eviction, persistence and other "
            "databases are unknown."
        )
        yield Finding("warning", "version", text)
        return
    if facts.get("role") == "slave":
        yield Finding("problem", "connection", "This is a replica. Name its master.")
    elif "role" not in facts:
        yield Finding("warning", "connection", _unknown("whether it is a replica"))
    yield _version(facts)
    yield _eviction(facts)
    yield _persistence(facts)


def other_places(store: Store, facts: Mapping[str, str]) -> Iterator[Finding]:
    databases = {int(name[2:]) for name in facts if re.fullmatch(r"db[0-9]+", name)}
    for database in sorted(databases | {store.backend.database}):
        with contextlib.closing(server.elsewhere(store, database, store.namespace)) as other:
            try:
                yield from _search(store, other)
            except StoreError as error:
                yield Finding("warning", "elsewhere", f"Database {database} is unread: {error}")


def _version(facts: Mapping[str, str]) -> Finding:
    version = tuple(map(int, re.findall(r"[0-9]+", facts["redis_version"])[:2]))
    valkey = facts.get("valkey_version")
    name = f"Valkey {valkey}" if valkey else f"Redis {facts['redis_version']}"
    if version < (5,):
        return Finding("problem", "version", f"{name} is too old. pyresque needs Redis 5.")
    return Finding("ok", "version", name if version >= (6, 2) else f"{name}: idle workers poll.")


def _eviction(facts: Mapping[str, str]) -> Finding:
    policy, most = facts.get("maxmemory_policy"), int(facts.get("maxmemory", 0))
    if policy is None:
        text = f"{_unknown('whether it evicts keys')} See that its policy is noeviction."
        return Finding("warning", "eviction", text)
    # A managed server may have a limit that it does not show.
    if policy != "noeviction" and (most or "maxmemory" not in facts):
        advice = "when it is full. Set maxmemory-policy to noeviction."
        if policy.startswith("allkeys"):
            return Finding("problem", "eviction", f"With {policy}, Redis deletes queues {advice}")
        return Finding("warning", "eviction", f"With {policy}, Redis deletes results {advice}")
    if most and (share := int(facts.get("used_memory", 0)) / most) > 0.9:
        text = f"Redis uses {share:.0%} of maxmemory. At 100% it refuses new jobs."
        return Finding("warning", "eviction", text)
    return Finding("ok", "eviction", "Redis evicts nothing.")


def _persistence(facts: Mapping[str, str]) -> Finding:
    if "err" in (facts.get("rdb_last_bgsave_status"), facts.get("aof_last_write_status")):
        return Finding("problem", "persistence", "Redis's last write to disk failed. See its log.")
    if "aof_enabled" not in facts:
        return Finding("warning", "persistence", _unknown("what a crash would lose"))
    if facts["aof_enabled"] == "1":
        return Finding("ok", "persistence", "The append-only file is on.")
    loss = "every job" if facts.get("save") == "" else "the jobs since the last snapshot"
    return Finding("warning", "persistence", f"A crash of Redis loses {loss}. Set appendonly yes.")


def _unknown(what: str) -> str:
    return f"Redis does not say {what}, so pyresque cannot tell."


def _search(store: Store, other: Store) -> Iterator[Finding]:
    database = other.backend.database
    steps = server.scan(other, b"*")
    keys = {key for page in islice(steps, _MOST_STEPS) for key in page if _is_sign_of_jobs(key)}
    if next(steps, None) is not None:
        searched = f"{_MOST_STEPS * server.KEYS_PER_STEP:,}"
        text = f"Only about {searched} keys of database {database} were searched for other jobs."
        yield Finding("warning", "elsewhere", text)

    if ex := sorted(key for key in keys if b"_schdlr_" in key):
        text = (
            f"Database {database} has php-resque-ex's delayed jobs ({to_text(ex[0])}). "
            "pyresque does not serve them: keep that scheduler running."
        )
        yield Finding("warning", "php-resque-ex", text)
    namespaces = {key[: key.rfind(b":") + 1] for key in keys.difference(ex)}
    if database == store.backend.database:
        namespaces.discard(store.namespace)
    for namespace in sorted(namespaces)[:_MOST_NAMESPACES]:
        with (
            contextlib.closing(server.elsewhere(other, database, namespace)) as place,
            contextlib.suppress(StoreError),  # another program's key of the same name
        ):
            jobs = sum(queues.size(place, name) for name in queues.names(place))
            if (timestamps := server.totals(place).delayed_seconds) or jobs:
                text = (
                    f"Database {database}, prefix {to_text(namespace) or '(none)'} holds "
                    f"{counted(jobs, 'job')}{' and delayed ones' if timestamps else ''}. "
                    "If they are yours, check REDIS_BACKEND and PREFIX."
                )
                yield Finding("warning", "elsewhere", text)


def _is_sign_of_jobs(key: bytes) -> bool:
    return b"_schdlr_" in key or key.rpartition(b":")[2] in (b"queues", b"delayed_queue_schedule")
