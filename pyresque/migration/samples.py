"""Reading the payloads that name a queue, without touching them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from pyresque.errors import InvalidPayload
from pyresque.migration.rewriting import split_record
from pyresque.store.base import Store
from pyresque.store.places import Place, Walk
from pyresque.wire import outgoing
from pyresque.wire.delayed import promoted
from pyresque.wire.payload import OTHER_FORMAT, Payload, parse
from pyresque.wire.records import INVALID_CLASS, to_bytes, to_text

Source = Literal["waiting", "delayed", "failed"]


class Sample(Struct, frozen=True):
    place: Source
    queue: str
    payload: Payload | None
    """None for what is not a job."""
    is_other_format: bool = False
    """Whether it is a job of mjphaynes/php-resque."""


class Samples:
    """Up to `limit` from each queue, from the delayed jobs, and from the newest failures."""

    def __init__(self, store: Store, names: Sequence[str], limit: int) -> None:
        self.is_partial = False
        self._store = store
        self._names = list(dict.fromkeys(names))
        self._limit = limit

    def __iter__(self) -> Iterator[Sample]:
        store, names = self._store, map(to_bytes, self._names)
        walks: list[tuple[Source, Walk]] = [
            *(("waiting", Walk(store, [Place.QUEUED], queue=q, is_forward=True)) for q in names),
            ("waiting", Walk(store, [Place.BLOCKED], is_forward=True)),
            ("delayed", Walk(store, [Place.SCHEDULED, Place.DELAYED], is_forward=True)),
            ("failed", Walk(store, [Place.FAILED])),
        ]
        for source, walk in walks:
            wanted = (job for job in _jobs(walk) if job and job[0] in self._names)
            for queue, raw in islice(wanted, self._limit):
                yield _sample(source, queue, raw)
            self.is_partial |= next(wanted, None) is not None


def _jobs(walk: Walk) -> Iterator[tuple[str, bytes] | None]:
    for page in walk:
        for at in range(len(page.entries))[:: 1 if walk.is_forward else -1]:
            queue, raw = page.job(at)
            if page.place is Place.FAILED:
                yield parts[:2] if (parts := split_record(raw)) else None
            else:
                yield _as_queued(raw) if page.place is Place.DELAYED else (to_text(queue), raw)


def _as_queued(item: bytes) -> tuple[str, bytes] | None:
    try:
        job = promoted(item)
    except InvalidPayload:
        return (parts[0], b"") if (parts := split_record(item)) else None
    return job.queue, outgoing.payload(job)


def _sample(place: Source, queue: str, raw: bytes) -> Sample:
    try:
        payload = parse(raw)
    except InvalidPayload as error:
        return Sample(place, queue, None, str(error) == OTHER_FORMAT)
    return Sample(place, queue, None if payload.class_name == INVALID_CLASS else payload)
