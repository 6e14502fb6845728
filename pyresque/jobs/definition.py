"""A handler with its options: what the registry holds for each name."""

import inspect
import logging
import math
import string
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack

from msgspec import Struct

from pyresque.errors import ConfigurationError
from pyresque.jobs.arguments.binding import Binder
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.context import JobRun
from pyresque.jobs.cron import Recurring
from pyresque.jobs.limits import Limit
from pyresque.timing import Duration, seconds
from pyresque.wire import retry
from pyresque.wire.payload import Arguments, Payload, class_key
from pyresque.wire.records import exception_name
from pyresque.wire.retry import RetrySchedule

log = logging.getLogger("pyresque")

MOST_IGNORED_KEYS = 20  # beyond that the keys are data, such as ids

Exceptions = type[BaseException] | Sequence[type[BaseException]]


class JobOptions(TypedDict, total=False):
    queue: str
    timeout: Duration
    retry: retry.RetrySpec
    retry_on: Exceptions
    no_retry_on: Exceptions
    on_shutdown: Literal["fail", "requeue"]
    cron: str
    every: Duration
    timezone: str
    overlap: bool
    lock: str
    limit: int
    rate: str
    rate_key: str
    unique: bool
    debounce: Duration
    debounce_key: str
    expires: Duration
    reply: bool


class Policy(Struct, frozen=True, omit_defaults=True):
    """One job's own choices. Exceptions go by name, so a process without the app can apply them."""

    retry: RetrySchedule | None = None
    retry_on: tuple[str, ...] = ()
    no_retry_on: tuple[str, ...] = ()
    requeue_on_shutdown: bool = False
    expires: float | None = None
    replies: bool = False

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
        self._logged_keys: set[str] = set()
        try:
            _check(options)
            self.timeout = seconds(options["timeout"]) if "timeout" in options else None
            self.policy = _policy(options)
            self.limits = _limits(name, options)
            self.debounce = _positive(options, "debounce")
            if (self.debounce or 0) >= (self.policy.expires or math.inf):
                raise ValueError("expires must be longer than debounce, or the job never runs.")
            self.debounce_key = (
                Limit(options["debounce_key"], 1) if "debounce_key" in options else None
            )
            self.recurring = _recurring(name, self.queue, options)
        except (ValueError, TypeError) as error:
            raise ConfigurationError(f"Job {name}: {error}") from None
        self.needs_admission = bool(self.limits or self.debounce or self.policy.expires)

    @property
    def origin(self) -> str:
        named = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        return f"{named.__module__}.{named.__qualname__}"

    @property
    def signature(self) -> str:
        return str(self.binder.signature)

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
        for limit in filter(None, (*self.limits, self.debounce_key)):
            if unknown := limit.argument_names.difference(names):
                raise ConfigurationError(
                    f"Job {self.name}: the key {limit.key!r} names no parameter: {min(unknown)!r}."
                )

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
        """What the key of a lock, a rate or a debounce may name. None if it may be anything."""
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


def _check(options: JobOptions) -> None:
    if "linger" in options:
        raise ValueError("linger= needs batch=.")
    if unknown := options.keys() - JobOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is not an option.")
    for option, value in options.items():
        if JobOptions.__annotations__[option] is str and not (isinstance(value, str) and value):
            raise TypeError(f"{option} must be a string that is not empty, not {value!r}.")
    for key in (
        options.get("lock", ""),
        options.get("rate_key", ""),
        options.get("debounce_key", ""),
    ):
        try:
            list(string.Formatter().parse(key))
        except ValueError as error:
            raise ValueError(f"the key {key!r} is no format string: {error}.") from None
    needs = {"limit": "lock", "rate_key": "rate", "timezone": "cron", "debounce_key": "debounce"}
    for option, needed in needs.items():
        if option in options and needed not in options:
            raise ValueError(f"{option}= needs {needed}=.")
    if "overlap" in options and not ("cron" in options or "every" in options):
        raise ValueError("overlap= needs cron= or every=.")
    if options.get("on_shutdown", "fail") not in ("fail", "requeue"):
        raise ValueError('on_shutdown must be "fail" or "requeue".')
    if seconds(options.get("timeout", 0)) < 0:
        raise ValueError("timeout must not be negative.")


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
