"""Python's annotations as PHP's types: those that PHP 7 checks, and those of a docblock."""

import re
from collections.abc import Iterable

from msgspec import inspect as types

from pyresque.jobs.arguments import kinds

DATE = "\\DateTimeInterface"
_DEEPEST = 4
_DECLARED: dict[type | tuple[type, ...], str] = {
    types.BoolType: "bool",
    types.IntType: "int",
    types.FloatType: "float",
    (types.StrType, types.UUIDType, types.DecimalType): "string",
    (types.DateTimeType, types.DateType): DATE,
    (types.DictType, *kinds.SEQUENCES, *kinds.RECORDS): "array",
    types.NoneType: "null",
}
_SAFE_TEXT = re.compile(r"[\w .:/+-]*")


def declared(kind: types.Type) -> str:
    """Leaving null aside. Nothing where PHP 7 has no way to say it."""
    names = {name for option in kinds.options_of(kind) for name in _names(option)} - {"null"}
    return names.pop() if len(names) == 1 else ""


def takes_null(kind: types.Type) -> bool:
    return any(
        isinstance(option, types.AnyType) or "null" in _names(option)
        for option in kinds.options_of(kind)
    )


def documented(kind: types.Type, *, is_result: bool = False, depth: int = 0) -> str:
    """As PHPStan writes it. A result has been through JSON, and an argument is yet to."""
    return union(_documented(option, is_result, depth) for option in kinds.options_of(kind))


def union(names: Iterable[str]) -> str:
    distinct = dict.fromkeys(names)
    return "mixed" if "mixed" in distinct or not distinct else "|".join(distinct)


def _documented(kind: types.Type, is_result: bool, depth: int) -> str:
    def inner(item: types.Type) -> str:
        return documented(item, is_result=is_result, depth=depth + 1)

    if (values := _values(kind)) is not None:
        return union(map(_literal, values))
    if depth >= _DEEPEST:  # a record may contain itself
        return "mixed"
    if (fields := _fields(kind, is_result)) is not None:
        if not all(_SAFE_TEXT.fullmatch(key) for key, _, _ in fields):
            return "array<string, mixed>"
        pairs = (f"{_key(key)}{'' if is_due else '?'}: {inner(one)}" for key, one, is_due in fields)
        return f"array{{{', '.join(pairs)}}}"
    match kind:
        case types.CollectionType():
            return f"list<{inner(kind.item_type)}>"
        case types.TupleType():
            return f"array{{{', '.join(map(inner, kind.item_types))}}}"
        case types.NamedTupleType():
            return f"array{{{', '.join(inner(field.type) for field in kind.fields)}}}"
        case types.DictType():
            key = name if (name := declared(kind.key_type)) in ("int", "string") else "array-key"
            return f"array<{key}, {inner(kind.value_type)}>"
        case types.DateTimeType() | types.DateType():
            return "string" if is_result else f"{DATE}|string" if depth else DATE
        case types.FloatType() if is_result:
            return "float|int"  # JSON has 2 for 2.0
    name = declared(kind) or ("null" if isinstance(kind, types.NoneType) else "mixed")
    return "array<mixed>" if name == "array" else name


def _fields(kind: types.Type, is_result: bool) -> list[tuple[str, types.Type, bool]] | None:
    """Of a record or a model: each key, its kind, and whether it is always there."""
    if isinstance(kind, kinds.RECORDS) and not getattr(kind, "array_like", False):
        is_whole = is_result and isinstance(kind, types.DataclassType)
        optional = {field.encode_name for field in kind.fields if not (field.required or is_whole)}
        found = kinds.record_fields(kind).kinds
        return [(key, one, key not in optional) for key, one in found.items()]
    if isinstance(kind, types.CustomType) and kinds.is_model(kind):
        model, known = vars(kind.cls).get("__pydantic_fields__"), kinds.model_fields(kind.cls)
        if model and known and "root" not in model:
            keys = {field.alias or name: field.is_required() for name, field in model.items()}
            return [(k, known.kinds.get(k, kinds.ANY), is_result or due) for k, due in keys.items()]
    return None


def _names(kind: types.Type) -> set[str]:
    if (values := _values(kind)) is not None:
        return {name for value in values for name in _names(types.type_info(type(value)))}
    return {next((name for known, name in _DECLARED.items() if isinstance(kind, known)), "")}


def _values(kind: types.Type) -> list[object] | None:
    if isinstance(kind, types.EnumType):
        return [member.value for member in kind.cls]
    return list(kind.values) if isinstance(kind, types.LiteralType) else None


def _literal(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}'" if _SAFE_TEXT.fullmatch(value) else "string"
    if isinstance(value, int):
        return str(value).lower()
    return "null" if value is None else declared(types.type_info(type(value))) or "mixed"


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else f"'{key}'"
