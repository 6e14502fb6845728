"""Fitting a payload's arguments to a function's parameters."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from types import MethodType, SimpleNamespace
from typing import Any, get_type_hints

from pyresque.errors import ArgumentError
from pyresque.jobs.arguments.coercion import Coercion, coercion_for
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.arguments.names import NameClash, Names, is_index
from pyresque.jobs.arguments.scalars import Mismatch
from pyresque.wire.payload import Arguments, Positional
from pyresque.wire.trace_context import without_trace

if sys.version_info >= (3, 14):
    from annotationlib import Format

Call = tuple[Sequence[Any], Mapping[str, Any]]
_READY_TYPES = (int, float, str, bool)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Binder:
    def __init__(
        self, function: Callable[..., Any], on_ignored: Callable[[Ignored], None] | None = None
    ) -> None:
        self.signature = signature_of(function)
        self.coercions: dict[str, Coercion] = {}
        self._on_ignored = on_ignored
        self._ready_types: dict[str, type] = {}
        """Where every argument has its type here, the map is passed on as it is."""
        self._rest: str | None = None
        self._rest_by_name: str | None = None
        named: list[Parameter] = []
        for parameter in self.signature.parameters.values():
            if parameter.annotation is not Parameter.empty:
                annotation = annotation_of(function, parameter)
                self.coercions[parameter.name] = coercion_for(annotation)
                if annotation in _READY_TYPES and parameter.kind in _BY_NAME:
                    self._ready_types[parameter.name] = annotation
            if parameter.kind is Parameter.VAR_POSITIONAL:
                self._rest = parameter.name
            elif parameter.kind is Parameter.VAR_KEYWORD:
                self._rest_by_name = parameter.name
            else:
                named.append(parameter)
        self._names = Names(parameter.name for parameter in named)
        self._required = [p.name for p in named if p.default is Parameter.empty]
        self._required_names = set(self._required)
        self._nullable = {p.name for p in named if p.default is None}
        self._by_position = [p for p in named if p.kind is not Parameter.KEYWORD_ONLY]
        self.position_names = [p.name for p in self._by_position]
        self._only_by_position = [p for p in named if p.kind is Parameter.POSITIONAL_ONLY]
        self._is_untyped = not (self.coercions or self._only_by_position)

        # A function's only parameter may stand for all the arguments.
        self._only = named[0].name if len(named) == 1 and not self._rest else ""
        only = self.coercions.get(self._only)
        self._takes_list = bool(only and only.takes_list)
        self._takes_map = bool(only and only.takes_map and not self._rest_by_name)

    def bind(self, args: Arguments) -> Call:
        """Keys bind by name. A list, and numbered keys, bind by index."""
        if isinstance(args, dict):
            for name, value in args.items():
                if self._ready_types.get(name) is not type(value):
                    break
            else:
                if args.keys() >= self._required_names:
                    return (), args
            if self._is_untyped and self._required_names <= args.keys() <= self._names.exact:
                return (), args
        ignored: Ignored = []
        call = self._bind(args, ignored)
        if ignored and self._on_ignored:
            self._on_ignored(ignored)
        return call

    def named(self, args: Arguments, ignored: Ignored | None = None) -> dict[str, Any]:
        """The bound arguments by name, defaults included."""
        positional, keywords = self._bind(args, [] if ignored is None else ignored)
        bound = self.signature.bind(*positional, **keywords)
        bound.apply_defaults()
        return {**bound.arguments, **keywords}

    def unbind(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
        """The arguments of a call as they are sent: a map, which PHP can read by name."""
        self.signature.bind(*positional, **keywords)
        if len(positional) <= len(self._by_position):
            return {**dict(zip(self.position_names, positional, strict=False)), **keywords}
        if keywords:
            raise TypeError(f"A payload cannot hold both *{self._rest} and keyword arguments.")
        return list(positional)

    def takes_key(self, key: str) -> bool:
        """Whether a parameter has this name, or a field of the record that takes the whole map."""
        return key in self._names or (self._takes_map and self.coercions[self._only].has_field(key))

    def _bind(self, args: Arguments, ignored: Ignored) -> Call:
        if isinstance(args, dict) and "traceparent" in args:
            args = without_trace(args, self.takes_key)
        if not args:
            if self._required and (self._takes_list or self._takes_map):
                return self._bind_whole({} if self._takes_map else [], {}, ignored)
            return self._call({}, ignored)
        if isinstance(args, list):
            if not self._only and len(args) <= len(self._by_position):
                return self._call(dict(zip(self.position_names, args, strict=False)), ignored)
            return self._bind_keys({str(at): item for at, item in enumerate(args)}, args, ignored)
        if args.keys() <= self._names.exact:
            return self._call(args, ignored)
        return self._bind_keys(args, args, ignored)

    def _bind_keys(self, args: dict[str, Any], sent: Arguments, ignored: Ignored) -> Call:
        numbered = {key: value for key, value in args.items() if is_index(key)}
        try:
            keys = self._names.keys_for(key for key in args if key not in numbered)
        except NameClash as clash:
            raise ArgumentError(f"{clash}.") from None
        values = {name: args[key] for name, key in keys.items()}
        used = {*keys.values(), *numbered}
        others = {key: value for key, value in args.items() if key not in used}

        rest: list[Any] = []
        if self._only and not values:
            if self._takes_map and (others or not self._takes_list):
                return self._bind_whole(args if others else _as_sent(numbered), {}, ignored)
            if self._takes_list and numbered:
                return self._bind_whole(_as_sent(numbered), others, ignored)
            if numbered and self._only not in self.coercions and type(sent) is not Positional:
                raise ArgumentError(
                    f"Argument {self._only!r} could be the whole list that was sent, or its first "
                    "item. Annotate it as a list, or with the type of one item."
                )
        for key in sorted(numbered, key=int):
            index, value = int(key), numbered[key]
            name = self.position_names[index] if index < len(self._by_position) else None
            if name and name not in values:
                values[name] = value
            elif not name and self._rest:
                rest.append(value)
            elif self._rest_by_name and (keys or not self._by_position):
                others[key] = value
            elif name and values[name] != value:  # a database row may have each column both ways
                raise ArgumentError(f"The keys {keys[name]!r} and {key!r} both mean {name!r}.")
            elif keys or not self._names.exact:
                others[key] = value
            else:
                raise self._too_many(numbered)
        return self._call(values, ignored, rest, others)

    def _bind_whole(self, whole: Arguments, others: dict[str, Any], ignored: Ignored) -> Call:
        """A list of one item is the only parameter's value, or else holds it by position."""
        candidates = [whole]
        match whole:
            case [item] if type(item) in (list, dict) or not self._takes_list:
                candidates.insert(0, item)
        fitting, errors = [], []
        for candidate in candidates:
            unused: Ignored = []
            try:
                fitting.append((self._call({self._only: candidate}, unused, (), others), unused))
            except ArgumentError as error:
                errors.append(error)
        if not fitting:
            raise errors[-1] if self._takes_list else errors[0]
        if len(fitting) > 1 and self._takes_list:
            raise ArgumentError(
                f"Argument {self._only!r} could be the whole list that was sent, or its only "
                "item. Annotate the type of its items, or send it by name."
            )
        call, unused = fitting[0]
        ignored += unused
        return call

    def _call(
        self,
        sent: dict[str, Any],
        ignored: Ignored,
        rest: Sequence[Any] = (),
        others: Mapping[str, Any] | None = None,
    ) -> Call:
        if not sent.keys() >= self._required_names:
            raise self._missing(sent, others or {})
        values = dict(sent)
        for name, value in sent.items():
            if self._ready_types.get(name) is not type(value):
                values[name] = self._coerce(name, value, ignored)
        positional = []
        if rest or self._only_by_position:
            parameters = self._by_position if rest else self._only_by_position
            positional = [values.pop(p.name, p.default) for p in parameters]
            positional += [self._coerce(str(self._rest), value, ignored) for value in rest]
        if others and self._rest_by_name:
            for key, value in others.items():
                values[key] = self._coerce(self._rest_by_name, value, ignored)
        elif others:
            ignored += others
        return positional, values

    def _coerce(self, name: str, value: object, ignored: Ignored) -> object:
        coercion = self.coercions.get(name)
        if coercion is None or (value is None and name in self._nullable):
            return value
        inner: Ignored = []
        try:
            result = coercion(value, inner)
        except Mismatch as error:
            raise ArgumentError(f"Argument {name!r} does not fit: {error}.") from None
        except RecursionError:
            raise ArgumentError(f"Argument {name!r} is nested too deeply.") from None
        if inner:
            ignored += [f"{name}.{key}" for key in inner]
        return result

    def _missing(self, sent: Mapping[str, Any], others: Mapping[str, Any]) -> ArgumentError:
        name = next(name for name in self._required if name not in sent)
        if others:
            keys = ", ".join(repr(key[:50]) for key in list(others)[:5])
            return ArgumentError(f"Argument {name!r} is missing. No parameter is named {keys}.")
        if name == self._only and name not in self.coercions:
            return ArgumentError(
                f"Argument {name!r} is missing. Annotate it as a list if it may be an empty one."
            )
        return ArgumentError(f"Argument {name!r} is missing.")

    def _too_many(self, numbered: Mapping[str, Any]) -> ArgumentError:
        names = ", ".join(self.position_names) or "keyword-only parameters"
        if (last := max(map(int, numbered))) >= len(numbered):
            return ArgumentError(
                f"Got the index {last} for {names}. Send array_values() to close a list's gaps."
            )
        hint = " Annotate it as a list to take them all." if self._only else ""
        return ArgumentError(f"Got {len(numbered)} arguments for {names}.{hint}")


def _as_sent(numbered: dict[str, Any]) -> Arguments:
    """As PHP would write these keys alone: a list if they count up from 0."""
    is_list = all(key == str(at) for at, key in enumerate(numbered))
    return list(numbered.values()) if is_list else numbered


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """That of the outermost wrapper which names all its parameters, or else of the function."""
    options: dict[str, Any] = {}
    if _names_its_parameters(wrapper := inspect.unwrap(function, stop=_has_own_signature)):
        is_bound = inspect.ismethod(function) and not inspect.ismethod(wrapper)
        function = MethodType(wrapper, function.__self__) if is_bound else wrapper  # type: ignore[attr-defined]
        options["follow_wrapped"] = False
    if sys.version_info >= (3, 14):
        # Otherwise every annotation is evaluated here, also those that only a type checker reads.
        options["annotation_format"] = Format.FORWARDREF
    return inspect.signature(function, **options)


def _has_own_signature(function: Callable[..., Any]) -> bool:
    return hasattr(function, "__signature__") or _names_its_parameters(function)


def _names_its_parameters(function: Callable[..., Any]) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)


def annotation_of(function: Callable[..., Any], parameter: Parameter) -> Any:
    """Resolved one at a time, as others may name things imported only for type checkers."""
    alone = SimpleNamespace(__annotations__={"it": parameter.annotation})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    # With locals of its own, typing does not reuse what the name meant in another module.
    return get_type_hints(alone, names, {}, include_extras=True)["it"]
