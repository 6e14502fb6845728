"""Rewriting a value from PHP's loose types into those that its annotation asks for.

msgspec or Pydantic then builds the objects. Their own lax modes are never left to guess, as they
read "null" as None, "nan" as a float and "20240701" as a day in 1970.
"""

import contextlib
import inspect
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, get_origin

from msgspec import inspect as types

from pyresque.jobs.arguments import dates, kinds, scalars
from pyresque.jobs.arguments.kinds import ANY, Fields
from pyresque.jobs.arguments.names import NameClash, is_index
from pyresque.jobs.arguments.scalars import Mismatch, expected

Ignored = list[str]
"""Collects the keys that nothing takes, such as `address.zip`."""

_EXACT: dict[type, type] = {
    type(None): types.NoneType,
    bool: types.BoolType,
    int: types.IntType,
    float: types.FloatType,
    str: types.StrType,
}
_SCALARS: dict[type, Callable[[object], object]] = {
    types.NoneType: scalars.to_none,
    types.BoolType: scalars.to_bool,
    types.IntType: scalars.to_int,
    types.FloatType: scalars.to_float,
    types.StrType: scalars.to_str,
    types.DecimalType: scalars.to_decimal,
    types.DateTimeType: dates.to_datetime,
    types.DateType: dates.to_date,
    types.TimeType: dates.to_time,
}


def loosened(value: Any, kind: types.Type, ignored: Ignored) -> Any:
    """`value` as PHP meant it. Raises `Mismatch` if it is no `kind`, or if that is not certain."""
    if _EXACT.get(type(value)) is type(kind):
        return value
    if read := _SCALARS.get(type(kind)):
        return read(value)
    if isinstance(kind, kinds.RECORDS):
        if validate := kinds.validator_of(kind.cls):
            return _validated(value, kind, validate, ignored)
        is_array = getattr(kind, "array_like", False)
        return value if is_array else _record(value, kinds.record_fields(kind), ignored)
    match kind:
        case types.UnionType():
            _, result, unused = next(readings(value, kind.types))
            ignored += unused
            return result
        case types.CollectionType(item_type=item_kind):
            is_ordered = not isinstance(kind, types.SetType | types.FrozenSetType)
            items = _as_list(value, is_ordered=is_ordered)
            return _items(items, [item_kind] * len(items), ignored)
        case types.TupleType(item_types=item_kinds):
            return _items(_by_index(value), item_kinds, ignored)
        case types.NamedTupleType(fields=fields):
            return _items(_by_index(value), [field.type for field in fields], ignored)
        case types.DictType():
            return _map(value, kind, ignored)
        case types.LiteralType() | types.EnumType():
            return _choice(value, kind)
        case types.TimeDeltaType() if scalars.is_number(value):
            return dates.to_timedelta(value)
        case types.Metadata(type=inner):
            return loosened(value, inner, ignored)
        case types.CustomType(cls=cls):
            return (_model if kinds.is_model(kind) else _for_constructor)(value, cls, ignored)
    return value


def readings(value: Any, options: Sequence[types.Type]) -> Iterator[tuple[int, Any, Ignored]]:
    """`value` as each member of a union that it fits, with that member's index. Best first."""
    lossy, errors = [], []
    for index in sorted(range(len(options)), key=lambda at: _distance(value, options[at])):
        ignored: Ignored = []
        try:
            reading = index, loosened(value, options[index], ignored), ignored
        except Mismatch as error:
            errors.append(error)
            continue
        if ignored:
            lossy.append(reading)
        else:
            yield reading
    if len(errors) == len(options):
        raise errors[0]
    yield from sorted(lossy, key=lambda reading: len(reading[2]))


def _distance(value: object, kind: types.Type) -> int:
    """How far `value` must bend to be a `kind`."""
    if isinstance(kind, types.Metadata):
        return _distance(value, kind.type)
    if _EXACT.get(type(value)) is type(kind):
        return 0
    if type(kind) is types.NoneType:
        return 4
    if type(value) is list or type(value) is dict:
        if isinstance(kind, types.DateTimeType):
            return 0
        if isinstance(kind, kinds.SEQUENCES):
            return 1 if type(value) is list else 2
        if isinstance(kind, (types.DictType, *kinds.RECORDS)) or kinds.is_model(kind):
            return 1 if type(value) is dict else 2
        return 3
    match kind:
        case types.LiteralType() | types.EnumType() if _is_among(value, _choices(kind)):
            return 0
        case types.DateType() if dates.is_day(value):
            return 0
        case types.FloatType():
            return 1 if type(value) is int else 2
        case types.IntType() | types.DecimalType() | types.DateTimeType() | types.CustomType():
            return 1
    return 2 if type(kind) in _SCALARS else 3


def _part(value: Any, kind: types.Type, place: str | int, ignored: Ignored) -> Any:
    """An item or a field, with its place added to whatever is said of it."""
    if _EXACT.get(type(value)) is type(kind):
        return value
    inner: Ignored = []
    try:
        result = loosened(value, kind, inner)
    except Mismatch as error:
        error.path = (f".{place}" if type(place) is str else f"[{place}]") + error.path
        raise
    ignored += [f"{place if type(place) is str else '*'}.{key}" for key in inner]
    return result


def _items(items: list[Any], item_kinds: Sequence[types.Type], ignored: Ignored) -> list[Any]:
    if len(items) > len(item_kinds):
        raise Mismatch(f"Expected at most {len(item_kinds)} items, got {len(items)}")
    return [_part(item, item_kinds[at], at, ignored) for at, item in enumerate(items)]


def _as_list(value: object, *, is_ordered: bool) -> list[Any]:
    """`array_filter` and `array_unique` leave gaps, and PHP then writes a list as a map."""
    if type(value) is list:
        return value
    if type(value) is not dict or not all(map(is_index, value)):
        raise expected("array", value)
    if is_ordered and list(value) != sorted(value, key=int):
        raise Mismatch(
            "The numbered keys are out of order, so foreach and an index disagree on the order "
            "of the list. Send array_values() of it, after ksort() if the keys give the order"
        )
    return list(value.values())


def _by_index(value: Any) -> list[Any]:
    items = _as_list(value, is_ordered=False)
    try:
        return items if items is value else [value[str(at)] for at in range(len(items))]
    except KeyError as gap:
        raise Mismatch(f"Item {gap.args[0]} is missing") from None


def _as_map(value: object) -> dict[str, Any]:
    if type(value) is list:
        return {str(index): item for index, item in enumerate(value)}
    if type(value) is not dict:
        raise expected("object", value)
    return value


def _map(value: object, kind: types.DictType, ignored: Ignored) -> dict[Any, Any]:
    sent = _as_map(value)
    result = {
        loosened(key, kind.key_type, ignored): _part(item, kind.value_type, "*", ignored)
        for key, item in sent.items()
    }
    if len(result) < len(sent):
        raise Mismatch("Two keys have the same value")
    return result


def _record(value: Any, fields: Fields, ignored: Ignored) -> dict[str, Any]:
    if value == []:
        return {}
    if type(value) is not dict:
        raise expected("object", value)
    for key, item in value.items():
        if type(fields.kinds.get(key)) is not _EXACT.get(type(item)):
            break
    else:
        return value
    if value.keys() <= fields.names.exact:
        return {key: _part(item, fields.kinds[key], key, ignored) for key, item in value.items()}
    try:
        keys = fields.names.keys_for(value)
    except NameClash as clash:
        raise Mismatch(str(clash)) from None
    used = set(keys.values())
    others = {key: item for key, item in value.items() if key not in used}
    if not fields.keeps_others:
        ignored += others
    # The others stay in, for a record that keeps or forbids them.
    return others | _record({name: value[key] for name, key in keys.items()}, fields, ignored)


def _model(value: object, model: Any, ignored: Ignored) -> Any:
    if (fields := kinds.model_fields(model)) is None:
        return value
    if model.__pydantic_root_model__:
        return loosened(value, fields.kinds["root"], ignored)
    return _record(value, fields, ignored)


def _validated(
    value: object, kind: kinds.Record, validate: Callable[[Any], Any], ignored: Ignored
) -> Any:
    """A Pydantic dataclass is built here. msgspec and Pydantic then leave the instance as it is."""
    is_generic = get_origin(kind.cls) is not None  # only msgspec fills in its type variables
    fields = kinds.record_fields(kind) if is_generic else kinds.model_fields(kind.cls)
    loose = _record(value, fields, ignored) if fields else value
    try:
        return validate(loose)
    except (ValueError, TypeError) as error:
        raise Mismatch(str(error)) from None


def _choices(kind: types.LiteralType | types.EnumType) -> Sequence[Any]:
    return kind.values if isinstance(kind, types.LiteralType) else [m.value for m in kind.cls]


def _is_among(value: object, choices: Sequence[object]) -> bool:
    return any(type(choice) is type(value) and choice == value for choice in choices)


def _choice(value: object, kind: types.LiteralType | types.EnumType) -> object:
    choices = _choices(kind)
    if _is_among(value, choices):
        return value
    for wanted in dict.fromkeys(type(choice) for choice in choices if type(choice) in _EXACT):
        with contextlib.suppress(Mismatch):
            reading = _SCALARS[_EXACT[wanted]](value)
            # An enum has the last word, as a Flag or `_missing_` takes more than its members.
            if isinstance(kind, types.EnumType) or _is_among(reading, choices):
                return reading
    if isinstance(kind, types.EnumType):
        return value
    raise Mismatch(f"Expected one of {', '.join(map(repr, choices))}")


def _for_constructor(value: object, cls: Any, ignored: Ignored) -> Any:
    """Any other class is called with the value, so refuse what a constructor would misread."""
    if not isinstance(cls, type) or isinstance(value, cls):
        return value
    if issubclass(cls, numbers.Integral):
        return scalars.to_int(value)
    if issubclass(cls, numbers.Real) and not issubclass(cls, numbers.Rational):
        return scalars.to_float(value)
    if issubclass(cls, str):
        return scalars.to_str(value)
    if cls.__module__ == "numpy":  # `ndarray([2, 3])` is an empty array of that shape
        raise Mismatch(f"A numpy.{cls.__name__} is not read from JSON. Annotate a Python type")
    if issubclass(cls, Mapping):
        return _as_map(value)
    if issubclass(cls, Collection):
        return loosened(value, types.ListType(ANY), ignored)
    if issubclass(cls, PurePath) and value == "":
        raise Mismatch("An empty path would mean the current folder")
    if value is None or (isinstance(value, list | dict) and _arity(cls) != 1):
        raise expected(cls.__name__, value)
    return value


def _arity(cls: type) -> int:
    code = getattr(inspect.getattr_static(cls, "__init__"), "__code__", None)
    return code.co_argcount - 1 if code else 0
