"""Finding secrets in text: in JSON that may be cut off, in a repr, in a URL, or repeated."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

MASK = "[hidden]"

Span = tuple[int, int]

_MOST_SEARCHED_SINGLY = 100
_START = 6  # characters of a secret by which it is looked up
_LONGEST_LABEL = 200

_SEPARATOR = re.compile("[:=]")
_NAME = r"[\w.\[\]%-]{1,100}+"
_LABEL = re.compile(
    rf"""
      (?P<escapes>\\{{0,7}})["'](?P<quoted>[\w .\[\]-]{{1,100}}+)(?P=escapes)["']
          (?: [ ]{{0,20}} (?: : | => ) [ ]{{0,20}} | ;s:\d{{1,10}}: )  # JSON, a repr, serialize()
    | (?: ^ | [?&;] ) (?P<field>{_NAME}) = (?!=)                      # a query string, a DSN
    | \b (?P<header> (?i: authorization | cookie | x-[a-z-]{{1,40}} ) ) :[ ]
    | :// [^\s:/@"']{{0,200}}+ : (?P<password> [^\s/"']{{1,200}} ) @
    """,
    re.VERBOSE,
)
_FIELD_VALUE = re.compile(r"""[^\s&;"']*""")
_HEADER_VALUE = re.compile(r"""[^\r\n"'\\]*""")
_BARE_VALUE = re.compile(r"""(?!null|None|[Tt]rue|[Ff]alse)[^\s,;)\]}"']*""")
_OPENING_QUOTE = re.compile(r"""b?(\\{0,7}["'])""")
_QUOTE_OR_BRACKET = re.compile(r"""\\{0,7}["']|[\[\]{}()]""")
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'])""")


def labelled_secrets(text: str, names: Container[str]) -> Iterator[Span]:
    """Where `text` holds a value right after a secret's name, in order."""
    if not (separator := _SEPARATOR.search(text)):  # this is much quicker over a long blob
        return
    at = max(separator.start() - _LONGEST_LABEL, 0)
    while label := _LABEL.search(text, at):
        at = label.end()
        if label["password"]:
            yield label.span("password")
        elif unquote(label["quoted"] or label["field"] or label["header"]) in names:
            start, at = _value_after(label)
            if start < at:
                yield start, at


def _value_after(label: re.Match[str]) -> Span:
    text, start = label.string, label.end()
    if opening := _OPENING_QUOTE.match(text, start):
        return opening.end(), _closing_quote(text, opening.end(), opening[1])[0]
    if label["quoted"] and text.startswith(("[", "{", "("), start):
        return start, _end_of_brackets(text, start)
    value = _BARE_VALUE if label["quoted"] else _FIELD_VALUE if label["field"] else _HEADER_VALUE
    found = value.match(text, start)
    return start, found.end() if found else start


def _closing_quote(text: str, start: int, opening: str) -> Span:
    """JSON inside a JSON string has a backslash before each quote, and three before its own."""
    escapes = len(opening) - 1
    for found in _QUOTE.finditer(text, start):
        if found[2] == opening[-1] and len(found[1]) % (2 * escapes + 2) == escapes:
            return found.end() - len(opening), found.end()
    return len(text), len(text)


def _end_of_brackets(text: str, at: int) -> int:
    depth = 0
    while found := _QUOTE_OR_BRACKET.search(text, at):
        at = found.end()
        if found[0][-1] in "\"'":
            at = _closing_quote(text, at, found[0])[1]
        elif (depth := depth + (1 if found[0] in "[{(" else -1)) == 0:
            return at
    return len(text)


def spellings(secrets: Iterable[str]) -> set[str]:
    """The ways in which an error may repeat each secret."""
    found: set[str] = set()
    for secret in secrets:
        as_json, data = json.dumps(secret)[1:-1], secret.encode(errors="replace")
        found |= {secret, repr(secret)[1:-1], repr(data)[2:-1], quote(data), quote_plus(data)}
        found |= {as_json, as_json.replace("/", "\\/"), unquote(secret)}
        found |= set(secret.splitlines())  # a backtrace is stored line by line
        if secret.startswith(("Bearer ", "Basic ")):
            found.add(secret.partition(" ")[2])
    return {stripped for spelling in found if (stripped := spelling.strip())}


class Repeats:
    """Finds known secrets in a text, in a time that does not grow with their number."""

    def __init__(self, secrets: set[str]) -> None:
        self.secrets = secrets
        self._lengths_by_start: defaultdict[str, set[int]] = defaultdict(set)
        if len(secrets) > _MOST_SEARCHED_SINGLY:
            for secret in secrets:
                self._lengths_by_start[secret[:_START]].add(len(secret))
        self._start_lengths = set(map(len, self._lengths_by_start))

    def spans_in(self, text: str) -> Iterator[Span]:
        found = self._at_each_place(text) if self._lengths_by_start else self._singly(text)
        return (span for span in found if _stands_out(text, *span))

    def _singly(self, text: str) -> Iterator[Span]:
        for secret in self.secrets:
            end = 0
            while (start := text.find(secret, end)) >= 0:
                yield start, (end := start + len(secret))

    def _at_each_place(self, text: str) -> Iterator[Span]:
        for size in self._start_lengths:
            for at in range(len(text)):
                for length in self._lengths_by_start.get(text[at : at + size], ()):
                    if (piece := text[at : at + length]) in self.secrets:
                        yield at, at + len(piece)


def _stands_out(text: str, start: int, end: int) -> bool:
    """A short secret is also a part of many harmless words and numbers."""
    before, after = text[start - 1 : start], text[end : end + 1]
    if end - start < 3:
        return before == after and before in ("'", '"')
    return end - start >= 6 or not (before.isalnum() or after.isalnum())


def without(text: str, spans: Iterable[Span]) -> str:
    """`text` with the mask in place of each span. Spans that overlap get one."""
    parts, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            parts += [text[at:start], MASK]
        at = max(at, end)
    return "".join([*parts, text[at:]])
