"""Turning a Lua file into a script that Redis can run.

A file declares its arguments and its reply in its opening comment:

    -- args:
    --   queue               text, which the script reads as `args.queue`
    --   first:number        also `:flag`
    --   payloads[]          a list
    --   jobs[queue, raw]    a list of rows, which Python gives as tuples
    -- reply:
    --   count               one name: the value itself; several: `return {count = 1, ...}`

Before its code come those definitions of `lua/lib/` that it uses. `keys.queue(name)` and constants
such as `Verdict.DONE` are replaced in the text, so that they cost nothing when the script runs.
`rarely().name(...)` calls a function that is defined only then, which keeps the hot path short.
"""

import functools
import re
from collections import namedtuple
from collections.abc import Mapping
from importlib import resources
from typing import Any

from pyresque.store.constants import LUA_VALUES
from pyresque.store.keys import Keys
from pyresque.wire.records import digest

Argument = bytes | str | int | float

_SECTION = r"^-- {}:\n((?:--   .*\n)+)"
_DECLARATION = re.compile(r"^--   (\w+)(?::(number|flag)|(\[[^]]*\]))?", re.MULTILINE)
_COMMENT = re.compile(r"(^| +)--( .*)?$", re.MULTILINE)
_KEY = re.compile(r"(?<![\w.])keys\.(\w+)(?:\(([\w.'[\]]+)\))?")
_ARGUMENT = re.compile(r"(?<![\w.])args\.(\w+)")
_CONSTANT = re.compile(r"\b[A-Z][a-z]\w+\.[A-Z_]+\b")
_NAME = re.compile(r"'[^'\n]*'|(?<!\w)(?<!\w\.)([A-Za-z_]\w*)")
_RARELY = re.compile(r"\brarely\(\)\.(\w+)")
_CONVERSIONS = {"": "{}", "number": "tonumber({})", "flag": "{} == '1'"}

_LUA = resources.files("pyresque.store") / "lua"
# Read at once, so that an upgrade on disk cannot mix two releases. `base.lua` comes first.
_LIBRARY_FILES = {
    file.name: file.read_text(encoding="utf-8")
    for file in sorted(
        (_LUA / "lib").iterdir(),
        key=lambda file: (file.name != "base.lua", file.name),
    )
}
_scripts: list["Script"] = []


class Script:
    def __init__(self, name: str) -> None:
        text = (_LUA / f"{name}.lua").read_text(encoding="utf-8")
        declared = _declarations(text, "args")
        self._scalars = {name: kind for name, kind, columns in declared if not columns}
        self._lists = {
            name: re.findall(r"\w+", columns) for name, _, columns in declared if columns
        }
        self._arity = len(declared)
        self._flags = [at for at, kind in enumerate(self._scalars.values()) if kind == "flag"]
        fields = [field for field, _, _ in _declarations(text, "reply")]
        self._reply: Any = namedtuple("Reply", fields) if len(fields) > 1 else None
        self._text = text
        _scripts.append(self)

    @functools.cached_property
    def source(self) -> bytes:
        """Put together when it is first needed, as most processes use only a few scripts."""
        body = _ARGUMENT.sub(r"args_\1", _expand(self._text))  # variables cost less than a table
        library = _library_for(body)
        body = "\n".join([*self._argument_reader("args" in _NAME.findall(body)), body])
        if self._reply:  # Redis drops a table's named fields, and ends a list at its first nil
            values = ", ".join(f"reply.{field} or false" for field in self._reply._fields)
            body = f"local reply = (function()\n{body}\nend)()\nreturn {{{values}}}"
        return "\n".join([*library, body]).encode()

    @functools.cached_property
    def sha(self) -> bytes:
        return digest(self.source).encode()

    def to_argv(self, args: Mapping[str, Any]) -> list[Argument]:
        """The single values, and then each list as its length and its values."""
        if len(args) != self._arity:
            raise TypeError(f"Expected {[*self._scalars, *self._lists]}, not {list(args)}.")
        argv = list(map(args.__getitem__, self._scalars))
        for at in self._flags:
            argv[at] = int(argv[at])
        for name, columns in self._lists.items():
            values = args[name]
            argv.append(b"%d" % len(values))
            if columns:
                for row in values:
                    argv += row
            else:
                argv += values
        return argv

    def parse_reply(self, reply: Any) -> Any:
        return self._reply._make(reply) if self._reply else reply

    def _argument_reader(self, needs_table: bool) -> list[str]:
        lines = [
            f"local args_{name} = {_CONVERSIONS[kind].format(f'ARGV[{at}]')}"
            for at, (name, kind) in enumerate(self._scalars.items(), 1)
        ] + [f"local args_{name} = {{nil}}" for name in self._lists]
        lines.append(f"do local at = {len(self._scalars)}")
        for name, columns in self._lists.items():
            row = ", ".join(f"{column} = ARGV[at + {n}]" for n, column in enumerate(columns, 1))
            value = f"{{{row}}}" if columns else "ARGV[at + 1]"
            lines.append(
                f"at = at + 1; for i = 1, tonumber(ARGV[at]) do "
                f"args_{name}[i] = {value}; at = at + {len(columns) or 1} end"
            )
        fields = ", ".join(f"{name} = args_{name}" for name in (*self._scalars, *self._lists))
        return [*lines, "end", *([f"local args = {{{fields}}}"] if needs_table else [])]


def prepare_all() -> list[bytes]:
    """Before many forks, each of which would otherwise do it again. Returns their digests."""
    return [script.sha for script in _scripts]


def _declarations(text: str, section: str) -> list[tuple[str, str, str]]:
    found = re.search(_SECTION.format(section), text, re.MULTILINE)
    return _DECLARATION.findall(found[1]) if found else []


def _expand(text: str) -> str:
    def spell_key(found: re.Match[str]) -> str:
        start, is_family, end = vars(Keys)[found[1]].template.partition("{}")
        if bool(is_family) != bool(found[2]):
            raise SyntaxError(f"keys.{found[1]} takes {'one plain name' if is_family else 'none'}.")
        parts = ("namespace", repr(start), found[2], end and repr(end))
        return f"({' .. '.join(filter(None, parts))})"

    code = _CONSTANT.sub(lambda found: LUA_VALUES[found[0]], _COMMENT.sub("", text))
    return re.sub(r"\n+", "\n", _KEY.sub(spell_key, code)).strip()


@functools.cache
def _library() -> dict[str, str]:
    """Each top-level definition by its name, the values of `base.lua` first."""
    definitions = {}
    for name, text in _LIBRARY_FILES.items():
        for code in re.split(r"\n(?=local )", _expand(text)):
            if not (named := re.match(r"local (?:function )?(\w+)(?:\(| =)", code)):
                raise SyntaxError(f"{name}: define one name at a time, not {code[:40]!r}.")
            definitions[named[1]] = code
    return definitions


def _library_for(body: str) -> list[str]:
    """Redis evaluates every definition anew on each call, so a script gets only what it uses."""
    always = _used_by(body)
    source = "\n".join([body, *(_library()[name] for name in always)])
    if not (entry_points := sorted(set(_RARELY.findall(source)))):
        return _definitions(always)
    on_demand = _used_by(" ".join(entry_points), also_rarely=True) - always
    table = ", ".join(f"{name} = {name}" for name in entry_points)
    return [
        "local rarely, rare_functions",
        *_definitions(always),
        "function rarely() if not rare_functions then",
        *(_RARELY.sub(r"\1", code) for code in _definitions(on_demand)),
        f"rare_functions = {{{table}}} end return rare_functions end",
    ]


def _used_by(code: str, *, also_rarely: bool = False) -> set[str]:
    library, used, unread = _library(), set[str](), [code]
    while unread:
        new = _names_in(unread.pop(), also_rarely) - used
        used |= new
        unread += [library[name] for name in new]
    return used


@functools.cache
def _names_in(code: str, also_rarely: bool) -> set[str]:
    return _library().keys() & _NAME.findall(_RARELY.sub(r"\1" if also_rarely else "", code))


def _definitions(names: set[str]) -> list[str]:
    ordered = {name: code for name, code in _library().items() if name in names}
    functions = {name: code for name, code in ordered.items() if code.startswith("local function")}
    return [
        *(code for name, code in ordered.items() if name not in functions),
        *(f"local {name}" for name in functions),  # declared first, so that any can call any other
        *(code.removeprefix("local ") for code in functions.values()),
    ]
