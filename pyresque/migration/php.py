"""Writing PHP source in which text stays text."""

import re
from collections.abc import Sequence
from importlib import resources

from pyresque.display import printable
from pyresque.wire.records import to_bytes


def string(text: str) -> str:
    if text.isascii() and text.isprintable():
        return "'{}'".format(re.sub(r"['\\]", r"\\\g<0>", text))
    escaped = re.sub(rb"[^\w .:/-]", lambda found: b"\\x%02x" % found[0][0], to_bytes(text))
    return f'"{escaped.decode()}"'


def docblock(text: str, tags: Sequence[str], indent: int) -> str:
    """Nothing in `text` can end the comment, or pass for a tag."""
    safe = re.sub(r"(?<![\w\\])@", r"\\@", text).replace("*/", "*\\/")
    lines = [*map(printable, safe.splitlines()), *([""] if text else []), *tags]
    body = (f" * {line}".rstrip() for line in lines)
    return f"\n{' ' * indent}".join(["/**", *body, " */"])


def fill(template: str, **values: str) -> str:
    """Replace each `@@name@@`, in one pass so that no value is searched for more."""
    source = (resources.files(__package__) / "templates" / template).read_text(encoding="utf-8")
    return re.sub(r"@@(\w+)@@", lambda found: values[found[1]], source)
