"""Reading Redis from outside: where jobs are, whether the work is over, and what it left."""

import json
import random
from collections.abc import Iterator
from typing import Any

import redis

from chaos.evidence import Record
from chaos.plan import LOCKS, QUEUES

OWN = "resque:pyresque:1:"
_EXPECTED = {"resque:queues", "resque:failed", "resque:stat:processed", "resque:stat:failed"}
_PLACES = [
    *(f"resque:queue:{queue}" for queue in QUEUES),
    "resque:delayed_queue_schedule",
    "resque:pyresque:requests",
    *(
        OWN + name
        for name in ("waiting", "blocked", "quick", "flows:launching", "cancels:requested")
    ),
]
# One script, since a job that moves between two looks would be seen in neither place.
_HAS_WORK = f"""
for _, token in ipairs(redis.call('ZRANGE', '{OWN}leases', 0, -1)) do
  if redis.call('HLEN', '{OWN}held:' .. token) > 1 then return 1 end
end
return redis.call('EXISTS', unpack(KEYS))
"""


def has_work(client: Any) -> bool:
    return bool(client.eval(_HAS_WORK, len(_PLACES), *_PLACES))


def backlog(client: Any) -> int:
    lengths = client.pipeline(transaction=False)
    for queue in QUEUES:
        lengths.llen(f"resque:queue:{queue}")
    return sum(lengths.execute())


def has_waiting_jobs(client: Any, queue: str) -> bool:
    """In its list, or in the shares of its tenants."""
    both = client.pipeline().llen(f"resque:queue:{queue}").hexists(OWN + "blocked", queue)
    return any(both.execute())


def is_held(client: Any, class_name: str) -> bool:
    return int(client.hget(f"{OWN}gate:hold:{class_name}", "until") or 0) > 0


def has_ended(client: Any, token: str) -> bool:
    """Only the status of a job that has ended expires."""
    return client.ttl(f"resque:job:{token}:status") > 0


def has_leases_or_limits(client: redis.Redis) -> bool:
    return bool(client.exists(OWN + "leases", OWN + "gates"))


def workers_with_class(client: Any, name: str) -> set[int]:
    fields = (client.hmget(f"{OWN}life:{one}", "worker", "classes") for one in _sessions(client))
    wanted = name.lower().encode()
    return {_pid(worker) for worker, classes in fields if wanted in (classes or b"").split()}


def payloads(client: Any, state: str) -> list[Record]:
    """A few of the jobs that are "queued", "scheduled", "blocked" or "running", in any order."""
    match state:
        case "queued":
            lists = [f"resque:queue:{queue}" for queue in QUEUES]
            entries = [entry for key in lists for entry in client.lrange(key, -10, -1)]
        case "scheduled":
            entries = client.zrange(OWN + "waiting", -30, -1)
        case "blocked":
            lists = [
                OWN.encode() + b"line:" + one for one in client.zrange(OWN + "gates", 0, LOCKS)
            ]
            entries = [entry for key in lists for entry in client.lrange(key, -3, -1)]
        case _:
            entries = []
            for session in _sessions(client):
                entries += client.hvals(f"{OWN}held:{session}")
                entries += client.lrange(f"{OWN}quick:{session}", 0, 0)
    found = [json.loads(entry[entry.index(b"{") :]) for entry in entries if b"{" in entry]
    return random.sample(found, len(found))


def failures(client: Any, first: int = 0) -> list[Record]:
    return [json.loads(record) for record in client.lrange("resque:failed", first, -1)]


def gather(client: Any) -> dict[str, Any]:
    """The fields of `Evidence` that come from Redis."""
    keys = {key.decode() for key in client.scan_iter("resque:*", count=10_000)}
    tracked = [key for key in keys if key.startswith("resque:job:") and key.endswith(":status")]
    others = sorted(keys.difference(tracked, _EXPECTED))
    # One that ends in a dash marks a whole flow, and is no job's.
    cancelled = [key for key in others if key.startswith(OWN + "cancelled:") and key[-1] != "-"]
    lifetimes = client.pipeline(transaction=False)
    for key in others:
        lifetimes.ttl(key)
    return {
        "failures": failures(client),
        "statuses": dict(_statuses(client, tracked)),
        "processed": int(client.get("resque:stat:processed") or 0),
        "failed": int(client.get("resque:stat:failed") or 0),
        "cancelled": {_cancelled_job(client, key) for key in cancelled},
        "other_keys": [
            key
            for key, lifetime in zip(others, lifetimes.execute(), strict=True)
            if lifetime == -1 or not key.startswith("resque:pyresque:")
        ],
    }


def _cancelled_job(client: Any, key: str) -> int:
    """A debounced job that shares another's run has no payload any more, but its id says."""
    raw = client.hget(key, "payload")
    return json.loads(raw)["args"][0]["n"] if raw else int(key.rpartition(":c")[2])


def _statuses(client: Any, keys: list[str]) -> Iterator[tuple[str, Record]]:
    for at in range(0, len(keys), 10_000):
        some = keys[at : at + 10_000]
        for key, status in zip(some, client.mget(some), strict=True):
            yield key.split(":")[2], json.loads(status)


def _sessions(client: Any) -> list[str]:
    return [session.decode() for session in client.zrange(OWN + "leases", 0, -1)]


def _pid(worker: bytes) -> int:
    return int(worker.split(b":")[1])
