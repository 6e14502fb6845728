"""The `[php]` table of `pyresque.toml`: which classes may run, and their options."""

import re
from typing import Any

from pyresque import config
from pyresque.php.errors import exception_class
from pyresque.wire.payload import class_key
from pyresque.wire.queue_names import matches


class ClassOptions:
    def __init__(self, table: dict[str, Any]) -> None:
        """Raises `ValueError`. The values themselves are checked as those of `@job` are."""
        tables = config.renamed(table, _tidied)
        only = next((tables.pop(key) for key in list(tables) if key.lower() == "only"), ["*"])
        self._only = [class_key(name) for name in _names(only, "only")]
        self.by_pattern = {
            pattern: _options(pattern, tables[pattern])
            for pattern in sorted(tables, key=lambda name: ("*" not in name, len(class_key(name))))
        }
        """The longest comes last, and a whole name after any pattern."""

    def allows(self, name: str) -> bool:
        return any(matches(pattern, class_key(name)) for pattern in self._only)

    def of(self, name: str) -> dict[str, Any]:
        return {
            option: value
            for pattern, options in self.by_pattern.items()
            if matches(class_key(pattern), class_key(name))
            for option, value in options.items()
        }


def _options(pattern: str, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"{pattern} is no setting. Options go under [php.'*'] or a class's name.")
    if not pattern.isprintable():
        raise ValueError(f"{pattern!r} is no class. Put a name with backslashes in single quotes.")
    options = config.renamed(table, lambda key: key.strip().lower())
    if "*" in pattern and options.keys() & {"cron", "every"}:
        raise ValueError(f"{pattern}: cron and every need the whole name of a class.")
    if type(options.get("fork", True)) is not bool:
        raise ValueError(f"{pattern}: fork must be true or false.")
    if "retry" in options:
        options["retry"] = config.retry_schedule(options["retry"], f"{pattern}: retry")
    for option in options.keys() & {"retry_on", "no_retry_on"}:
        options[option] = [exception_class(name) for name in _names(options[option], option)]
    return options


def _names(value: object, option: str) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{option} must be a list of class names.")
    return [_tidied(name) for name in names]


def _tidied(name: str) -> str:
    """TOML's single quotes keep the doubled backslashes that PHP's and JSON's strings drop."""
    return re.sub(r"\\+", r"\\", name.strip())
