"""The PHP application, as the registry's source of further handlers."""

import asyncio
import contextlib
import functools
import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Self

from pyresque.config import Config
from pyresque.errors import ConfigurationError
from pyresque.jobs import hooks
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import policy_fields
from pyresque.jobs.discovery import is_php
from pyresque.jobs.registry import registry
from pyresque.php import sources
from pyresque.php.channel import Reply
from pyresque.php.definition import PhpDefinition
from pyresque.php.errors import OUR_EXCEPTIONS
from pyresque.php.host import Host
from pyresque.php.launch import Launch
from pyresque.php.options import ClassOptions
from pyresque.wire import phpjson
from pyresque.wire.payload import class_key
from pyresque.wire.records import WorkerId

log = logging.getLogger("pyresque")

_LONGEST_NAME = 1000
_MOST_REMEMBERED = 10_000
_ASK_AGAIN_AFTER = 5  # a deploy may add a class, and PHP reads its file only when it is needed


class PhpApp:
    host: Host

    def __init__(self, includes: list[str], file: Config) -> None:
        self.launch = Launch(includes)
        try:
            self._options = ClassOptions(file.php)
            samples = [self._define(pattern) for pattern in self._options.by_pattern]
        except (ValueError, ConfigurationError) as error:
            raise ConfigurationError(f"{file.path}: [php] {error}") from None
        self.rules = repr([(one.name, one.limits) for one in samples])
        self.policies = [
            (class_key(one.name), policy_fields(one.policy, self._options.by_pattern[one.name]))
            for one in samples
        ]
        self.recurring = [
            one.recurring for one in samples if one.recurring and not registry.registered(one.name)
        ]
        self._is_running = False
        self._found: dict[str, PhpDefinition] = {}
        self._missing: dict[str, float] = {}
        """When PHP last said so."""

    @classmethod
    def named_in(cls, app_include: Sequence[str], file: Config) -> Self | None:
        includes = list(filter(is_php, app_include))
        return cls(includes, file) if includes else None

    @contextlib.contextmanager
    def running(self, worker: str = "") -> Iterator[None]:
        """Classes are found only inside this. Without a `worker`, the app is loaded in silence."""
        self.host, self._is_running = Host(self.launch, worker), True
        try:
            yield
        finally:
            self._is_running = False
            self.host.close()

    def check(self) -> list[str]:
        """Raises what would keep every runner from starting, and returns warnings."""
        with self.running():
            return list(self.mistakes())

    def mistakes(self) -> Iterator[str]:
        """The names in `[php]` that mean nothing to the app. The next deploy may bring them."""
        for pattern, options in self._options.by_pattern.items():
            table = f"[php.'{pattern}']"
            if "*" not in pattern and not self.find(pattern):
                yield f"{table} has no effect, as PHP has no such job class that may run."
            for option in ("retry_on", "no_retry_on"):
                for name in (kind.__name__ for kind in options.get(option, ())):
                    if not self._is_exception(name):
                        yield f"{table} has {name} in {option}, but PHP has no such exception."

    def join_worker(self) -> None:
        """Have each runner of this process load the app. The jobs see this process's id."""
        worker = WorkerId(socket.gethostname(), os.getpid(), self.launch.settings.queue)
        hooks.lifespan(functools.partial(self.running, str(worker)))
        hooks.on_failure(functools.partial(self._tell_of_recovered, str(worker)))

    def find(self, name: str) -> PhpDefinition | None:
        if not self._is_running:
            return None
        if found := self._found.get(name):
            return found
        is_possible = len(name) <= _LONGEST_NAME and name.isprintable()
        if not (is_possible and self._options.allows(name)):
            return None
        if len(self._found) + len(self._missing) >= _MOST_REMEMBERED:
            self._found, self._missing = {}, {}
        try:
            found = self._look_up(name)
        except ConfigurationError as error:  # two patterns contradict each other for this class
            log.error("[php] %s", error)
        if found is None:
            self._missing[name] = time.monotonic()
        else:
            self._missing.pop(name, None)
        return found

    def was_just_missing(self, name: str) -> bool:
        return name in self._missing and time.monotonic() < self._missing[name] + _ASK_AGAIN_AFTER

    def unported(self) -> list[PhpDefinition]:
        """The classes that the app's files show, and that no Python handler has taken over."""
        folders = [self.launch.root] if self.launch.root else []
        names = sources.likely_jobs([*folders, *(path.parent for path in self.launch.includes)])
        found = map(registry.find, names)
        return [one for one in found if isinstance(one, PhpDefinition)]

    def _tell_of_recovered(self, worker: str, error: BaseException, job: JobRun) -> None:
        """A job that died with its runner may hold a plug-in's lock, which `onFailure` releases."""
        if not (self._is_running or registry.registered(job.class_name)):
            with self.running(worker):
                if handler := self.find(job.class_name):
                    asyncio.run(handler.tell_listeners(job, str(error)))

    def _is_exception(self, name: str) -> bool:
        if class_key(name) in OUR_EXCEPTIONS:
            return True
        answer = self.host.ask("catches", name)
        return answer is not None and answer.result == "true"

    def _define(self, name: str) -> PhpDefinition:
        return PhpDefinition(name, self, **self._options.of(name))

    def _look_up(self, name: str) -> PhpDefinition | None:
        """If PHP gives no answer, it counts as a job this once, and its run shows what is wrong."""
        answer = self.host.ask("find", name)
        if answer is None or answer.exit_code != 0:
            broken = self._define(name)
            broken.load_error = _why_not_loaded(answer)
            return broken
        if own_name := phpjson.decode(answer.result.encode()):
            self._found[name] = self._define(own_name)
        return self._found.get(name)


def _why_not_loaded(answer: Reply | None) -> str:
    if answer is None:
        return "PHP gave no answer"
    return " ".join(answer.last_error.split()) or "its PHP process ended"
