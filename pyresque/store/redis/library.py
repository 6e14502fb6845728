"""Giving a script what it uses of `lua/lib/`, `keys.py` and `constants.py`.

Redis has no `require`, and evaluates a script whole on each call. So a script starts with just the
definitions that it needs, and `keys.queue(name)` and `Verdict.DONE` are spelt out in its text.
"""

import functools
import re
from importlib import resources

from pyresque.store.constants import LUA_VALUES
from pyresque.store.keys import Keys

_COMMENT = re.compile(r"(^| +)--( .*)?$", re.MULTILINE)
_KEY = re.compile(r"(?<![\w.])keys\.(\w+)(?:\(([\w.'[\]]+)\))?")
_CONSTANT = re.compile(r"\b[A-Z][a-z]\w+\.[A-Z_]+\b")
_NAME = re.compile(r"'[^'\n]*'|(?<!\w)(?<!\w\.)([A-Za-z_]\w*)")
"""A name that is not a field. It also matches strings, so as to skip the words in them."""

_FOLDER = resources.files("pyresque.store") / "lua"


def read(name: str) -> str:
    return (_FOLDER / f"{name}.lua").read_text(encoding="utf-8")


_NAMES = sorted(file.name.removesuffix(".lua") for file in (_FOLDER / "lib").iterdir())
# Read at once, so that an upgrade on disk cannot mix two releases. All others build on `base`.
_FILES = {name: read(f"lib/{name}") for name in ("base", *_NAMES)}


def linked(code: str) -> str:
    code, library = _spelt_out(code), _definitions()
    used, unread = set[str](), [code]
    while unread:
        new = (library.keys() & _NAME.findall(unread.pop())) - used
        used |= new
        unread += [library[name] for name in new]
    functions = [name for name in library if name in used and _is_function(library[name])]
    return "\n".join(
        [
            *(library[name] for name in library if name in used and name not in functions),
            "return (function()",  # Lua allows each function 200 locals, and 60 from outside it
            *(f"local {name}" for name in functions),  # so that any can call any other
            *(library[name].removeprefix("local ") for name in functions),
            code,
            "end)()",
        ]
    )


@functools.cache
def _definitions() -> dict[str, str]:
    """Each top-level definition of the library, by its name."""
    definitions = {}
    for file, text in _FILES.items():
        for code in re.split(r"\n(?=local )", _spelt_out(text)):
            if not (named := re.match(r"local (?:function )?(\w+)(?:\(| =)", code)):
                raise SyntaxError(f"{file}.lua: define one name at a time, not {code[:40]!r}.")
            definitions[named[1]] = code
    return definitions


def _is_function(definition: str) -> bool:
    return definition.startswith("local function")


def _spelt_out(text: str) -> str:
    code = _CONSTANT.sub(lambda found: LUA_VALUES[found[0]], _COMMENT.sub("", text))
    return re.sub(r"\n+", "\n", _KEY.sub(_spell_key, code)).strip()


def _spell_key(found: re.Match[str]) -> str:
    start, is_family, end = vars(Keys)[found[1]].template.partition("{}")
    if bool(is_family) != bool(found[2]):
        raise SyntaxError(f"keys.{found[1]} takes {'one plain name' if is_family else 'none'}.")
    parts = ("namespace", repr(start), found[2], end and repr(end))
    return f"({' .. '.join(filter(None, parts))})"
