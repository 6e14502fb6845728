"""Annotations in msgspec's terms, with the fields of records and of Pydantic models."""

import dataclasses
import functools
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from msgspec import inspect as types

from pyresque.jobs.arguments.names import Names

ANY = types.AnyType()
SEQUENCES = (types.CollectionType, types.TupleType, types.NamedTupleType)
RECORDS = (types.StructType, types.DataclassType, types.TypedDictType)
Record = types.StructType | types.DataclassType | types.TypedDictType


class Fields:
    """The keys that a record takes, each with its kind."""

    def __init__(self, kinds: dict[str, types.Type], *, keeps_others: bool = False) -> None:
        self.kinds = kinds
        self.names = Names(kinds)
        self.keeps_others = keeps_others


_record_fields: dict[object, Fields] = {}


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType)


def options_of(kind: types.Type) -> list[types.Type]:
    if isinstance(kind, types.Metadata):
        return options_of(kind.type)
    if isinstance(kind, types.UnionType):
        return [option for member in kind.types for option in options_of(member)]
    return [kind]


def is_model(kind: types.Type) -> bool:
    return isinstance(kind, types.CustomType) and hasattr(kind.cls, "model_validate")


@functools.cache
def validator_of(record: Any) -> Callable[[object], object] | None:
    """What builds a Pydantic dataclass, which msgspec would take for a plain one."""
    if "__pydantic_decorators__" not in vars(get_origin(record) or record):
        return None
    import pydantic

    # Its annotations may name classes defined after it.
    pydantic.dataclasses.rebuild_dataclass(get_origin(record) or record, raise_errors=False)
    return pydantic.TypeAdapter(record).validate_python


def is_plain(kind: types.Type) -> bool:
    """Whether any value that msgspec's strict mode accepts for it is exactly what was sent."""
    match kind:
        case types.UnionType(types=options):
            return all(map(is_plain, options))
        case types.CollectionType(item_type=item):
            return is_plain(item)
        case types.DictType(key_type=key, value_type=item):
            return is_plain(key) and is_plain(item)
    scalars = (types.NoneType, types.BoolType, types.IntType, types.FloatType, types.StrType)
    return isinstance(kind, (types.AnyType, *scalars))


def record_fields(record: Record) -> Fields:
    if record.cls not in _record_fields:
        kinds = {field.encode_name: field.type for field in record.fields}
        if isinstance(record, types.StructType) and record.tag_field and record.tag is not None:
            kinds[record.tag_field] = types.LiteralType((record.tag,))
        _record_fields[record.cls] = Fields(kinds)
    return _record_fields[record.cls]


@functools.cache
def model_fields(model: Any) -> Fields | None:
    """None for a model that reads its own input. A field that does so has the kind `ANY`."""
    decorators = getattr(model, "__pydantic_decorators__", None)
    if decorators is None or any(map(_reads_input, decorators.model_validators.values())):
        return None
    validators = filter(_reads_input, decorators.field_validators.values())
    self_read = {name for validator in validators for name in validator.info.fields}
    self_read |= {name for old in decorators.validators.values() for name in old.info.fields}
    if dataclasses.is_dataclass(model):
        config, fields = vars(model)["__pydantic_config__"], vars(model)["__pydantic_fields__"]
    else:
        model.model_rebuild(raise_errors=False)  # its annotations may name classes defined after it
        config, fields = model.model_config, model.model_fields
    kinds: dict[str, types.Type] = {}
    for name, field in fields.items():
        is_self_read = not self_read.isdisjoint((name, "*"))
        kind = ANY if is_self_read else _field_kind(field.annotation, *field.metadata)
        alias = field.validation_alias or name
        for choice in getattr(alias, "choices", [alias]):
            kinds |= {choice: kind} if isinstance(choice, str) else {choice.path[0]: ANY}
        if config.get("populate_by_name") or config.get("validate_by_name"):
            kinds[name] = kind
    return Fields(kinds, keeps_others=config.get("extra") == "allow")


def has_field(kind: Any, key: str) -> bool:
    if isinstance(kind, RECORDS):
        return key in record_fields(kind).names
    return is_model(kind) and key in Names(kind.cls.model_fields)


def _reads_input(validator: Any) -> bool:
    return bool(validator.info.mode != "after")


def _field_kind(annotation: Any, *metadata: object) -> types.Type:
    """Pydantic allows unions, and marks in `Annotated`, that msgspec does not know."""
    for mark in metadata:
        name = type(mark).__name__
        if hasattr(mark, "__get_pydantic_core_schema__") and name != "AfterValidator":
            return ANY
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _field_kind(*members)
    if is_union(annotation):
        return types.UnionType(tuple(map(_field_kind, members)))
    if origin is list and members:
        return types.ListType(_field_kind(members[0]))
    if origin is dict and members:
        return types.DictType(_field_kind(members[0]), _field_kind(members[1]))
    try:
        kind = types.type_info(annotation)
    except TypeError:
        return ANY
    if isinstance(kind, types.CustomType) and not is_model(kind):
        is_datetime = kind.cls.__name__.endswith("Datetime")  # AwareDatetime and its like
        return types.DateTimeType() if is_datetime else ANY
    return kind
