"""`pyresque.toml`: the retry table, recurring jobs, secret names, retention, alerts and PHP."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from pyresque.errors import ConfigurationError
from pyresque.jobs.cron import Recurring
from pyresque.jobs.limits import Limit
from pyresque.jobs.policies import RetryTable
from pyresque.masking import Masker
from pyresque.settings import Settings
from pyresque.timing import Backoff, seconds
from pyresque.wire import retry
from pyresque.wire.payload import class_key
from pyresque.wire.queue_names import matches

T = TypeVar("T")
Section = TypeVar("Section", bound=Struct)
_RetrySpec = int | list[float | str] | Backoff


class _RetrySection(Struct, forbid_unknown_fields=True):
    default: Any = None
    classes: dict[str, Any] = {}


class _MaskSection(Struct, forbid_unknown_fields=True):
    names: list[str] | str = []
    show: list[str] | str = []


class _FailedSection(Struct, forbid_unknown_fields=True):
    max_age: Any = None
    max_count: Any = None


class _AlertsSection(Struct, forbid_unknown_fields=True):
    queue_age: Any = {}
    failures: Any = None


class _File(Struct, forbid_unknown_fields=True):
    retry: Any = {}
    cron: dict[str, Any] = {}
    mask: Any = {}
    failed: Any = {}
    alerts: Any = {}
    php: dict[str, Any] = {}


class Retention(Struct, frozen=True):
    """How much of the failed list is kept. None is no limit."""

    max_age: float | None = None
    max_count: int | None = None


class Thresholds(Struct, frozen=True):
    """Past these, the checks find a problem. None is no limit."""

    queue_ages: tuple[tuple[str, float | None], ...] = (("*", 300),)
    """By pattern. The first that fits counts."""
    failures: tuple[int, float] | None = (20, 300)
    """So many within so many seconds."""

    def age_of(self, queue: str) -> float | None:
        return next(age for pattern, age in self.queue_ages if matches(pattern, queue))


class Config(Struct, frozen=True):
    retry: RetryTable = RetryTable()
    recurring: tuple[Recurring, ...] = ()
    masker: Masker = Masker()
    retention: Retention = Retention()
    path: Path | None = None
    php: dict[str, Any] = {}
    """As it was written. Only a process with a PHP app reads it."""
    thresholds: Thresholds = Thresholds()


def load(named: str = "") -> Config:
    """Read the file that `PYRESQUE_CONFIG` names, or else `pyresque.toml` if there is one."""
    if (path := Path(named) if named else _default_file()) is None:
        return Config()
    try:
        return _interpret(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute())
    except OSError as error:
        raise ConfigurationError(
            f"PYRESQUE_CONFIG: cannot read {path}: {error.strerror}."
        ) from None
    except ValueError as error:
        raise ConfigurationError(f"{path}: {error}") from None


def _default_file() -> Path | None:
    """In the working directory, or else in or beside what `APP_INCLUDE` names."""
    folders = [Path()]
    for name in Settings.read(only=("app_include",)).app_include:
        if (included := Path(name).expanduser()).exists():
            folders += [included, included.parent]
    return next(filter(Path.exists, (folder / "pyresque.toml" for folder in folders)), None)


def _interpret(document: dict[str, Any], path: Path) -> Config:
    file = _convert(document, _File, "top level")
    section = _convert(file.retry, _RetrySection, "[retry]")
    schedules = {
        name: retry_schedule(spec, f"[retry] {name}") for name, spec in section.classes.items()
    }
    table = RetryTable(
        default=None
        if section.default is None
        else retry_schedule(section.default, "[retry] default"),
        classes=renamed(schedules, lambda name: class_key(name.strip())),
    )
    entries = [
        _convert(
            {**entry, "name": name} if type(entry) is dict else entry, Recurring, f"[cron.{name}]"
        )
        for name, entry in file.cron.items()
    ]
    masker, retention = _masker(file.mask), _retention(file.failed)
    return Config(
        table, tuple(entries), masker, retention, path, file.php, _thresholds(file.alerts)
    )


def _thresholds(table: object) -> Thresholds:
    section, default = _convert(table, _AlertsSection, "[alerts]"), Thresholds()
    typed = section.queue_age if type(section.queue_age) is dict else {"*": section.queue_age}
    ages = dict(default.queue_ages) | {
        pattern: _threshold(age, _queue_age, 'queue_age must be a duration such as "5m"')
        for pattern, age in renamed(typed, str.strip).items()
    }
    patterns = sorted(ages, key=lambda pattern: ("*" in pattern, -len(pattern)))
    rate = default.failures
    if section.failures is not None:
        rate = _threshold(section.failures, _rate, 'failures must be a rate such as "20/5m"')
    return Thresholds(tuple((pattern, ages[pattern]) for pattern in patterns), rate)


def _threshold(value: object, parse: Callable[[str], T], rule: str) -> T | None:
    if (text := str(value).strip().lower()) in ("off", "false"):
        return None
    try:
        return parse(text)
    except ValueError:
        raise ValueError(f'[alerts] {rule}, or "off", not {value!r}.') from None


def _queue_age(text: str) -> float:
    if (age := seconds(text)) <= 0:
        raise ValueError
    return age


def _rate(text: str) -> tuple[int, float]:
    rate = Limit.rate(text, "")
    return rate.count, rate.period


def _retention(table: object) -> Retention:
    section = _convert(table, _FailedSection, "[failed]")
    try:
        max_age = None if section.max_age is None else _age(str(section.max_age))
    except ValueError as error:
        raise ValueError(f"[failed] max_age: {error}.") from None
    if section.max_count is None:
        return Retention(max_age)
    # Not by msgspec's lax rules, to which 10.000 is ten.
    if not re.fullmatch(r"[1-9][0-9]{0,9}", count := str(section.max_count).strip()):
        raise ValueError(f"[failed] max_count: write a whole number from 1 up, not {count!r}.")
    return Retention(max_age, int(count))


def _age(text: str) -> float:
    """Stricter than other durations, since to read days as seconds would empty the list."""
    if re.fullmatch(r"[\d.\s]+", text):
        raise ValueError(f'give it a unit, as in "{text.strip()}d" for days')
    if re.fullmatch(r"[\d.\s]+[mM]\s*", text):
        raise ValueError(f'{text!r} could mean minutes or months. Use "min", "h", "d" or "w"')
    if (age := seconds(text)) <= 0:
        raise ValueError("it must be more than 0. To keep every record, leave it out")
    return age


def _masker(table: object) -> Masker:
    section = _convert(table, _MaskSection, "[mask]")
    try:
        return Masker(_listed(section.names), _listed(section.show))
    except ValueError as error:
        raise ValueError(f"[mask]: {error}.") from None


def _listed(names: list[str] | str) -> list[str]:
    """A text with commas is a list too. Taken as one name, it would silently hide nothing."""
    text = names if isinstance(names, str) else ",".join(names)
    return [name for name in text.split(",") if name.strip()]


def retry_schedule(spec: object, where: str) -> retry.RetrySchedule:
    try:
        return retry.schedule(msgspec.convert(_folded(spec), _RetrySpec, strict=False))
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"{where}: {error}") from None


def _convert(table: object, kind: type[Section], where: str) -> Section:
    try:
        return msgspec.convert(_folded(table), kind, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        known = ", ".join(field.encode_name for field in msgspec.structs.fields(kind))
        hint = f". It takes {known}." if "unknown field" in str(error) else ""
        raise ValueError(f"{where}: {error}{hint}") from None


def _folded(table: object) -> object:
    if type(table) is not dict:
        return table
    return renamed(table, lambda key: key.strip().lower())


def renamed(table: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    keys: dict[str, str] = {}
    for key in table:
        if (other := keys.setdefault(rename(key), key)) != key:
            raise ValueError(f"{other!r} and {key!r} are the same key. Remove one.")
    return {name: table[key] for name, key in keys.items()}
