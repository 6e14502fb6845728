"""Moving jobs to other queues by their class. `lua/lib/routing.lua` describes the keys."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from pyresque.store import server, sessions
from pyresque.store.base import Store, as_dict, unpair
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_ROUTE = Script("routing/route")
_FORWARD_CLAIM = Script("routing/forward_claim")
_FORGET = Script("routing/forget")

HAND_OVER = Script("routing/hand_over")
"""It is PHP that runs this one."""


class PastMoves(Struct, frozen=True):
    routes: list[tuple[str, str]]
    """Each a source and a target."""
    origins: dict[tuple[str, str], str]
    """The source, by target and class."""


def route(
    store: Store, router: str, queues: Sequence[bytes], rules: Mapping[str, str]
) -> tuple[int, bool, bytes | None]:
    """Returns how many jobs were moved, whether there may be more, and a warning."""
    encoded = [(to_bytes(name), to_bytes(target)) for name, target in rules.items()]
    reply = store.run(_ROUTE, router=to_bytes(router), queues=queues, rules=encoded)
    return reply.count, bool(reply.has_more), reply.warning


def forward_claim(store: Store, session: str, number: int, template: str) -> bytes | None:
    """Returns a warning if the job cannot be moved, and so is still held."""
    args = {"session": session, "number": number, "template": to_bytes(template)}
    warning: bytes | None = store.run(_FORWARD_CLAIM, **args)
    return warning


def leave(store: Store, router: str) -> None:
    store.call("ZREM", store.keys.routers, to_bytes(router))


def routers(store: Store) -> list[str]:
    now = round(server.now(store) * 1000)
    return list(map(to_text, store.call("ZRANGEBYSCORE", store.keys.routers, now, "+inf")))


def handing_over(store: Store) -> list[str]:
    """The registered PHP workers that run the generated script."""
    fields = list(map(to_text, store.call("HGETALL", store.keys.handovers)))
    workers, starts = fields[::2], fields[1::2]
    registered = sessions.worker_keys(store, workers)
    return sorted(
        worker
        for worker, start, keys in zip(workers, starts, registered, strict=True)
        if start and keys.started == start
    )


def past_moves(store: Store) -> PastMoves:
    members, fields = store.pipeline(
        [("SMEMBERS", store.keys.routes), ("HGETALL", store.keys.origins)]
    )
    origins = {_two_names(both): to_text(source) for both, source in as_dict(fields).items()}
    return PastMoves(sorted(map(_two_names, members)), origins)


def forget(store: Store, queues: Iterable[str]) -> None:
    store.run(_FORGET, queues=list(map(to_bytes, queues)))


def _two_names(both: bytes) -> tuple[str, str]:
    first, second = unpair(both)
    return to_text(first), to_text(second)
