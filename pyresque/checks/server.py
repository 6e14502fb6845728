"""Whether Redis can run pyresque's scripts, and will keep the jobs."""

import re
from collections.abc import Iterator, Mapping

from pyresque.checks.finding import Finding
from pyresque.errors import ConfigurationError
from pyresque.store import server
from pyresque.store.base import Store
from pyresque.wire.records import to_text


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
