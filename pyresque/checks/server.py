"""Whether Redis will keep the jobs, and whether they are where pyresque looks."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from itertools import islice

from pyresque.checks.finding import Finding
from pyresque.display import counted
from pyresque.errors import ConfigurationError, StoreError
from pyresque.store import queues, server
from pyresque.store.base import Store
from pyresque.wire.records import to_text

_MOST_STEPS = 500
_MOST_NAMESPACES = 20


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
        yield Finding("problem", "connection", "This is a replica.", "Name its master.")
    elif "role" not in facts:
        yield Finding("warning", "connection", _unknown("whether it is a replica"))
    yield _version(facts)
    yield _eviction(facts)
    yield _persistence(facts)


def scripts(store: Store) -> Finding | None:
    if not server.runs_scripts(store):
        return Finding("problem", "scripts", "Redis refuses EVAL.", "Allow it: pyresque needs it.")
    try:
        store.check_server()
    except ConfigurationError as error:
        return Finding("problem", "scripts", str(error))
    return None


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
        return Finding("problem", "version", f"{name} is too old.", "Upgrade to Redis 5 or later.")
    return Finding("ok", "version", name if version >= (6, 2) else f"{name}: idle workers poll.")


def _eviction(facts: Mapping[str, str]) -> Finding:
    policy, most = facts.get("maxmemory_policy"), int(facts.get("maxmemory", 0))
    if policy is None:
        text = _unknown("whether it evicts keys")
        return Finding("warning", "eviction", text, "See that its policy is noeviction.")
    # A managed server may have a limit that it does not show.
    if policy != "noeviction" and (most or "maxmemory" not in facts):
        is_all = policy.startswith("allkeys")
        text = f"With {policy}, Redis deletes {'queues' if is_all else 'results'} when it is full."
        cure = "Set maxmemory-policy to noeviction."
        return Finding("problem" if is_all else "warning", "eviction", text, cure)
    if most and (share := int(facts.get("used_memory", 0)) / most) > 0.9:
        text = f"Redis uses {share:.0%} of maxmemory. At 100% it refuses new jobs."
        return Finding("warning", "eviction", text, "Raise it, or run `pyresque cleanup`.")
    return Finding("ok", "eviction", "Redis evicts nothing.")


def _persistence(facts: Mapping[str, str]) -> Finding:
    if "err" in (facts.get("rdb_last_bgsave_status"), facts.get("aof_last_write_status")):
        return Finding(
            "problem", "persistence", "Redis's last write to disk failed.", "See its log."
        )
    if "aof_enabled" not in facts:
        return Finding("warning", "persistence", _unknown("what a crash would lose"))
    if facts["aof_enabled"] == "1":
        return Finding("ok", "persistence", "The append-only file is on.")
    loss = "every job" if facts.get("save") == "" else "the jobs since the last snapshot"
    return Finding(
        "warning", "persistence", f"A crash of Redis loses {loss}.", "Set appendonly yes."
    )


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
        text = f"Database {database} has php-resque-ex's delayed jobs ({to_text(ex[0])})."
        cure = "pyresque does not serve them, so keep that scheduler running."
        yield Finding("warning", "php-resque-ex", text, cure)
    namespaces = {key[: key.rfind(b":") + 1] for key in keys.difference(ex)}
    if database == store.backend.database:
        namespaces.discard(store.namespace)
    for namespace in sorted(namespaces)[:_MOST_NAMESPACES]:
        with contextlib.closing(server.elsewhere(other, database, namespace)) as place:
            if jobs := _jobs_in(place):
                text = f"Database {database}, prefix {to_text(namespace) or '(none)'} holds {jobs}."
                cure = "If they are yours, check REDIS_BACKEND and PREFIX."
                yield Finding("warning", "elsewhere", text, cure)


def _jobs_in(store: Store) -> str:
    """In words, or empty if there are none."""
    try:
        waiting = sum(queues.size(store, name) for name in queues.names(store))
        totals = server.totals(store)
    except StoreError as error:
        if "WRONGTYPE" in str(error):  # another program's key of the same name
            return ""
        raise
    count = waiting + server.count_blocked(store) + totals.scheduled
    delayed = " and delayed ones" if totals.delayed_seconds else ""
    return counted(count, "job") + delayed if count or delayed else ""


def _is_sign_of_jobs(key: bytes) -> bool:
    return b"_schdlr_" in key or key.rpartition(b":")[2] in (b"queues", b"delayed_queue_schedule")
