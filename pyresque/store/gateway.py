"""The store: a namespace on one Redis, safe to share between threads and across forks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyresque.settings import Settings
from pyresque.store.link import Argument, Link
from pyresque.store.scripts import Script
from pyresque.wire.records import to_bytes

OWN_PREFIX = "pyresque:1:"
"""The number is the format of pyresque's own keys. `parts/common.lua` has it too."""


class Store:
    def __init__(self, settings: Settings, timeout: float = 10) -> None:
        self.backend = settings.backend
        self.namespace = to_bytes(settings.namespace)
        self._timeout = timeout
        self._idle: list[Link] = []
        self._pid = os.getpid()

    def key(self, name: str) -> bytes:
        return self.namespace + to_bytes(name)

    def own_key(self, name: str) -> bytes:
        return self.key(OWN_PREFIX + name)

    def link(self) -> Link:
        """A connection for the caller alone."""
        return Link(self.backend, self.namespace, self._timeout)

    def adopt(self, link: Link) -> None:
        """Take back one that the caller has finished with."""
        self._idle.append(link)

    def call(self, *command: Argument) -> Any:
        with self._borrowed() as link:
            return link.call(*command)

    def run(self, script: Script, *args: Argument) -> Any:
        with self._borrowed() as link:
            return link.run(script, args)

    def pipeline(self, commands: Sequence[tuple[Argument, ...]]) -> list[Any]:
        with self._borrowed() as link:
            link.send(*commands)
            return [link.receive() for _ in commands]

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for link in idle:
            link.close()

    @contextmanager
    def _borrowed(self) -> Iterator[Link]:
        if self._pid != os.getpid():
            self.close()
            self._pid = os.getpid()
        try:
            link = self._idle.pop()
            link.close_if_stale()
        except IndexError:
            link = self.link()
        try:
            yield link
        except BaseException:
            link.close()
            raise
        self._idle.append(link)
