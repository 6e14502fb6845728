"""What a search asks for, and whether a stored job is that."""

import json
import re
import time
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct, structs

from pyresque.admin.stored import STATES, Reader, StoredJob
from pyresque.client.removal import id_spelling
from pyresque.errors import BadRequest
from pyresque.store.places import Page, Place, Position, Walk, name_of_limit
from pyresque.wire.payload import class_key
from pyresque.wire.records import INVALID_CLASS, to_bytes, to_text

SEARCHED_STATES = tuple(dict.fromkeys(state for states in STATES.values() for state in states))
LONGEST_TEXT = 1000
_ID_START = 24
"""Ids are first looked for by this many characters, which all the jobs of a flow share."""

# JSON inside a JSON string has each backslash doubled.
_ESCAPES = re.compile(r"(?:\\{1,4}u[0-9a-fA-F]{4})+|\\{1,4}/")


class Query(Struct, frozen=True, kw_only=True):
    """A job matches if it fits all that is given."""

    text: str | Sequence[str] = ""
    """Phrases that occur in the arguments, the class or the error, or that are the id."""
    args: Mapping[str, object] = {}
    """Names, or paths such as `user.id`, that have exactly these values. 7 and "7" are the same."""
    class_name: str | None = None
    queue: str | None = None
    exception: str | None = None
    blocked_by: str | None = None
    """A lock, a rate limit or a hold, with or without its `lock:`, `rate:` or `hold:`."""
    states: Collection[str] = ()
    """Any of `SEARCHED_STATES`. A cancelled job is found only if it is in the failed list."""
    ids: Collection[str] = ()
    after: float | None = None
    before: float | None = None
    """Both are about the time at which a job failed, is due, or was queued."""
    as_of: float | None = None
    """Leaves out the jobs that were enqueued, or failed, after this moment."""

    def __post_init__(self) -> None:
        if isinstance(self.states, str) or isinstance(self.ids, str):
            raise BadRequest("states and ids must be lists.")
        for state in self.states:
            if state not in SEARCHED_STATES:
                raise BadRequest(f"The state must be one of {', '.join(SEARCHED_STATES)}.")
        if not all(self.ids):
            raise BadRequest("An id is None or empty, so it names no job.")
        if sum(map(len, self.phrases)) > LONGEST_TEXT:
            raise BadRequest(f"A search takes {LONGEST_TEXT:,} characters at most.")

    @classmethod
    def typed(cls, args: Sequence[str] = (), states: Sequence[str] = (), **others: Any) -> Self:
        """From what a person types: each argument as NAME=VALUE, and states with commas."""
        values: dict[str, str] = {}
        for pair in args:
            name, _, value = map(str.strip, pair.partition("="))
            if not (name and value):
                raise BadRequest(f"An argument is given as NAME=VALUE, not as {pair!r}.")
            if values.setdefault(name, value) != value:
                raise BadRequest(f"The argument {name} is given twice. Take one at a time.")
        states = tuple(state.strip().lower() for some in states for state in some.split(","))
        return cls(args=values, states=states, **others)

    @property
    def is_empty(self) -> bool:
        filters = structs.asdict(self) | {"text": self.phrases}
        return all(value in (None, (), [], {}) for value in filters.values())

    @property
    def phrases(self) -> list[str]:
        typed = [self.text] if isinstance(self.text, str) else self.text
        return [phrase.strip() for phrase in typed if phrase.strip()]

    @property
    def places(self) -> list[Place]:
        wanted = {*(self.states or SEARCHED_STATES)}
        if self.exception is not None:
            wanted &= {*STATES[Place.FAILED]}
        if self.blocked_by is not None:
            return [] if wanted.isdisjoint(STATES[Place.BLOCKED]) else [Place.BLOCKED]
        return [place for place in Place if not wanted.isdisjoint(STATES[place])]


class Filter:
    """Applies a query. It compares with what the operator may see, so a match reveals no secret."""

    def __init__(self, reader: Reader, query: Query) -> None:
        self.query = query
        self._reader = reader
        self._ids = set(map(str, query.ids))
        self._class = None if query.class_name is None else class_key(query.class_name)
        self._exception = None if query.exception is None else class_key(query.exception)
        self._phrases = list(map(_fold, query.phrases))
        self._values = {name: _as_text(value) for name, value in query.args.items()}
        self.undated = 0
        """How many jobs would have matched, but for a time that cannot be read."""

        # What any match has in its stored bytes, which spares us decoding the other jobs.
        names = [name for path in self._values for name in path.split(".") if not name.isdecimal()]
        texts = [*self._phrases, *names, *self._values.values()]
        texts += [self._class] if self._class and self._class != class_key(INVALID_CLASS) else []
        words = {word for text in texts for word in re.findall(r"\w+", _fold(text))}
        self._words = sorted(map(to_bytes, words), key=len, reverse=True)[:4]
        self._pairs = [
            re.compile(rf'"{name}"\s*:\s*"?{value}(?![\w-])'.lower().encode())
            for name, value in self._values.items()
            if re.fullmatch(r"[\w-]+", name + value, re.ASCII) and not name.isdecimal()
        ]
        spellings = {id_spelling(job_id)[:_ID_START] for job_id in self._ids}
        self._id_spellings = re.compile(b"|".join(map(re.escape, spellings)))

    def walk(
        self, places: Sequence[Place], is_forward: bool = False, start: Position | None = None
    ) -> Walk:
        """Through those lists of `places` that can hold a match."""
        queue, key, only = self.query.queue, self.query.blocked_by, None
        if key is not None:
            only = [name_of_limit(to_bytes(kind + key)) for kind in ("", "lock:", "rate:", "hold:")]
        store, name = self._reader.store, None if queue is None else to_bytes(queue)
        return Walk(store, places, queue=name, only=only, is_forward=is_forward, start=start)

    def jobs(self, walk: Walk | None = None) -> Iterator[StoredJob]:
        """The matches in the order of `walk`, or else all of them, each list from its newest on."""
        for page in (walk := walk or self.walk(self.query.places)):
            yield from self.select(page)[:: 1 if walk.is_forward else -1]

    def select(self, page: Page) -> list[StoredJob]:
        likely = list(enumerate(page.entries))
        if self._ids:
            likely = [(at, entry) for at, entry in likely if self._id_spellings.search(entry)]
        if self._words:
            likely = [(at, _fold_bytes(entry)) for at, entry in likely]
            for word in self._words:
                likely = [(at, folded) for at, folded in likely if word in folded]
            for pair in self._pairs:
                likely = [(at, folded) for at, folded in likely if pair.search(folded)]
        jobs = self._reader.jobs(page, (at for at, _ in likely))
        return list(filter(self._matches, jobs))

    def _matches(self, stored: StoredJob) -> bool:
        query = self.query
        return (
            (query.queue is None or stored.queue == query.queue)
            and (not self._ids or stored.job.id in self._ids)
            and (self._class is None or class_key(stored.job.class_name or "") == self._class)
            and (
                self._exception is None or class_key(stored.job.exception or "") == self._exception
            )
            and (not query.states or stored.state in query.states)
            and (query.as_of is None or not _came_after(stored, query.as_of))
            and self._has_content(stored)
            and self._is_in_period(stored)
        )

    def _is_in_period(self, stored: StoredJob) -> bool:
        after, before = self.query.after, self.query.before
        if after is None and before is None:
            return True
        if (moment := stored.job.at) is None:
            self.undated += 1
            return False
        return (after is None or moment >= after) and (before is None or moment < before)

    def _has_content(self, stored: StoredJob) -> bool:
        if not (self._phrases or self._values):
            return True
        job = stored.info
        if not all(value in _values_at(path, job.args) for path, value in self._values.items()):
            return False
        if not self._phrases:
            return True
        text = _fold("\0".join([job.class_name or "", job.full_error or "", *_texts_of(job.args)]))
        return all(phrase in text or phrase == _fold(job.id or "") for phrase in self._phrases)


def _fold(text: str) -> str:
    """One spelling, whatever the letter case and the JSON escapes."""
    if "\\" in text:
        text = _ESCAPES.sub(_unescaped, text)
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _unescaped(found: re.Match[str]) -> str:
    digits = found[0].replace("\\", "").replace("u", "")
    return "/" if digits == "/" else bytes.fromhex(digits).decode("utf-16-be", errors="replace")


def _fold_bytes(entry: bytes) -> bytes:
    if entry.isascii() and b"\\u" not in entry:
        return entry.lower()
    return to_bytes(_fold(to_text(entry)))


def _came_after(stored: StoredJob, moment: float) -> bool:
    """A time in the future is from a wrong clock, and says nothing."""
    return moment < (stored.arrived or 0) <= time.time()


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _parts(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, dict | list):
            pending += part.values() if isinstance(part, dict) else part


def _values_at(path: str, value: Any) -> Iterator[str]:
    """A list's items go by their index, and a name may have a dot of its own."""
    if not isinstance(value, dict | list):
        return
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        if path.startswith(f"{name}."):
            yield from _values_at(path.removeprefix(f"{name}."), item)
        elif path == str(name) and not isinstance(item, dict | list):
            yield _as_text(item)


def _texts_of(args: Any) -> Iterator[str]:
    """The arguments as they are shown, as they are stored, and each text without its escapes."""
    yield json.dumps(args, ensure_ascii=False)
    yield json.dumps(args, ensure_ascii=False, separators=(",", ":"))
    yield from (part for part in _parts(args) if isinstance(part, str))
