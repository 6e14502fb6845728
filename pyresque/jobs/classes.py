"""Jobs in php-resque's shape: a class with `set_up`, `perform` and `tear_down`."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Unpack

from pyresque.errors import ConfigurationError
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition, is_async
from pyresque.jobs.enqueuer import Enqueuer, Using
from pyresque.wire.payload import Arguments


class Job:
    """A new instance serves each run. Any of the three methods may be `async def`."""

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
        return Enqueuer(cls.definition, options)

    @classmethod
    def enqueue(cls, /, *args: Any, **kwargs: Any) -> str | None:
        return cls.using().enqueue(*args, **kwargs)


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

    def named(self, args: Arguments) -> dict[str, Any]:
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
