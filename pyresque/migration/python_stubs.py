"""Drafting typed handlers from payloads. No value of theirs is copied, only names."""

import builtins
import keyword
import re
from collections.abc import Iterable
from typing import Any

from pyresque.display import counted
from pyresque.jobs.arguments.names import folded, is_index
from pyresque.migration.php_stubs import Stubs
from pyresque.migration.samples import Sample
from pyresque.wire.payload import Arguments, class_key
from pyresque.wire.trace_context import without_trace

_MOST_PARAMETERS = 50  # beyond that the keys are data, such as ids
_WIDTH = 100
_DEEPEST = 3
_DOCSTRING = (
    '"""Drafted by `pyresque stubs python`. The types are those seen, and may be too narrow."""\n'
)


class Shape:
    """The annotation that fits every value seen."""

    def __init__(self, depth: int = 0) -> None:
        self.count = 0
        self._depth = depth
        self._kinds: set[str] = set()
        self._inner: dict[str, Shape] = {}

    def add(self, value: Any) -> None:
        self.count += 1
        kind = "None" if value is None else type(value).__name__
        if kind == "dict" and value.keys() == {"date", "timezone_type", "timezone"}:
            kind = "datetime"
        self._kinds.add(kind)
        if kind in ("list", "dict") and self._depth < _DEEPEST:
            for item in value.values() if kind == "dict" else value:
                self._inner.setdefault(kind, Shape(self._depth + 1)).add(item)

    def annotation(self, *, is_optional: bool = False) -> str:
        kinds = self._kinds - {"None"}
        if "float" in kinds:
            kinds.discard("int")
        if "dict" in kinds and "list" not in self._inner and self._depth < _DEEPEST:
            kinds.discard("list")  # PHP's empty map
        if not kinds or ("datetime" in kinds and len(kinds) > 1):
            return "Any"
        names = [self._annotation_of(kind) for kind in sorted(kinds)]
        if is_optional or "None" in self._kinds:
            names = [*names, "None"]
        return " | ".join(names)

    def _annotation_of(self, kind: str) -> str:
        inner = self._inner[kind].annotation() if kind in self._inner else "Any"
        return {"list": f"list[{inner}]", "dict": f"dict[str, {inner}]"}.get(kind, kind)


class _Draft:
    def __init__(self, name: str, queue: str) -> None:
        self.name, self.queue, self.count = name, queue, 0
        self._named: dict[str, tuple[str, Shape]] = {}
        """By folded key, as all its spellings bind to one parameter."""
        self._unnamed: set[str] = set()
        """Folded keys that must stay in `**others`."""
        self._positional = Shape()

    def add(self, args: Arguments) -> None:
        self.count += 1
        if isinstance(args, list):
            for value in args:
                self._positional.add(value)
            return
        seen = set()
        for key, value in args.items():
            if is_index(key):
                self._positional.add(value)
                continue
            group = folded(key)
            if group not in self._named and group not in self._unnamed:
                if (name := _parameter_name(key)) and len(self._named) < _MOST_PARAMETERS:
                    self._named[group] = name, Shape()
                else:
                    self._unnamed.add(group)
            if group in seen:  # two spellings in one payload cannot share a parameter
                self._named.pop(group, None)
                self._unnamed.add(group)
            seen.add(group)
            if group in self._named:
                self._named[group][1].add(value)

    def parameters(self) -> list[str]:
        named = sorted(self._named.values(), key=lambda item: item[1].count < self.count)
        parameters = [
            f"{key}: {shape.annotation()}"
            if shape.count == self.count
            else f"{key}: {shape.annotation(is_optional=True)} = None"
            for key, shape in named
        ]
        taken = {name for name, _ in named}
        if self._positional.count:
            parameters.insert(0, f"*{_unused('args', taken)}: {self._positional.annotation()}")
        if self._unnamed:
            parameters.append(f"**{_unused('others', taken)}: Any")
        return parameters


def generate(samples: Iterable[Sample], only: Iterable[str] = ()) -> Stubs:
    wanted = set(map(class_key, only))
    drafts: dict[str, _Draft] = {}
    for sample in samples:
        if (payload := sample.payload) is not None:
            key = class_key(payload.class_name)
            if not wanted or key in wanted:
                draft = drafts.setdefault(key, _Draft(payload.class_name, sample.queue))
                draft.add(without_trace(payload.args))

    possible = [drafts[key] for key in sorted(drafts) if key.isprintable()]
    taken = {*dir(builtins), *keyword.kwlist, "job", "datetime"}
    code = "\n\n".join(_function(draft, taken) for draft in possible)
    hints = " ".join(parameter for draft in possible for parameter in draft.parameters())
    imports = [
        f"from {module} import {name}\n"
        for module, name in (("datetime", "datetime"), ("typing", "Any"))
        if re.search(rf"\b{name}\b(?!:)", hints)
    ]
    head = "\n".join(filter(None, [_DOCSTRING, "".join(imports), "from pyresque import job\n"]))
    return Stubs(
        f"{head}\n\n{code}",
        [draft.name for draft in possible],
        [draft.name for draft in drafts.values() if draft not in possible],
    )


def _function(draft: _Draft, taken: set[str]) -> str:
    name = _snake_case(draft.name.split("\\")[-1])[:60]
    name = _unused(name if name[:1].isalpha() else f"job_{name}", taken)
    parameters = draft.parameters()
    head = f"def {name}({', '.join(parameters)}) -> None:"
    if len(head) > _WIDTH:
        head = "\n".join([f"def {name}(", *(f"    {one}," for one in parameters), ") -> None:"])
    return (
        f"@job({_string(draft.name)}, queue={_string(draft.queue)})\n{head}\n"
        f"    raise NotImplementedError  # drafted from {counted(draft.count, 'payload')}\n"
    )


def _string(text: str) -> str:
    if re.fullmatch(r"[\w\\:. -]*\w", text, re.ASCII):
        return f'r"{text}"' if "\\" in text else f'"{text}"'
    return ascii(text)


def _snake_case(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)).lower()


def _parameter_name(key: str) -> str | None:
    """The name that binds `key`, in Python's style if it can be."""
    spellings = (key, _snake_case(key)) if key.islower() else (_snake_case(key), key)
    return next((one for one in spellings if _is_name(one) and folded(one) == folded(key)), None)


def _is_name(key: str) -> bool:
    """Python would fold some letters outside ASCII into others."""
    return key.isascii() and key.isidentifier() and key not in (*keyword.kwlist, "__debug__")


def _unused(name: str, taken: set[str]) -> str:
    chosen, number = name, 1
    while chosen in taken:
        number += 1
        chosen = f"{name}_{number}"
    taken.add(chosen)
    return chosen
