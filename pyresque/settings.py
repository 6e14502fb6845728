"""The environment variables: php-resque's with the same meaning, then pyresque's own."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeVar

from pyresque import timing
from pyresque.errors import ConfigurationError
from pyresque.wire import dsn

T = TypeVar("T")

_MOST_WORKERS = 1000
_NO = ("0", "false", "no", "off")
_YES = ("1", "true", "yes", "on")
_EX_SETTINGS = {
    "REDIS_DATABASE": "REDIS_BACKEND_DB beside REDIS_BACKEND",
    "REDIS_NAMESPACE": "PREFIX",
    "REDIS_PASSWORD": "REDIS_BACKEND_PASSWORD beside REDIS_BACKEND",
    "LOGHANDLER": "LOG_FORMAT or Python's logging",
    "LOGHANDLERTARGET": "LOG_DIR",
}


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _whole(text: str, most: int = 10**9) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,10}", text) or int(text) > most:
        raise ValueError(f"a whole number from 0 to {most:,}")
    return int(text)


def _count(text: str) -> tuple[int, int]:
    """The least and the most. A word processor may have made the hyphen a dash."""
    found = re.fullmatch(r"\+?([0-9]{1,10})(?:\s*[-\u2010-\u2015\u2212]\s*([0-9]{1,10}))?", text)
    if found and not found[2] and (size := int(found[1]) or 1) <= _MOST_WORKERS:
        return size, size
    if found and found[2] and 1 <= int(found[1]) <= int(found[2]) <= _MOST_WORKERS:
        return int(found[1]), int(found[2])
    raise ValueError(
        f"a whole number up to {_MOST_WORKERS:,}, or a rising range from 1 or more, such as 2-16"
    )


def _seconds(text: str) -> float:
    try:
        return timing.seconds(text)
    except ValueError:
        raise ValueError(
            "a number of seconds, such as 5 or 0.5, or a duration such as 2m"
        ) from None


def _lease(text: str) -> float:
    if (seconds := _seconds(text)) < 1:
        raise ValueError("at least 1 second")
    return seconds


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([kmg])i?)?b?", text.lower())
    if found is None:
        raise ValueError("a size, such as 512K, 64M or 2G")
    return int(float(found[1]) * 1024 ** " kmg".index(found[2] or " "))


def _memory(text: str) -> int:
    # No Python process fits in under a megabyte, so such a bare number can only mean MiB.
    return _size(f"{text}M" if text.isdecimal() and len(text) < 7 else text)


def switch(text: str) -> bool:
    if text.lower() not in _NO + _YES:
        raise ValueError("1 or 0")
    return text.lower() in _YES


def php_switch(text: str) -> bool:
    return text.lower() not in _NO


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(" or ".join(choices))
        return text.lower()

    return parse


def _weights(text: str) -> tuple[tuple[str, float], ...]:
    pairs = [re.fullmatch(r"(.+?)\s*=\s*([0-9]{1,9}\.?[0-9]*)", pair) for pair in _names(text)]
    weights = tuple((pair[1], float(pair[2])) for pair in pairs if pair and float(pair[2]))
    if len(weights) < len(pairs):
        raise ValueError("queues with weights above 0, such as high=3,low=1")
    return weights


def _setting(default: T, parse: Callable[[str], T], about: str, *, secret: bool = False) -> T:
    return field(default=default, repr=not secret, metadata={"parse": parse, "about": about})


@dataclass(frozen=True)
class Settings:
    """Each field is the variable of the same name in upper case. An empty one is unset."""

    queue: tuple[str, ...] = _setting((), _names, "queues in priority order; * matches any text")
    interval: float = _setting(
        5.0, lambda text: _seconds(text) or 5, "longest time between looks at Redis (5 s)"
    )
    count: tuple[int, int] = _setting((1, 1), _count, "workers in a pool, or a range: 2-16 (1)")
    app_include: tuple[str, ...] = _setting(
        (), _names, "PHP or Python files that hold the jobs (jobs.py or jobs/)"
    )
    pidfile: str = _setting("", str, "file to write the process id to")
    redis_backend: str = _setting("", str, "where Redis is (localhost:6379)", secret=True)
    redis_backend_db: int = _setting(0, _whole, "database, unless REDIS_BACKEND names one (0)")
    redis_backend_password: str = _setting(
        "", str, "password, unless REDIS_BACKEND holds one", secret=True
    )
    prefix: str = _setting("", str, "namespace of every key (resque)")
    blocking: bool = _setting(False, php_switch, "accepted; a worker always wakes at once")
    logging: bool = _setting(False, php_switch, "same as VERBOSE")
    verbose: bool = _setting(False, php_switch, "log a line for each job")
    vverbose: bool = _setting(False, php_switch, "as VERBOSE, with each job's arguments")

    concurrency: int = _setting(
        1, lambda text: _whole(text, 10_000) or 1, "jobs that one worker runs at once (1)"
    )
    timeout: float = _setting(0.0, _seconds, "longest run of a job with no timeout= (none)")
    shutdown_timeout: float = _setting(8.0, _seconds, "time that TERM leaves running jobs (8 s)")
    max_jobs: int = _setting(0, _whole, "replace the runner after this many jobs (never)")
    max_memory: int = _setting(0, _memory, "replace the runner once it is this large (never)")
    max_payload: int = _setting(
        32 << 20, lambda text: _size(text) or 32 << 20, "largest payload to run (32M)"
    )
    burst: bool = _setting(False, switch, "exit when there is nothing left to do")
    lease: float = _setting(30.0, _lease, "silence after which a worker counts as dead (30 s)")
    scheduler: bool = _setting(False, switch, "also do the scheduler's work")
    reload: bool = _setting(False, switch, "restart when the app's files change")
    queue_order: str = _setting("strict", _one_of("strict", "fair"), "strict or fair (strict)")
    queue_weights: tuple[tuple[str, float], ...] = _setting(
        (), _weights, "serve queues in these shares, such as high=3,low=1"
    )
    forward_unknown: str = _setting("", str, "queue for classes with no handler: {queue}_php")
    pyresque_config: str = _setting("", str, "the configuration file (pyresque.toml)")
    php_command: str = _setting("php", str, "runs the .php files in APP_INCLUDE (php)")
    log_format: str = _setting("text", _one_of("text", "json"), "text or json (text)")
    log_dir: str = _setting("", str, "also write daily log files here")
    notify: str = _setting("", str, "Apprise URLs to send alerts to", secret=True)
    log_secrets: bool = _setting(False, switch, "do not mask passwords, tokens and keys in the log")

    @classmethod
    def read(cls, variables: Mapping[str, str] = os.environ, only: tuple[str, ...] = ()) -> Self:
        """Parse `variables`, or `only` some fields: names such as COUNT may be another's."""
        values: dict[str, Any] = {}
        for setting in fields(cls):
            name = setting.name.upper()
            text = variables.get(name, "").strip()
            if text and (not only or setting.name in only):
                try:
                    values[setting.name] = setting.metadata["parse"](text)
                except ValueError as expected:
                    raise ConfigurationError(f"{name} must be {expected}, not {text!r}.") from None
        return cls(**values)

    @cached_property
    def backend(self) -> dsn.Backend:
        if not self.redis_backend:
            return dsn.Backend()  # PHP reads the database and the password only beside a backend
        return dsn.parse(self.redis_backend, self.redis_backend_db, self.redis_backend_password)

    @property
    def namespace(self) -> str:
        return "resque:" if self.prefix in ("", "0") else self.prefix.removesuffix(":") + ":"

    @property
    def logs_jobs(self) -> bool:
        return self.logging or self.verbose or self.vverbose


def without_effect(variables: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each variable that is set, looks as if it counted, and does not."""
    for name, ours in _EX_SETTINGS.items():
        if variables.get(name):
            yield f"{name} is php-resque-ex's, and is ignored. Use {ours}."
    for name in ("REDIS_BACKEND_DB", "REDIS_BACKEND_PASSWORD"):
        if variables.get(name, "") not in ("", "0") and not variables.get("REDIS_BACKEND"):
            yield f"As in php-resque, {name} counts only when REDIS_BACKEND is set."


CONNECTION = ("redis_backend", "redis_backend_db", "redis_backend_password", "prefix")
