"""Finding secrets in text: in JSON that may be cut off, in a repr, in a URL, or repeated."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

MASK = "[hidden]"

Span = tuple[int, int]

_MOST_SEARCHED_SINGLY = 100
_START = 6  # characters of a secret by which it is looked up
_SHORTEST_CUT, _LONGEST_CUT = 4, 1000
_LONGEST_LABEL = 200

_SEPARATOR = re.compile("[:=]|--")
_NAME = r"[\w.\[\]%-]{1,100}+"
_LABEL = re.compile(
    rf"""
      (?P<escapes>\\{{0,7}})["'](?P<quoted>[\w .\[\]-]{{1,100}}+)(?P=escapes)["']
          (?: [ ]{{0,20}} (?: : | => ) [ ]{{0,20}} | ;s:\d{{1,10}}: )  # JSON, a repr, serialize()
    | (?: ^ | [?&;] ) (?P<field>{_NAME}) = (?!=)                      # a query string, a DSN
    | \b (?P<header> (?i: authorization | cookie | x-[a-z-]{{1,40}} ) ) :[ ]
    | :// [^\s:/@"']{{0,200}}+ : (?P<password> [^\s/"']{{1,200}} ) @
    | https?:// (?P<token> [^\s:/@"']{{1,200}}+ ) (?= :? @ | :x-oauth-basic@ )
    | (?<! [^\s(,{{"'] )                                             # a command, YAML, a sentence
      (?! (?<= \w[ ] ) token:[ ] [a-z]{{1,12}} (?: [\s,] | \.?$ ) )   # but not "Bad token: expired"
      (?P<loose>
          -- [\w-]{{1,100}}+ (?= [ ] [^-] ) | {_NAME} (?= = [^=] | :[ ] )
      ) (?: :[ ]{{1,20}} | [ =] )
    """,
    re.VERBOSE,
)
_VALUES = {
    "quoted": re.compile(r"""(?!null|None|[Tt]rue|[Ff]alse)[^\s,;)\]}"']*"""),
    "field": re.compile(r"""[^\s&;"']*"""),
    "header": re.compile(r"""[^\r\n"'\\]*"""),
    "loose": re.compile(
        r"""(?!(?:null|None|[Tt]rue|[Ff]alse)(?:[\s,)]|$))(?:(?:Bearer|Basic) )?[^\s"']*"""
    ),
}
_NO_LABEL = re.compile(
    r"[Kk]eys?\W+|(?:\w+\.)*(?:(?:Invalid|Expired|Missing|Bad)\w+|\w+(?:Error|Exception)): +"
)
"""As in `key=len`, and an exception before its message, such as `InvalidToken: expired`."""
_ELLIPSIS = re.compile(r"\.\.\.(?!\.)|…")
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
        kind = str(label.lastgroup)
        if kind in ("password", "token"):
            yield label.span(kind)
        elif kind == "loose" and _NO_LABEL.fullmatch(label[0]):
            continue
        elif unquote(label[kind]) in names:
            start, at = _value_after(label)
            if start < at:
                yield start, at


def _value_after(label: re.Match[str]) -> Span:
    text, start = label.string, label.end()
    if opening := _OPENING_QUOTE.match(text, start):
        return opening.end(), _closing_quote(text, opening.end(), opening[1])[0]
    if label["quoted"] and text.startswith(("[", "{", "("), start):
        return start, _end_of_brackets(text, start)
    found = _VALUES[str(label.lastgroup)].match(text, start)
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
        found |= {as_json, as_json.replace("/", "\\/"), unquote(secret), _as_php_traces_it(data)}
        found |= set(secret.splitlines())  # a backtrace is stored line by line
        if secret.startswith(("Bearer ", "Basic ")):
            found.add(secret.partition(" ")[2])
    return {stripped for spelling in found if (stripped := spelling.strip())}


def _as_php_traces_it(data: bytes) -> str:
    escaped = data.decode("latin-1").encode("unicode_escape").decode()
    return re.sub(r"(?<=\\x)[0-9a-f]{2}", lambda digits: digits[0].upper(), escaped)


class Repeats:
    """Finds known secrets in a text, in a time that does not grow with their number."""

    def __init__(self, secrets: set[str]) -> None:
        self.secrets = secrets
        self._lengths_by_start: defaultdict[str, set[int]] = defaultdict(set)
        if len(secrets) > _MOST_SEARCHED_SINGLY:
            for secret in secrets:
                self._lengths_by_start[secret[:_START]].add(len(secret))
        self._start_lengths = set(map(len, self._lengths_by_start))
        self._in_order = sorted(secrets)
        self._cut_starts = {secret[:_SHORTEST_CUT] for secret in secrets}

    def spans_in(self, text: str) -> Iterator[Span]:
        found = self._at_each_place(text) if self._lengths_by_start else self._singly(text)
        yield from (span for span in found if _stands_out(text, *span))
        yield from self._cut_short(text) if self.secrets else ()

    def _cut_short(self, text: str) -> Iterator[Span]:
        """The start of a secret before an ellipsis, as in a PHP traceback."""
        after_last = 0
        for ellipsis in _ELLIPSIS.finditer(text):
            end = ellipsis.start()
            for at in range(max(after_last, end - _LONGEST_CUT), end - _SHORTEST_CUT + 1):
                if text[at : at + _SHORTEST_CUT] in self._cut_starts and self._begins(text[at:end]):
                    yield at, end
                    break
            after_last = end

    def _begins(self, piece: str) -> bool:
        at = bisect_left(self._in_order, piece)
        return any(secret.startswith(piece) for secret in self._in_order[at : at + 1])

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
