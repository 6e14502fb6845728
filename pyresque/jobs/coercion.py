"""Giving an argument its annotated type, allowing for how loosely PHP types things."""

import contextlib
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from types import GenericAlias, UnionType
from typing import Any, Union, get_args, get_origin
from zoneinfo import ZoneInfo

import msgspec
from msgspec import inspect as types

_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,100}\s*")
_DECIMAL = re.compile(r"\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*")

_SEQUENCES = (types.CollectionType, types.TupleType, types.NamedTupleType)
_RECORDS = (types.StructType, types.DataclassType, types.TypedDictType)


def coercion_for(annotation: Any) -> "Coercion":
    try:
        return Coercion(annotation)
    except TypeError:
        if get_origin(annotation) not in (Union, UnionType):
            raise
        return _Either(get_args(annotation))


class Coercion:
    def __init__(self, annotation: Any) -> None:
        if get_origin(annotation) is Iterable:  # msgspec takes it for a class of the app's
            annotation = GenericAlias(list, get_args(annotation) or Any)
        self._annotation = annotation
        self.kind = types.type_info(annotation)
        options = self.kind.types if isinstance(self.kind, types.UnionType) else (self.kind,)
        self.takes_list = any(isinstance(kind, _SEQUENCES) for kind in options)
        self.takes_map = any(map(_is_map, options))

    def __call__(self, value: object) -> object:
        """Raises `msgspec.ValidationError` for a real mismatch."""
        if type(value) is self._annotation:
            return value
        try:
            return self._convert(value)
        except msgspec.ValidationError:
            return self._convert(_loosened(value, self.kind))

    def _convert(self, value: object) -> object:
        return msgspec.convert(value, self._annotation, strict=False, dec_hook=_construct)


class _Either(Coercion):
    """A union whose members msgspec cannot tell apart, such as `str | Path`."""

    def __init__(self, members: tuple[Any, ...]) -> None:
        self._members = members
        self._options = list(map(Coercion, members))
        self.kind = types.UnionType(tuple(option.kind for option in self._options))
        self.takes_list = any(option.takes_list for option in self._options)
        self.takes_map = any(option.takes_map for option in self._options)

    def __call__(self, value: object) -> object:
        if type(value) in self._members:
            return value
        for option in self._options:
            with contextlib.suppress(msgspec.ValidationError):
                return option(value)
        return self._options[0](value)  # for its error


def _is_map(kind: types.Type) -> bool:
    is_model = isinstance(kind, types.CustomType) and hasattr(kind.cls, "model_validate")
    return is_model or isinstance(kind, (types.DictType, *_RECORDS))


def _construct(kind: type, value: object) -> object:
    """Types that msgspec does not know, such as Path or a Pydantic model."""
    build: Callable[[object], object] = getattr(kind, "model_validate", kind)
    return value if isinstance(value, kind) else build(value)


def _loosened(value: Any, kind: types.Type) -> Any:
    """`value` as PHP meant it. What cannot be read that way is left for msgspec to refuse."""
    match kind, value:
        case types.UnionType(types=options), _:
            if any(_is_exactly(value, option) for option in options):
                return value
            # A list is tried as a list before it is tried as a map, and the reverse.
            is_list = type(value) is list
            likeliest = sorted(options, key=lambda one: isinstance(one, _SEQUENCES) != is_list)
            attempts = (_loosened(value, option) for option in likeliest)
            return next((attempt for attempt in attempts if attempt is not value), value)
        case _, bool():
            return value
        case types.StrType() | types.LiteralType() | types.EnumType(), int() | float():
            return str(value)
        case types.IntType() | types.LiteralType() | types.EnumType(), str():
            return int(value) if _INTEGER.fullmatch(value) else value
        case types.FloatType(), str() if _DECIMAL.fullmatch(value):
            return float(value)
        case types.BoolType(), "":
            return False
        case types.DateTimeType(), {"date": str(date), "timezone": str(zone)}:
            return _date_time(date, zone) or value
        case types.DateType(), {"date": str(date), "timezone": str()}:
            return date[:10]
        case _, dict() if isinstance(kind, _SEQUENCES) and all(map(_INTEGER.fullmatch, value)):
            return _loosened(list(value.values()), kind)  # a list with gaps
        case types.CollectionType(item_type=item_kind), list():
            return [_loosened(item, item_kind) for item in value]
        case types.TupleType(item_types=kinds), list() if len(kinds) == len(value):
            return list(map(_loosened, value, kinds))
        case types.NamedTupleType(fields=fields), list() if len(fields) >= len(value):
            return list(map(_loosened, value, (field.type for field in fields)))
        case types.DictType(), list():
            return _loosened({str(index): item for index, item in enumerate(value)}, kind)
        case types.DictType(key_type=key_kind, value_type=item_kind), dict():
            return {_loosened(k, key_kind): _loosened(v, item_kind) for k, v in value.items()}
        case _, dict() | [] if isinstance(kind, _RECORDS):
            known = {field.encode_name: field.type for field in kind.fields}
            return {k: _loosened(v, known[k]) if k in known else v for k, v in dict(value).items()}
    return value


def _is_exactly(value: object, kind: types.Type) -> bool:
    exact = {str: types.StrType, int: types.IntType, float: types.FloatType}
    return type(kind) is exact.get(type(value))


def _date_time(date: str, zone: str) -> datetime | None:
    try:
        if zone == "Z" or zone.startswith(("+", "-")):
            return datetime.fromisoformat(date + zone)
        return datetime.fromisoformat(date).replace(tzinfo=ZoneInfo(zone))
    except (ValueError, LookupError, OSError):
        return None
