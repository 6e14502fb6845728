"""The allow-list of jobs. Only what is registered here ever runs."""

from collections.abc import Iterator

from pyresque.errors import ConfigurationError
from pyresque.jobs.definition import Definition
from pyresque.wire.payload import class_key


class Registry:
    def __init__(self) -> None:
        self._by_key: dict[str, Definition] = {}
        self._by_name: dict[str, Definition] = {}

    def __iter__(self) -> Iterator[Definition]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def find(self, name: str) -> Definition | None:
        return self._by_name.get(name) or self._by_key.get(class_key(name))

    def add(self, definition: Definition) -> Definition:
        name = definition.name
        if not name or not name.isprintable():
            raise ConfigurationError(f'{name!r} is no job name. Write backslashes as r"App\\Job".')
        if other := self.find(name):
            raise ConfigurationError(
                f"Job {name} has two handlers, {other.origin} and {definition.origin}. "
                "Remove or rename one."
            )
        self._by_key[class_key(name)] = self._by_name[name] = definition
        return definition


registry = Registry()
