"""The allow-list of jobs, and the `@job` decorator that adds to it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, Unpack, overload

from pyresque.errors import ConfigurationError
from pyresque.jobs.classes import ClassDefinition, Job
from pyresque.jobs.definition import Definition, JobOptions
from pyresque.jobs.enqueuer import Enqueuer
from pyresque.jobs.policies import Policies, Policy, RetryTable
from pyresque.wire.payload import class_key

P = ParamSpec("P")
R = TypeVar("R")
J = TypeVar("J", bound=Job)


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

    def add(self, name: str, target: Any, **options: Unpack[JobOptions]) -> Definition:
        if not name or not name.isprintable():
            raise ConfigurationError(f'{name!r} is no job name. Write backslashes as r"App\\Job".')
        if isinstance(target, type) and not issubclass(target, Job):
            raise ConfigurationError(f"Job {name}: a class must inherit from pyresque.Job.")
        kind = ClassDefinition if isinstance(target, type) else Definition
        definition = kind(name, target, **options)
        if other := self.find(name):
            raise ConfigurationError(
                f"Job {name} has two handlers, {other.origin} and {definition.origin}. "
                "Remove or rename one."
            )
        self._by_key[class_key(name)] = self._by_name[name] = definition
        if isinstance(definition, ClassDefinition):
            definition.target.definition = definition
        return definition

    def policies(self, table: RetryTable) -> Policies:
        chosen = {key: d.policy for key, d in self._by_key.items() if d.policy != Policy()}
        return Policies(chosen, table)


registry = Registry()


class JobFunction(Enqueuer[P], Generic[P, R]):
    """What `@job` makes of a function. Calling it still runs it directly."""

    def __init__(self, definition: Definition, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        super().__init__(definition)
        self.function = function

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.function.__qualname__  # pickled by name, as the function would be


class Decorator(Protocol):
    @overload
    def __call__(self, target: type[J], /) -> type[J]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, target: Callable[P, R], /) -> JobFunction[P, R]: ...


@overload
def job(name: str | None = None, /, **options: Unpack[JobOptions]) -> Decorator: ...
@overload
def job(target: type[J], /) -> type[J]: ...  # type: ignore[overload-overlap]
@overload
def job(target: Callable[P, R], /) -> JobFunction[P, R]: ...
def job(name: Any = None, /, **options: Unpack[JobOptions]) -> Any:
    """Register a function or a `Job` class under a PHP class name, by default its own name."""
    if callable(name):
        return job()(name)

    def register(target: Any) -> Any:
        function = target.function if isinstance(target, JobFunction) else target
        definition = registry.add(function.__name__ if name is None else name, function, **options)
        return target if isinstance(target, type) else JobFunction(definition, function)

    return register
