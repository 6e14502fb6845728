"""Fitting a payload's arguments to a function's parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, get_type_hints

import msgspec

from pyresque.errors import ArgumentError
from pyresque.jobs.coercion import Coercion, coercion_for
from pyresque.wire.payload import Arguments

Call = tuple[Sequence[Any], Mapping[str, Any]]
_READY_TYPES = (int, float, str, bool)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Binder:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.signature = inspect.signature(function)
        self.coercions: dict[str, Coercion] = {}
        self._ready_types: dict[str, type] = {}
        """Where every argument has its type here, the map is passed on as it is."""
        self._rest: str | None = None
        self._rest_by_name: str | None = None
        self._named: list[Parameter] = []
        for parameter in self.signature.parameters.values():
            if parameter.annotation is not Parameter.empty:
                annotation = _annotation(function, parameter)
                self.coercions[parameter.name] = coercion_for(annotation)
                if annotation in _READY_TYPES and parameter.kind in _BY_NAME:
                    self._ready_types[parameter.name] = annotation
            if parameter.kind is Parameter.VAR_POSITIONAL:
                self._rest = parameter.name
            elif parameter.kind is Parameter.VAR_KEYWORD:
                self._rest_by_name = parameter.name
            else:
                self._named.append(parameter)
        self._names = [parameter.name for parameter in self._named]
        self._required = [p.name for p in self._named if p.default is Parameter.empty]
        self._required_names = set(self._required)
        self._nullable = {p.name for p in self._named if p.default is None}
        self._by_position = [p for p in self._named if p.kind is not Parameter.KEYWORD_ONLY]
        self._only_by_position = [p for p in self._named if p.kind is Parameter.POSITIONAL_ONLY]

    def bind(self, args: Arguments) -> Call:
        """A map binds by name and a list by position."""
        if not isinstance(args, dict):
            return self._bind_list(args)
        for name, value in args.items():
            if self._ready_types.get(name) is not type(value):
                return self._bind_map(args)
        return ((), args) if args.keys() >= self._required_names else self._bind_map(args)

    def named(self, args: Arguments) -> dict[str, Any]:
        """The bound arguments by name, defaults included."""
        positional, keywords = self.bind(args)
        bound = self.signature.bind(*positional, **keywords)
        bound.apply_defaults()
        return {**bound.arguments, **keywords}

    def unbind(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
        """The arguments of a call as they are sent: a map, which PHP can read by name."""
        self.signature.bind(*positional, **keywords)
        if len(positional) <= len(self._by_position):
            return {**dict(zip(self._names, positional, strict=False)), **keywords}
        if keywords:
            raise TypeError(f"A payload cannot hold both *{self._rest} and keyword arguments.")
        return list(positional)

    def _bind_map(self, args: dict[str, Any]) -> Call:
        values = {name: self._coerce(name, args[name]) for name in self._names if name in args}
        if self._rest_by_name:
            for name in args.keys() - values.keys():
                values[name] = self._coerce(self._rest_by_name, args[name])
            values = {name: values[name] for name in args}
        elif not values:
            if self._takes_whole(lambda coercion: coercion.takes_map):
                return self._call({self._names[0]: self._coerce(self._names[0], args)})
            if all(map(str.isdecimal, args)):
                return self._bind_list(list(args.values()))  # a list with gaps
        return self._call(values)

    def _bind_list(self, args: list[Any]) -> Call:
        room = len(self._by_position)
        if len(self._names) == 1 and not self._rest:
            is_one_list = len(args) == 1 and type(args[0]) in (list, dict)
            if len(args) > 1 or (not is_one_list and self._takes_whole(lambda c: c.takes_list)):
                return self._call({self._names[0]: self._coerce(self._names[0], args)})
        if len(args) > room and self._rest:
            names = self._names[:room] + [self._rest] * (len(args) - room)
            self._require(names)
            return list(map(self._coerce, names, args)), {}
        if self._rest_by_name and not (self._names or self._rest):
            return self._bind_map({str(index): value for index, value in enumerate(args)})
        if self._names and len(args) > len(self._names):
            raise ArgumentError(f"Got {len(args)} arguments for {', '.join(self._names)}.")
        return self._call({n: self._coerce(n, v) for n, v in zip(self._names, args, strict=False)})

    def _takes_whole(self, fits: Callable[[Coercion], bool]) -> bool:
        """Whether the one parameter is annotated to take all the arguments as one value."""
        coercion = self.coercions.get(self._names[0]) if len(self._names) == 1 else None
        return coercion is not None and bool(self._required) and fits(coercion)

    def _call(self, values: dict[str, Any]) -> Call:
        self._require(values)
        if not self._only_by_position:
            return (), values
        return [values.pop(p.name, p.default) for p in self._only_by_position], values

    def _require(self, given: Sequence[str] | Mapping[str, Any]) -> None:
        for name in self._required:
            if name not in given:
                raise ArgumentError(f"Argument {name!r} is missing.")

    def _coerce(self, name: str, value: object) -> object:
        if value is None and name in self._nullable:
            return None
        coercion = self.coercions.get(name)
        try:
            return coercion(value) if coercion else value
        except msgspec.ValidationError as error:
            raise ArgumentError(f"Argument {name!r} does not fit: {error}.") from None


def _annotation(function: Callable[..., Any], parameter: Parameter) -> Any:
    """Resolved one at a time, as others may name things imported only for type checkers."""
    alone = SimpleNamespace(__annotations__={"it": parameter.annotation})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    # With locals of its own, typing does not reuse what the name meant in another module.
    return get_type_hints(alone, names, {}, include_extras=True)["it"]
