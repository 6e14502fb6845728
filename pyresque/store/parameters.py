"""The parameters of handlers that take a secret, for the tools that do not import the app."""

from collections.abc import Mapping, Sequence

from pyresque.store.base import Store, as_dict
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes, to_text

_PUBLISH = Script("parameters/publish")


def publish(store: Store, by_class: Mapping[str, Sequence[str]]) -> None:
    rows = [(to_bytes(name), " ".join(parameters)) for name, parameters in by_class.items()]
    store.run(_PUBLISH, classes=rows)


def by_class(store: Store) -> dict[str, list[str]]:
    fields = as_dict(store.call("HGETALL", store.keys.parameters))
    return {to_text(name): to_text(parameters).split() for name, parameters in fields.items()}
