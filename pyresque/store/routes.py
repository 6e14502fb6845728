"""Moving jobs to other queues by their class. `lua/parts/routing.lua` describes the keys."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from pyresque.store import census
from pyresque.store.gateway import Store
from pyresque.store.pending import unpair
from pyresque.store.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_ROUTE = Script("route")
_FORGET = Script("forget_routes")

HAND_OVER = Script("hand_over")
"""It is PHP that runs this one."""


class Notes(Struct, frozen=True):
    routes: list[tuple[str, str]]
    """Each a source and a target."""
    origins: dict[tuple[str, str], str]
    """The source, by target and class."""


def route(
    store: Store, router: str, queues: Sequence[bytes], rules: Mapping[str, str]
) -> tuple[int, bool, bytes | None]:
    """Returns how many jobs were moved, whether there may be more, and a warning."""
    pairs = (to_bytes(value) for rule in rules.items() for value in rule)
    moved, has_more, warning = store.run(_ROUTE, to_bytes(router), len(queues), *queues, *pairs)
    return moved, bool(has_more), warning


def leave(store: Store, router: str) -> None:
    store.call("ZREM", store.own_key("routers"), to_bytes(router))


def routers(store: Store) -> list[str]:
    now = round(census.totals(store).now * 1000)
    return list(map(to_text, store.call("ZRANGEBYSCORE", store.own_key("routers"), now, "+inf")))


def handing_over(store: Store) -> list[str]:
    """The registered PHP workers that run the generated script."""
    fields = list(map(to_text, store.call("HGETALL", store.own_key("handovers"))))
    workers, starts = fields[::2], fields[1::2]
    return sorted(
        worker
        for worker, start, keys in zip(
            workers, starts, census.worker_keys(store, workers), strict=True
        )
        if start and keys.started == start
    )


def notes(store: Store) -> Notes:
    members, fields = store.pipeline(
        [("SMEMBERS", store.own_key("routes")), ("HGETALL", store.own_key("origins"))]
    )
    origins = zip(map(_two_names, fields[::2]), map(to_text, fields[1::2]), strict=True)
    return Notes(sorted(map(_two_names, members)), dict(origins))


def forget(store: Store, queues: Iterable[str]) -> None:
    store.run(_FORGET, *map(to_bytes, queues))


def _two_names(both: bytes) -> tuple[str, str]:
    first, second = unpair(both)
    return to_text(first), to_text(second)
