"""Going through a search in short steps, each of which any process can take."""

import base64
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Self

import msgspec
from msgspec import Struct

from pyresque.admin.jobs import JobInfo
from pyresque.admin.query import Filter, Query
from pyresque.admin.stored import StoredJob
from pyresque.errors import BadRequest
from pyresque.lifecycle import JobState
from pyresque.store.places import Position

STEP_SECONDS = 0.25


class SearchStep(Struct, frozen=True):
    matches: list[JobInfo]
    """Of this step alone. An action gives none."""
    counts: dict[JobState, int]
    """The jobs that were found, or were really acted on, since the first step."""
    scanned: int
    total: int
    """About how many jobs there are to be scanned."""
    cursor: str | None
    """For the next step. None after the last."""
    undated: int = 0
    """Jobs that were left out because a time was asked for, and theirs cannot be read."""
    in_flows: int = 0
    """Failed jobs among them that an open flow needs in order to be retried."""

    @property
    def count(self) -> int:
        return sum(self.counts.values())


class Cursor(Struct, array_like=True):
    """All that one step hands to the next."""

    began: float
    total: int | None = None
    position: Position | None = None
    counts: dict[JobState, int] = {}
    scanned: int = 0
    undated: int = 0
    in_flows: int = 0
    passes: int = 0
    """The walks through all the places that have ended."""
    recounted: int = 0
    """The matches of a first pass that only checks the number that was confirmed."""
    should_repeat: bool = False
    """Whether this pass may have missed a job that moved."""

    @classmethod
    def parse(cls, text: str | None, query: Query) -> Self:
        if not text:
            return cls(time.time())
        try:
            cursor = msgspec.json.decode(base64.urlsafe_b64decode(text), type=cls)
        except (ValueError, msgspec.DecodeError):
            cursor = None
        if not cursor or (cursor.position and cursor.position.place not in query.places):
            raise BadRequest("The cursor is damaged, or is of another search. Start again.")
        return cursor

    def count(self, jobs: Iterable[StoredJob]) -> None:
        self.counts = dict(Counter(self.counts) + Counter(job.state for job in jobs))


class Step:
    """The pages that fit in `STEP_SECONDS`, and at least one."""

    def __init__(self, matches: Filter, cursor: Cursor, is_forward: bool = False) -> None:
        self.walk = matches.walk(matches.query.places, is_forward, cursor.position)
        self.is_last = False
        self._filter = matches
        self._cursor = cursor
        if cursor.total is None:
            cursor.total = self.walk.size()

    def __iter__(self) -> Iterator[list[StoredJob]]:
        deadline = time.monotonic() + STEP_SECONDS
        for page in self.walk:
            if found := self._filter.select(page):
                yield found
            self._cursor.scanned += len(page.entries)
            if time.monotonic() > deadline:
                break
        else:
            self.is_last = True
        self._cursor.position = self.walk.position
        self._cursor.undated += 0 if self._cursor.passes else self._filter.undated

    def start_another_pass(self) -> None:
        cursor, self.is_last = self._cursor, False
        cursor.position, cursor.total = None, cursor.scanned + self.walk.size()
        cursor.passes, cursor.should_repeat = cursor.passes + 1, False

    def report(self, matches: list[JobInfo]) -> SearchStep:
        at = self._cursor
        text = None if self.is_last else base64.urlsafe_b64encode(msgspec.json.encode(at)).decode()
        total = at.scanned if self.is_last else max(at.total or 0, at.scanned)
        return SearchStep(matches, at.counts, at.scanned, total, text, at.undated, at.in_flows)
