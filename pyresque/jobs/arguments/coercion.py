"""Giving an argument its annotated type, allowing for how loosely PHP types things."""

from collections.abc import Callable, Iterable
from types import GenericAlias
from typing import Any, get_args, get_origin

import msgspec
from msgspec import inspect as types

from pyresque.jobs.arguments import kinds
from pyresque.jobs.arguments.loosening import Ignored, loosened, readings
from pyresque.jobs.arguments.scalars import Mismatch


def coercion_for(annotation: Any) -> "Coercion":
    try:
        return Coercion(annotation)
    except TypeError:
        if not kinds.is_union(annotation):
            raise
        return _Either(get_args(annotation))


class Coercion:
    def __init__(self, annotation: Any) -> None:
        if get_origin(annotation) is Iterable:  # msgspec takes it for a class of the app's
            annotation = GenericAlias(list, get_args(annotation) or Any)
        self._annotation = annotation
        self.kind = types.type_info(annotation)
        self._is_plain = kinds.is_plain(self.kind)

    @property
    def takes_list(self) -> bool:
        return any(isinstance(kind, kinds.SEQUENCES) for kind in kinds.options_of(self.kind))

    @property
    def takes_map(self) -> bool:
        return any(
            isinstance(kind, (types.DictType, *kinds.RECORDS)) or kinds.is_model(kind)
            for kind in kinds.options_of(self.kind)
        )

    def has_field(self, key: str) -> bool:
        return any(kinds.has_field(kind, key) for kind in kinds.options_of(self.kind))

    def __call__(self, value: object, ignored: Ignored) -> object:
        """Raises `Mismatch` if the value does not fit."""
        if type(value) is self._annotation:
            return value
        if self._is_plain:
            try:
                return msgspec.convert(value, self._annotation)
            except msgspec.ValidationError:
                pass
        return self.build(loosened(value, self.kind, ignored))

    def build(self, value: object) -> object:
        try:
            return msgspec.convert(value, self._annotation, dec_hook=_construct)
        except msgspec.ValidationError as error:
            raise Mismatch(str(error)) from None


class _Either(Coercion):
    """A union whose members msgspec cannot tell apart, such as `str | Path`."""

    def __init__(self, members: tuple[Any, ...]) -> None:
        self._options = list(map(Coercion, members))
        self._kinds = tuple(option.kind for option in self._options)
        self.kind = types.UnionType(self._kinds)

    def __call__(self, value: object, ignored: Ignored) -> object:
        errors = []
        for index, reading, unused in readings(value, self._kinds):
            try:
                result = self._options[index].build(reading)
            except Mismatch as error:
                errors.append(error)
            else:
                ignored += unused
                return result
        raise errors[0]


def _construct(kind: type, value: object) -> object:
    """Types that msgspec does not know, such as Path or a Pydantic model."""
    build: Callable[[object], object] = getattr(kind, "model_validate", kind)
    return value if isinstance(value, kind) else build(value)
