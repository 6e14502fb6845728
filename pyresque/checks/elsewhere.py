"""Jobs in another database or under another prefix, where pyresque does not look."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from itertools import islice

from pyresque.checks.finding import Finding
from pyresque.display import counted
from pyresque.errors import StoreError
from pyresque.store import queues, server
from pyresque.store.base import Store
from pyresque.wire.records import to_text

_MOST_STEPS = 500
_MOST_NAMESPACES = 20


def findings(store: Store, facts: Mapping[str, str]) -> Iterator[Finding]:
    databases = {int(name[2:]) for name in facts if re.fullmatch(r"db[0-9]+", name)}
    for database in sorted(databases | {store.backend.database}):
        with contextlib.closing(server.elsewhere(store, database, store.namespace)) as other:
            try:
                yield from _search(store, other)
            except StoreError as error:
                yield Finding("warning", "elsewhere", f"Database {database} is unread: {error}")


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
