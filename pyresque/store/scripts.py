"""Loading the Lua files. A line `-- use: a b` puts `parts/a.lua` and `parts/b.lua` before it."""

import functools
import re
from importlib import resources

from pyresque.wire.records import digest

_FOLDER = resources.files(__package__) / "lua"
_USE = re.compile(r"^-- use: (.+)$", re.MULTILINE)


class Script:
    def __init__(self, name: str, *extra_parts: str) -> None:
        sources: dict[str, str] = {}
        for path in ("parts/common", *(f"parts/{part}" for part in extra_parts), name):
            _gather(path, sources)
        self.source = "\n".join(sources.values()).encode()
        self.sha = digest(self.source).encode()


@functools.cache
def _read(path: str) -> str:
    return (_FOLDER / f"{path}.lua").read_text(encoding="utf-8")


def _gather(path: str, sources: dict[str, str]) -> None:
    source = _read(path)
    for part in " ".join(_USE.findall(source)).split():
        _gather(f"parts/{part}", sources)
    sources.setdefault(path, source)
