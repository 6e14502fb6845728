"""What an app registers its jobs with: `@job`, `Job`, `register_package` and `register_service`.

These stand above both `jobs/` and `client/`, as a handler can also enqueue itself.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, TypeVar, Unpack, overload

from pyresque.client.call import Call
from pyresque.client.enqueuer import Enqueuer, Using
from pyresque.errors import ConfigurationError
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition, is_async
from pyresque.jobs.discovery import import_tree
from pyresque.jobs.options import JobOptions
from pyresque.jobs.registry import registry
from pyresque.timing import Duration
from pyresque.wire.payload import Arguments, Payload

P = ParamSpec("P")
R = TypeVar("R")
J = TypeVar("J", bound="Job")


class Job:
    """php-resque's shape of a job. A new instance serves each run.

    Any of the three methods may be `async def`.
    """

    args: Any
    """A dict, or a list if the producer sent one."""
    queue: str
    job: JobRun
    definition: ClassVar[Definition]

    def set_up(self) -> Any:
        """Runs before `perform`."""

    def perform(self) -> Any:
        raise NotImplementedError

    def tear_down(self) -> Any:
        """Runs after `perform`, but as in PHP not after an exception."""

    @classmethod
    def using(cls, **options: Unpack[Using]) -> Enqueuer[...]:
        if "definition" not in vars(cls):
            raise ConfigurationError(f"{cls.__name__} is not registered. Decorate it with @job.")
        return Enqueuer[...](cls.definition).using(**options)

    @classmethod
    def enqueue(cls, /, *args: Any, **kwargs: Any) -> str | None:
        return cls.using().enqueue(*args, **kwargs)

    @classmethod
    def prepare(cls, /, *args: Any, **kwargs: Any) -> Call:
        return cls.using().prepare(*args, **kwargs)


class ClassDefinition(Definition):
    target: type[Job]

    @property
    def signature(self) -> str:
        return ".perform()"

    def check(self) -> None:
        if self.target.perform is Job.perform:
            raise ConfigurationError(f"Job {self.name}: {self.origin} has no perform method.")
        for php, ours in (("setUp", "set_up"), ("tearDown", "tear_down")):
            if hasattr(self.target, php) and getattr(self.target, ours) is getattr(Job, ours):
                raise ConfigurationError(f"Job {self.name}: {php} would never run. Name it {ours}.")

    def arguments(self, payload: Payload) -> Arguments:
        return payload.args

    def named(self, args: Arguments, ignored: Ignored | None = None) -> dict[str, Any]:
        return args if isinstance(args, dict) else {}

    def unbind(self, positional: Sequence[Any], keywords: dict[str, Any]) -> Arguments:
        if positional and keywords:
            raise TypeError("A payload holds either positional or keyword arguments, not both.")
        return list(positional) or keywords

    def call(self, job: JobRun) -> Any:
        instance = self.target()
        instance.args, instance.queue, instance.job = job.args, job.queue, job
        if self.is_async:
            return _perform_async(instance)
        instance.set_up()
        result = instance.perform()
        instance.tear_down()
        return result

    def _is_async(self) -> bool:
        return any(map(is_async, (self.target.set_up, self.target.perform, self.target.tear_down)))


async def _perform_async(instance: Job) -> Any:
    results = []
    for step in (instance.set_up, instance.perform, instance.tear_down):
        value = step()
        results.append(await value if inspect.isawaitable(value) else value)
    return results[1]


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
def job(
    name: str | None = None, /, *, batch: int, linger: Duration = 0, **options: Unpack[JobOptions]
) -> Callable[[Callable[..., R]], JobFunction[..., R]]: ...
@overload
def job(target: type[J], /) -> type[J]: ...  # type: ignore[overload-overlap]
@overload
def job(target: Callable[P, R], /) -> JobFunction[P, R]: ...
def job(name: Any = None, /, **options: Any) -> Any:
    """Register a function or a `Job` class under a PHP class name, by default its own name.

    With `batch`, the function takes a list with the arguments of up to that many jobs.
    """
    if callable(name):
        return job()(name)

    def register(target: Any) -> Any:
        function = target.function if isinstance(target, JobFunction) else target
        definition = _register(function.__name__ if name is None else name, function, **options)
        return target if isinstance(target, type) else JobFunction(definition, function)

    return register


def register_package(namespace: str, package: str, **options: Unpack[JobOptions]) -> None:
    r"""Register each undecorated `Job` class of a package, by its place in the package.

    Under `App\Jobs`, the class `Welcome` in `mail.py` or in `mail/welcome.py` is
    `App\Jobs\Mail\Welcome`.
    """
    for module in import_tree(package):
        for name, kind in inspect.getmembers(module, inspect.isclass):
            if _is_unregistered_job(kind, module) and name == kind.__name__:
                inner = module.__name__.removeprefix(package).split(".")[1:]
                path = [part.title().replace("_", "") for part in inner]
                if path and path[-1].lower() == name.lower():
                    path.pop()
                _register("\\".join([namespace.strip("\\"), *path, name]), kind, **options)


def register_service(class_name: str, service: object, **options: Unpack[JobOptions]) -> None:
    """Register each public method of an object as `class_name::method`."""
    instance = service() if isinstance(service, type) else service
    for name, member in inspect.getmembers(type(instance), inspect.isroutine):
        if callable(member) and not name.startswith("_"):  # a cached_property is not
            _register(f"{class_name}::{name}", getattr(instance, name), **options)
            if (camel := name.replace("_", "")) != name and not hasattr(instance, camel):
                _register(f"{class_name}::{camel}", getattr(instance, name), **options)


def _is_unregistered_job(kind: type, module: ModuleType) -> bool:
    return (
        issubclass(kind, Job)
        and kind.__module__ == module.__name__
        and kind.perform is not Job.perform
        and not kind.__name__.startswith("_")
        and "definition" not in vars(kind)
    )


def _register(name: str, target: Any, **options: Any) -> Definition:
    if "batch" in options:
        return registry.add(BatchDefinition(name, target, **options))
    if not isinstance(target, type):
        return registry.add(Definition(name, target, **options))
    if not issubclass(target, Job):
        raise ConfigurationError(f"Job {name}: a class must inherit from pyresque.Job.")
    target.definition = registry.add(ClassDefinition(name, target, **options))
    return target.definition
