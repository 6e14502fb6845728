"""`lock=` and `rate=`: how many jobs may run at once, or start in a period."""

import re
import string
from collections.abc import Mapping
from typing import Self

from msgspec import Struct

from pyresque.errors import ArgumentError

_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_RATE = re.compile(
    r"([0-9]{1,9})\s*/\s*([0-9]{0,6})\s*(s|sec|second|m|min|minute|h|hour|d|day)s?", re.IGNORECASE
)


class Limit(Struct, frozen=True):
    key: str
    """May name arguments, as in `account:{account}`."""
    count: int
    period: int = 0
    """Seconds for a rate, 0 for a lock."""

    def __post_init__(self) -> None:
        if type(self.count) is not int or self.count < 1:
            raise ValueError(f"a limit must be 1 or more, not {self.count!r}")

    @classmethod
    def rate(cls, text: str, key: str) -> Self:
        found = _RATE.fullmatch(text.strip())
        if found is None or not int(found[2] or 1):
            raise ValueError(f"rate must look like 100/m or 5/10s, not {text!r}")
        return cls(key, int(found[1]), int(found[2] or 1) * _PERIODS[found[3][0].lower()])

    @property
    def argument_names(self) -> set[str]:
        parts = string.Formatter().parse(self.key)
        return {re.split(r"[.\[]", name)[0] for _, name, _, _ in parts if name is not None}

    def applied_to(self, arguments: Mapping[str, object]) -> "Limit":
        try:
            return Limit(self.key.format_map(arguments), self.count, self.period)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise ArgumentError(
                f"The key {self.key!r} does not fit the arguments: {error}."
            ) from None
