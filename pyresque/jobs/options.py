"""The options of `@job`, and the types of those and of an enqueue's."""

import re
import string
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, TypedDict

from pyresque.jobs.limits import argument_names
from pyresque.timing import Backoff, Duration, seconds
from pyresque.wire import retry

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
    fair: str
    unique: bool
    unique_key: str
    debounce: Duration
    debounce_key: str
    expires: Duration
    reply: bool


_KEYS = ("lock", "rate_key", "fair", "unique_key", "debounce_key")
_NAMES = ("queue", "on_shutdown", "cron", "timezone", "rate", *_KEYS)
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    option: (types, words)
    for options, types, words in (
        (_NAMES, (str,), "a string that is not empty"),
        (("status_prefix",), (str,), "a string"),
        (("track", "front", "overlap", "reply"), (bool,), "True or False"),
        (("unique",), (bool,), "True or False, with any key in unique_key"),
        (("bundle",), (bool, Mapping), "True, False or a dict"),
        (("limit", "batch"), (int,), "a whole number"),
        (
            ("timeout", "every", "debounce", "expires", "linger", "delay"),
            (int, float, timedelta, str),
            "a duration",
        ),
        (("at",), (int, float, datetime), "a Unix time or a datetime"),
        (("retry",), (int, Sequence, Backoff), "a count, a list of seconds or a Backoff"),
        (("retry_on", "no_retry_on"), (type, list, tuple, set), "exception classes"),
    )
    for option in options
}
_NEEDS = {
    "limit": "lock",
    "rate_key": "rate",
    "timezone": "cron",
    "unique_key": "unique",
    "debounce_key": "debounce",
}


def check_types(options: Mapping[str, object]) -> None:
    """A wrong type is not converted, as `unique="no"` would then mean yes."""
    for option, value in options.items():
        if value is None and option in ("at", "delay"):
            continue
        types, words = _TYPES[option]
        fits = bool in types if type(value) is bool else isinstance(value, types)
        if not fits or (option in _NAMES and not value):
            raise TypeError(f"{option} must be {words}, not {value!r}.")
        if option in _KEYS:
            _check_key(str(value))


def check_job_options(options: JobOptions) -> None:
    if "linger" in options:
        raise ValueError("linger= needs batch=.")
    if unknown := options.keys() - JobOptions.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is not an option.")
    check_types(options)
    for option, needed in _NEEDS.items():
        if option in options and not options.get(needed):
            raise ValueError(f"{option}= needs {needed}=.")
    if "fair" in options:
        _check_fair(options["fair"])
    if "overlap" in options and not ("cron" in options or "every" in options):
        raise ValueError("overlap= needs cron= or every=.")
    if options.get("on_shutdown", "fail") not in ("fail", "requeue"):
        raise ValueError('on_shutdown must be "fail" or "requeue".')
    if seconds(options.get("timeout", 0)) < 0:
        raise ValueError("timeout must not be negative.")


def _check_key(key: str) -> None:
    try:
        list(string.Formatter().parse(key))
    except ValueError as error:
        raise ValueError(f"the key {key!r} is no format string: {error}.") from None
    if found := re.search(r"\$([A-Za-z_]\w*)", key):
        raise ValueError(f'the key {key!r} has a PHP variable. Write "{{{found[1]}}}".')


def _check_fair(key: str) -> None:
    """No job fails for a wrong key, so nothing else would show the mistake."""
    fields = [part for part in string.Formatter().parse(key) if part[1] is not None]
    is_named = all(re.fullmatch(r"(?!\d+$)\w[\w -]*", name) for name in argument_names(key))
    if not (fields and is_named and all(part[3] in (None, "r", "s", "a") for part in fields)):
        raise ValueError(f'fair must name an argument, as in "{{tenant}}", not {key!r}.')
