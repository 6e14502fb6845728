"""JSON as PHP writes and reads it.

PHP cancels a delayed job by comparing bytes, so `encode` matches `json_encode` exactly.
"""

import json
import math
import re
import sys
from collections.abc import Mapping
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import msgspec

from pyresque.errors import UnreadableValue

MAX_DEPTH = 511  # json_decode gives null for one level more

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode

# For changing one part of a record while the others keep their bytes.
raw_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
raw_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Unencodable:
    """Stands for a value that PHP's own `json_encode` has refused."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __repr__(self) -> str:
        return f"<{self.reason}>"


class _Refusal(Exception):
    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.path: list[object] = []


def encode(value: object, name: str = "value", *, depth: int = MAX_DEPTH) -> bytes:
    """Encode `value`, or raise `UnreadableValue` naming the part of `name` that is at fault."""
    try:
        data = _encode(_as_php(value, depth))
    except _Refusal as refusal:
        path = "".join(f"[{key!r}]" for key in refusal.path[:-9:-1])
        raise UnreadableValue(f"PHP could not read {name}{path}: {refusal.reason}.") from None
    except RecursionError:
        raise UnreadableValue(f"PHP could not read {name}: it is nested too deeply.") from None
    data = data.replace(b"/", b"\\/")
    if data.isascii():
        return data
    return _NON_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], data.decode()).encode()


def decode(data: bytes, *, depth: int = MAX_DEPTH) -> Any:
    """Decode `data`, or raise `ValueError` where PHP would give null."""
    try:
        value = _decode(data)
        if len(data) <= 2 * depth or not _nested_past(value, depth):
            return value
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        pass
    raise ValueError(f"it is nested more than {depth} levels deep")


def readable(text: str) -> str:
    """`text` with its lone surrogates spelled out, as one would spoil a whole record."""
    return text.encode(errors="backslashreplace").decode()


def _nested_past(value: object, depth: int) -> bool:
    level: list[Any] = [[value]]
    for _ in range(depth + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _as_php(value: Any, depth: int) -> object:
    kind = type(value)
    if kind is str:
        if not value.isascii() and _SURROGATE.search(value):
            raise _Refusal("it holds a lone surrogate")
        return value
    if value is None or kind is int or kind is bool or kind is msgspec.Raw:
        return value
    if kind is float:
        return _float(value)
    if kind is not dict and kind is not list and kind is not tuple:
        return _as_php(_as_builtin(value), depth)
    if depth == 0:
        raise _Refusal("it is nested too deeply")

    # One frame for each level, or PHP's depth would not fit within Python's recursion limit.
    array: dict[object, object] = {}
    is_list = True
    for key, item in value.items() if kind is dict else enumerate(value):
        try:
            if kind is dict:
                key = key if type(key) is str and key.isascii() else _key(key)
                is_list = is_list and key == str(len(array))
            array[key] = _as_php(item, depth - 1)
        except _Refusal as refusal:
            refusal.path.append(key)
            raise
    if len(array) < len(value):
        raise _Refusal("two of its keys are the same to PHP")
    return list(array.values()) if is_list else array


def _key(key: object) -> str:
    plain = _as_php(key, 1)
    if type(plain) not in (str, int):
        raise _Refusal("a key must be a string or an integer")
    return str(plain)


def _as_builtin(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Unencodable):
        raise _Refusal(value.reason)
    if isinstance(value, bytes | bytearray | memoryview):
        raise _Refusal("JSON has no bytes; decode them or use base64")
    try:
        return msgspec.to_builtins(
            value, builtin_types=(bytes, bytearray, memoryview), enc_hook=_plain
        )
    except TypeError:
        raise _Refusal(f"JSON has no form for {type(value).__name__}") from None


def _plain(value: Any) -> object:
    """What msgspec does not know: Django's SafeString, NumPy's values, a path, a model."""
    numpy = sys.modules.get("numpy")  # if the app has not imported it, this is none of its values
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        return _from_numpy(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError


def _from_numpy(value: Any) -> object:
    if value.dtype.kind == "c":
        raise TypeError
    # `tolist` leaves a long double as it is, and makes a bare count of a time in nanoseconds.
    as_python = {"f": "float64", "M": "datetime64[us]", "m": "timedelta64[us]"}
    is_date = value.dtype.name == "datetime64[D]"
    if value.dtype.kind in as_python and not is_date:
        value = value.astype(as_python[value.dtype.kind])
    return value.tolist()


def _float(value: float) -> msgspec.Raw:
    if not math.isfinite(value):
        raise _Refusal(f"JSON has no {value}")
    digits = Decimal(repr(value))
    if value == 0 or -4 <= digits.adjusted() < 17:
        return msgspec.Raw(f"{digits:f}".removesuffix(".0"))
    mantissa, exponent = repr(value).split("e")
    return msgspec.Raw(f"{mantissa if '.' in mantissa else mantissa + '.0'}e{int(exponent):+d}")
