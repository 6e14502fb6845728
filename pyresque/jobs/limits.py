"""`lock=` and `rate=`, and the keys over a job's arguments that all controls take."""

import contextlib
import re
import string
from collections.abc import Container, Mapping
from typing import Self

from msgspec import Struct

from pyresque.errors import ArgumentError
from pyresque.jobs.arguments.names import Names
from pyresque.timing import seconds

_RATE = re.compile(r"([0-9]{1,9})\s*/\s*([0-9.]*)\s*([a-z]+)", re.IGNORECASE)


class _AnySpelling(dict[str, object]):
    """A `Job` class and `**kwargs` keep the keys as they were sent, such as `userId`."""

    def __missing__(self, name: str) -> object:
        if (key := Names(self).find(name)) is None:
            raise KeyError(name)
        return self[key]


class Limit(Struct, frozen=True):
    key: str
    """May name arguments, as in `account:{account}`."""
    count: int
    period: float = 0
    """Seconds for a rate, 0 for a lock."""

    def __post_init__(self) -> None:
        if self.count < 1:
            raise ValueError(f"a limit must be 1 or more, not {self.count!r}")

    @classmethod
    def rate(cls, text: str, key: str) -> Self:
        if found := _RATE.fullmatch(text.strip()):
            with contextlib.suppress(ValueError):
                if (period := seconds(f"{found[2] or 1}{found[3]}")) >= 0.001:
                    return cls(key, int(found[1]), period)
        raise ValueError(
            f"rate must look like 100/m or 5/10s, with a count of 1 or more, not {text!r}"
        )


def argument_names(key: str) -> set[str]:
    parts = string.Formatter().parse(key)
    return {re.split(r"[.\[]", name)[0] for _, name, _, _ in parts if name is not None}


def is_plain_key(key: str) -> bool:
    """A format string can reach into objects, so one that comes as data may only name arguments."""
    return re.fullmatch(r"[^{}]*(\{\w+\}[^{}]*){0,10}", key) is not None


def key_for(key: str, arguments: Mapping[str, object]) -> str:
    try:
        return key.format_map(_AnySpelling(arguments))
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise ArgumentError(f"The key {key!r} does not fit the arguments: {error}.") from None


def work_key(key: str, arguments: Mapping[str, object]) -> str:
    """For `unique_key` and `debounce_key`, under which one job takes the place of another."""
    refuse_missing_braces(key, arguments)
    return key_for(key, arguments)


def refuse_missing_braces(key: str, names: Container[str]) -> None:
    """Jobs that differ in that argument would share a key, and all but the newest be dropped."""
    for word in [] if "{" in key else re.findall(r"\w+", key):
        if word in names:
            raise ArgumentError(f'The key {key!r} lacks braces. Write "{{{word}}}" for {word}.')


def fair_key(key: str, arguments: Mapping[str, object]) -> str:
    """Empty for a job that lacks an argument of the key, or has null for it."""
    try:
        return key_for(key, {name: value for name, value in arguments.items() if value is not None})
    except ArgumentError:
        return ""
