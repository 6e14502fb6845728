"""A handler with its options: what the registry holds for each name."""

import inspect
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Unpack

from msgspec import Struct

from pyresque.errors import ArgumentError, ConfigurationError
from pyresque.jobs.arguments.binding import Binder
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.context import JobRun
from pyresque.jobs.cron import Recurring
from pyresque.jobs.limits import Limit, argument_names, refuse_missing_braces
from pyresque.jobs.options import Exceptions, JobOptions, check_job_options
from pyresque.timing import seconds
from pyresque.wire import retry
from pyresque.wire.payload import Arguments, Payload, class_key
from pyresque.wire.records import exception_name
from pyresque.wire.retry import RetrySchedule

log = logging.getLogger("pyresque")

MOST_IGNORED_KEYS = 20  # beyond that the keys are data, such as ids


class Policy(Struct, frozen=True, omit_defaults=True):
    """One job's own choices. Exceptions go by name, so a process without the app can apply them."""

    retry: RetrySchedule | None = None
    retry_on: tuple[str, ...] = ()
    no_retry_on: tuple[str, ...] = ()
    requeue_on_shutdown: bool = False
    expires: float | None = None
    replies: bool = False
    newest_wins: bool = False
    """Jobs with one key may have different arguments, so an older must not run after a newer."""

    @property
    def needs_age(self) -> bool:
        return bool(self.expires or self.newest_wins)

    def covers(self, error: BaseException) -> bool:
        kinds = {class_key(exception_name(kind)) for kind in type(error).__mro__}
        wanted = not self.retry_on or not kinds.isdisjoint(map(class_key, self.retry_on))
        return wanted and kinds.isdisjoint(map(class_key, self.no_retry_on))


class Definition:
    """A function. Its parameters take the payload's arguments."""

    batch_size = 0
    stops_itself = False
    """Whether the end of its cancelled task proves that nothing of the job works any more."""

    def __init__(self, name: str, target: Any, **options: Unpack[JobOptions]) -> None:
        self.name = name
        self.target = target
        self.is_async = self._is_async()
        self.function = _always_awaitable(target) if self.is_async else target
        self.queue = options.get("queue", "default")
        self.unique = options.get("unique", False)
        self.unique_key = options.get("unique_key")
        self.debounce_key = options.get("debounce_key")
        self.fair = options.get("fair")
        self._logged_keys: set[str] = set()
        try:
            check_job_options(options)
            self.timeout = seconds(options["timeout"]) if "timeout" in options else None
            self.policy = _policy(options)
            self.limits = _limits(name, options)
            self.debounce = _positive(options, "debounce")
            if (self.debounce or 0) >= (self.policy.expires or math.inf):
                raise ValueError("expires must be longer than debounce, or the job never runs.")
            self.recurring = _recurring(name, self.queue, options)
        except (ValueError, TypeError) as error:
            raise ConfigurationError(f"Job {name}: {error}") from None
        self.needs_admission = bool(self.limits or self.debounce or self.policy.needs_age)

    @property
    def origin(self) -> str:
        named = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        return f"{named.__module__}.{named.__qualname__}"

    @property
    def signature(self) -> str:
        return str(self.binder.signature)

    @property
    def keys(self) -> list[str]:
        """The format strings of its controls."""
        keys = (*(limit.key for limit in self.limits), self.unique_key, self.debounce_key)
        return list(filter(None, keys))

    @cached_property
    def binder(self) -> Binder:
        """Built late, since annotations may name classes further down the module."""
        try:
            return self._new_binder()
        except NameError as error:
            raise ConfigurationError(
                f"Job {self.name}: bad annotation: {error}. Arguments are converted by their "
                "annotations, so import it outside `if TYPE_CHECKING`."
            ) from None
        except (AttributeError, TypeError, SyntaxError) as error:
            raise ConfigurationError(f"Job {self.name}: bad annotation: {error}") from None

    def check(self) -> None:
        """Refuse at start-up what would otherwise fail every job."""
        if (names := self._key_names()) is None:
            return
        for key in filter(None, (*self.keys, self.fair)):
            if unknown := argument_names(key).difference(names):
                raise ConfigurationError(
                    f"Job {self.name}: the key {key!r} names no parameter: {min(unknown)!r}."
                )
        try:
            for key in filter(None, (self.unique_key, self.debounce_key)):
                refuse_missing_braces(key, set(names))
        except ArgumentError as error:
            raise ConfigurationError(f"Job {self.name}: {error}") from None

    def arguments(self, payload: Payload) -> Arguments:
        """A flow's `previous` goes only to a parameter of that name."""
        args = payload.args
        if (
            isinstance(args, dict)
            and "previous" in args
            and payload.is_in_flow
            and "previous" not in self.binder.signature.parameters
        ):
            return {key: value for key, value in args.items() if key != "previous"}
        return args

    def named(self, args: Arguments, ignored: Ignored | None = None) -> dict[str, Any]:
        return self.binder.named(args, ignored)

    def unbind(self, positional: Sequence[Any], keywords: dict[str, Any]) -> Arguments:
        return self.binder.unbind(positional, keywords)

    def call(self, job: JobRun) -> Any:
        """The job's result, or an awaitable of it if `is_async`."""
        positional, keywords = self.binder.bind(self.arguments(job.payload))
        return self.function(*positional, **keywords)

    def _new_binder(self) -> Binder:
        return Binder(self.target, self._log_ignored)

    def _key_names(self) -> Iterable[str] | None:
        """What a key, such as a lock's, may name. None if it may be anything."""
        parameters = self.binder.signature.parameters
        return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else parameters

    def _is_async(self) -> bool:
        return is_async(self.target)

    def _log_ignored(self, keys: Ignored) -> None:
        room = max(MOST_IGNORED_KEYS - len(self._logged_keys), 0)
        clipped = dict.fromkeys(key[:100] for key in keys)
        if new := [key for key in clipped if key not in self._logged_keys][:room]:
            self._logged_keys.update(new)
            log.warning("%s %s", self.name, describe_ignored(new))


def describe_ignored(keys: Sequence[str]) -> str:
    listed = ", ".join(map(repr, keys))
    text = f"ignores the key{'s' if len(keys) > 1 else ''} {listed}, which no parameter takes."
    if "s_time" in keys:
        text += " php-resque-ex's scheduler adds s_time. pyresque does not serve its delayed jobs."
    return text


def is_async(function: Callable[..., Any]) -> bool:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ConfigurationError(f"{function.__name__} yields, so calling it would do nothing.")
    return any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))


def _always_awaitable(function: Callable[..., Any]) -> Callable[..., Any]:
    """A plain wrapper around an `async def` may answer by itself, as a cache or a guard does."""

    async def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return function if inspect.iscoroutinefunction(function) else call


def _policy(options: JobOptions) -> Policy:
    def names(kinds: Exceptions) -> tuple[str, ...]:
        listed = [kinds] if isinstance(kinds, type) else kinds
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in listed):
            raise TypeError("retry_on and no_retry_on take exception classes.")
        return tuple(map(exception_name, listed))

    return Policy(
        retry=retry.schedule(options["retry"]) if "retry" in options else None,
        retry_on=names(options.get("retry_on", ())),
        no_retry_on=names(options.get("no_retry_on", ())),
        requeue_on_shutdown=options.get("on_shutdown") == "requeue",
        expires=_positive(options, "expires"),
        replies=options.get("reply", False),
        newest_wins="debounce_key" in options or "unique_key" in options,
    )


def policy_fields(policy: Policy, options: Iterable[str]) -> dict[str, Any]:
    """The part of `policy` that those options of `@job` decide."""
    renamed = {
        "on_shutdown": "requeue_on_shutdown",
        "reply": "replies",
        "unique_key": "newest_wins",
        "debounce_key": "newest_wins",
    }
    names = {renamed.get(option, option) for option in options}
    return {name: getattr(policy, name) for name in Policy.__struct_fields__ if name in names}


def _positive(options: JobOptions, name: Literal["debounce", "expires"]) -> float | None:
    if name not in options:
        return None
    if (value := seconds(options[name])) <= 0:
        raise ValueError(f"{name} must be more than 0.")
    return value


def _limits(name: str, options: JobOptions) -> tuple[Limit, ...]:
    limits = []
    if "lock" in options:
        limits.append(Limit(options["lock"], options.get("limit", 1)))
    if "rate" in options:
        own_key = name.replace("{", "{{").replace("}", "}}")
        limits.append(Limit.rate(options["rate"], options.get("rate_key", own_key)))
    return tuple(limits)


def _recurring(name: str, queue: str, options: JobOptions) -> Recurring | None:
    if "cron" not in options and "every" not in options:
        return None
    every = options.get("every")
    return Recurring(
        name,
        name,
        options.get("cron"),
        queue,
        timezone=options.get("timezone", "UTC"),
        overlap=options.get("overlap", False),
        every=every.total_seconds() if isinstance(every, timedelta) else every,
    )
