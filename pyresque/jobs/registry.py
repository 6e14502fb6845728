"""The allow-list of jobs. Only what is registered here, or found by its source, ever runs."""

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

from pyresque.errors import ConfigurationError
from pyresque.jobs.definition import Definition
from pyresque.wire.payload import class_key

ANY_CLASS = "*"
"""In a worker's list of classes, stands for those that only its `Source` can find."""


class Source(Protocol):
    """Handlers that cannot be listed, and are asked for by name: a PHP application's classes."""

    rules: str
    """Changes when their locks or rates do."""
    policies: list[tuple[str, dict[str, Any]]]
    """For `Policies.patterns`."""

    def find(self, name: str) -> Definition | None: ...

    def was_just_missing(self, name: str) -> bool: ...


class Registry:
    def __init__(self) -> None:
        self.source: Source | None = None
        self._by_key: dict[str, Definition] = {}
        self._by_name: dict[str, Definition] = {}

    def __iter__(self) -> Iterator[Definition]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def find(self, name: str) -> Definition | None:
        found = self._by_name.get(name) or self.registered(name)
        return self.source.find(name) if found is None and self.source else found

    def glance(self, name: str) -> Definition | None:
        """For looking through many waiting jobs. A miss may be seconds old, so fail none on it."""
        if self.source and self.source.was_just_missing(name):
            return self.registered(name)
        return self.find(name)

    def registered(self, name: str) -> Definition | None:
        """Unlike `find`, it never waits for the source."""
        return self._by_key.get(class_key(name))

    def class_keys(self) -> list[str]:
        return [*self._by_key, ANY_CLASS] if self.source else list(self._by_key)

    def add(self, definition: Definition) -> Definition:
        name = definition.name
        if not name or not name.isprintable():
            raise ConfigurationError(f'{name!r} is no job name. Write backslashes as r"App\\Job".')
        if other := self.registered(name):
            raise ConfigurationError(
                f"Job {name} has two handlers, {other.origin} and {definition.origin}. "
                "Remove or rename one."
            )
        self._by_key[class_key(name)] = self._by_name[name] = definition
        return definition

    @contextlib.contextmanager
    def standing_in(self, definition: Definition) -> Iterator[None]:
        """For a while, in place of any handler that has its name."""
        real = self._remove(definition.name)
        self.add(definition)
        try:
            yield
        finally:
            self._remove(definition.name)
            if real:
                self.add(real)

    def _remove(self, name: str) -> Definition | None:
        found = self._by_key.pop(class_key(name), None)
        return found and self._by_name.pop(found.name)


registry = Registry()
