"""Turning a Lua file into a script that Redis can run.

A file declares its arguments and its reply in its opening comment:

    -- args:
    --   queue               text, which the script reads as `args.queue`
    --   first:number        also `:flag`
    --   payloads[]          a list
    --   jobs[queue, raw]    a list of rows, which Python gives as tuples
    -- reply:
    --   count               one name: the value itself; several: `return {count = 1, ...}`

`library.py` adds what it uses of `lua/lib/`.
"""

import functools
import re
from collections import namedtuple
from typing import Any

from pyresque.store.redis import library
from pyresque.wire.records import digest

Argument = bytes | str | int | float
Request = tuple["Script", list[Argument]]

_DECLARATION = re.compile(r"^--   (\w+)(?::(number|flag)|(\[[^]]*\]))?", re.MULTILINE)
_CONVERSIONS = {"": "ARGV[{}]", "number": "tonumber(ARGV[{}])", "flag": "ARGV[{}] == '1'"}

_scripts: list["Script"] = []


class Script:
    def __init__(self, name: str) -> None:
        self._text = library.read(name)
        declared = _declarations(self._text, "args")
        self._values = {name: kind for name, kind, columns in declared if not columns}
        self._flags = [at for at, kind in enumerate(self._values.values()) if kind == "flag"]
        self._lists = {
            name: re.findall(r"\w+", columns) for name, _, columns in declared if columns
        }
        self._count = len(declared)
        fields = [field for field, _, _ in _declarations(self._text, "reply")]
        self._reply: Any = namedtuple("Reply", fields) if len(fields) > 1 else None
        _scripts.append(self)

    @functools.cached_property
    def source(self) -> bytes:
        """Put together when it is first needed, as most processes use only a few scripts."""
        code = f"{self._argument_reader()}\n{self._text}"
        if self._reply:  # Redis drops a table's named fields, and ends a list at its first nil
            values = ", ".join(f"reply.{field} or false" for field in self._reply._fields)
            code = f"local reply = (function()\n{code}\nend)()\nreturn {{{values}}}"
        return library.linked(code).encode()

    @functools.cached_property
    def sha(self) -> bytes:
        return digest(self.source).encode()

    def request(self, /, **args: Any) -> Request:
        """The single values come first, and then each list as its length and its values."""
        if len(args) != self._count:
            raise TypeError(f"Expected {[*self._values, *self._lists]}, not {list(args)}.")
        argv = list(map(args.__getitem__, self._values))
        for at in self._flags:
            argv[at] = b"1" if argv[at] else b"0"
        for name, columns in self._lists.items():
            argv.append(len(values := args[name]))
            for row in values if columns else (values,):
                argv += row
        return self, argv

    def parse_reply(self, reply: Any) -> Any:
        return self._reply._make(reply) if self._reply else reply

    def _argument_reader(self) -> str:
        """The Lua that undoes `request`."""
        fields = [
            f"{name} = {_CONVERSIONS[kind].format(at)}"
            for at, (name, kind) in enumerate(self._values.items(), 1)
        ] + [f"{name} = {{}}" for name in self._lists]
        lines = [f"local args, at = {{{', '.join(fields)}}}, {len(self._values)}"]
        for name, columns in self._lists.items():
            row = ", ".join(f"{column} = ARGV[at + {n}]" for n, column in enumerate(columns, 1))
            value = f"{{{row}}}" if columns else "ARGV[at + 1]"
            lines += [
                "at = at + 1",
                f"for i = 1, tonumber(ARGV[at]) do args.{name}[i], at = {value}, "
                f"at + {len(columns) or 1} end",
            ]
        return "\n".join(lines)


def prepare_all() -> list[bytes]:
    """Before many forks, each of which would otherwise do it again. Returns their digests."""
    return [script.sha for script in _scripts]


def _declarations(text: str, section: str) -> list[tuple[str, str, str]]:
    found = re.search(rf"^-- {section}:\n((?:--   .*\n)+)", text, re.MULTILINE)
    return _DECLARATION.findall(found[1]) if found else []
