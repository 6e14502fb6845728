"""Numbers, text and booleans in PHP's loose spellings. Each reader is exact or raises."""

import math
import re
from decimal import Decimal

from pyresque.wire import phpjson

# PHP's numeric strings. Python's own parsers also take "nan", "1_000" and other scripts' digits.
_NUMERIC = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?\s*", re.ASCII)
_MOST_DIGITS = 1000
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "on", "yes"), True),
    **dict.fromkeys(("0", "false", "off", "no", ""), False),
}
_JSON_NAMES = {type(None): "null", list: "array", dict: "object"}


class Mismatch(ValueError):
    """Its text never holds the value, which may be private."""

    path = ""

    def __str__(self) -> str:
        return f"{self.args[0]} - at `${self.path}`" if self.path else str(self.args[0])


def expected(wanted: str, value: object) -> Mismatch:
    got = _JSON_NAMES.get(type(value), type(value).__name__)
    return Mismatch(f"Expected `{wanted}`, got `{got}`")


def is_number(value: object) -> bool:
    if type(value) is str:
        return _NUMERIC.fullmatch(value) is not None
    return type(value) is int or type(value) is float


def to_decimal(value: object, wanted: str = "decimal") -> Decimal:
    if not is_number(value):
        raise expected(wanted, value)
    return Decimal(str(value))


def to_int(value: object) -> int:
    if type(value) is str and len(value) < 20 and value.isascii() and value.isdigit():
        return int(value)  # the usual case, as a database gives an id
    number = to_decimal(value, "int")
    if number != number.to_integral_value():
        raise Mismatch("Expected `int`, got a fraction")
    if type(value) is float and abs(value) >= 2**53:
        raise Mismatch("Expected `int`, got a float so large that it has lost digits")
    if number.adjusted() > _MOST_DIGITS:
        raise Mismatch("Number out of range")
    return int(number)


def to_float(value: object) -> float:
    if not math.isfinite(number := float(to_decimal(value, "float"))):
        raise Mismatch("Number out of range")
    return number


def to_str(value: object) -> str:
    """A number gives the digits that PHP sent."""
    if type(value) is str:
        return value
    if not is_number(value):
        raise expected("str", value)
    return phpjson.encode(value).decode()


def to_bool(value: object) -> bool:
    """The spellings of PHP's `FILTER_VALIDATE_BOOLEAN`."""
    if type(value) not in (bool, int, str) or (text := str(value).lower()) not in _BOOLEANS:
        raise expected("bool", value)
    return _BOOLEANS[text]


def to_none(value: object) -> None:
    if value is not None:
        raise expected("null", value)
